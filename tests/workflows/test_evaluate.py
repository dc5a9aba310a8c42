import json
import tarfile

import pytest
from PIL import Image

import mkframe
from mkframe.data.results.formats import read_listing, rewrite
from mkframe_builtins.datasets import Voc
from tests.formats import write


def test_the_published_aps_of_yolov2_are_reproduced(real_data, tmp_path):
    source = real_data / "voc2007-yolov2"
    with tarfile.open(source / "test-annotations.tar.gz") as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(tmp_path)
    published = json.loads((source / "expected_ap.json").read_text())["per_class"]
    found = dict(mkframe.evaluate(tmp_path, source / "detections").ap)
    # The published figure has a recall threshold of 0.6000000000000001.
    assert found.pop("pottedplant") == pytest.approx(published.pop("pottedplant"), abs=2.4e-4)
    assert found == pytest.approx(published, abs=1e-6)


@pytest.fixture
def data(tmp_path, write_voc):
    return write_voc(tmp_path / "data", test=6)


def objects_of(data):
    return [(r.id, item) for r in Voc(path=data, split="test").read().records for item in r.objects]


def test_json_lines_as_people_save_them_are_read(data, tmp_path):
    lines = [
        json.dumps(
            {
                "box": item.box,
                "score": "1",
                "label": item.label.upper(),
                "image": f"C:\\x\\{name}.png",
            }
        )
        for name, item in objects_of(data)
    ]
    (tmp_path / "a.jsonl").write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    assert mkframe.evaluate(data, tmp_path / "a.jsonl").map == 1


def test_a_class_without_detections_scores_zero(data, tmp_path):
    label = objects_of(data)[0][1].label
    rows = [(name, *item.box) for name, item in objects_of(data) if item.label == label]
    text = "".join(f"{name}\t0.5  {x1 + 1} {y1 + 1} {x2} {y2}\n" for name, x1, y1, x2, y2 in rows)
    (tmp_path / f"comp4_det_test_{label}.txt").write_text(text)
    ap = dict(mkframe.evaluate(data, tmp_path).ap)
    assert ap.pop(label) == 1
    assert set(ap.values()) == {0}


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        (
            "comp3_det_test_ball.txt",
            "elsewhere 1 1 1 9 9",
            "line 1: the split 'test' has no image 'elsewhere'",
        ),
        ("comp3_det_test_ball.txt", "test0 1 1 1 9", "line 1: it has 5 values"),
        ("comp3_det_test_ball.txt", "test0 nan 1 1 9 9", "not finite"),
        ("comp3_det_test_bal.txt", "test0 1 1 1 9 9", "no class 'bal'"),
        (
            "a.jsonl",
            '{"image": "test0", "label": "ball", "box": [1, 1, 9, 9]}',
            "'score' is missing",
        ),
    ],
)
def test_bad_detections_are_refused_by_name(data, tmp_path, name, line, cause):
    (tmp_path / name).write_text(line)
    with pytest.raises(mkframe.MkframeError, match=cause):
        mkframe.evaluate(data, tmp_path / name)


def test_csv_that_a_spreadsheet_has_saved_again_is_read(data, tmp_path):
    rows = [
        f"0,9; {item.label} ;{name}.png;" + ";".join(f"{x},5" for x in map(int, item.box))
        for name, item in objects_of(data)
    ]
    lines = ["sep=;", "Score;Class;Filename;XMin;YMin;XMax;YMax", "  ", *rows]
    (tmp_path / "a.csv").write_text("\r\n".join(lines), "utf-8-sig")
    assert mkframe.evaluate(data, tmp_path / "a.csv").map == 1


@pytest.mark.parametrize(
    ("case", "detections"),
    [
        ("detections-in-coco-object", "detections.json"),
        ("exif-detect-then-evaluate", "detections.jsonl"),
        ("yolo-predictions", "predict/labels"),
        ("yolo-predictions", "predict"),
    ],
)
def test_perfect_detections_of_other_tools_score_1(real_data, case, detections):
    folder = real_data / "odd" / case
    scores = mkframe.evaluate(folder / "data", folder / detections)
    assert scores.ap50 == scores.ap50_95 == {"bolt": 1, "nut": 1}


@pytest.fixture
def yolo(tmp_path):
    """Its classes are not in sorted order, and the first and the last have no object."""
    write(tmp_path / "data/classes.txt", "washer\nnut\nbolt\nrivet\n")
    for name, number in (("007", 1), ("b", 2)):
        write(tmp_path / f"data/{name}.txt", f"{number} 0.5 0.5 0.5 0.5\n")
        Image.new("L", (80, 40), number).save(tmp_path / f"data/{name}.png")
    return tmp_path / "data"


def coco_results(path, *ids):
    box = {"bbox": [20, 10, 40, 20], "score": 0.9}
    write(path, json.dumps([{"image_id": i, "category_id": c} | box for i, c in ids]))
    return path


@pytest.mark.parametrize("first", [0, 1])
def test_ultralytics_results_get_their_classes_however_they_count(yolo, tmp_path, first):
    results = coco_results(tmp_path / "predictions.json", (7, 1 + first), ("b", 2 + first))
    assert mkframe.evaluate(yolo, results).ap == {"bolt": 1, "nut": 1}
    assert mkframe.evaluate(yolo, results, rename={"nut": "bolt"}).ap == {"bolt": 1}
    assert mkframe.evaluate(yolo, results, rename={"nut": None}).ap == {"bolt": 1}


def test_wrong_and_unknown_class_ids_are_not_explained_away(yolo, tmp_path):
    assert mkframe.evaluate(yolo, coco_results(tmp_path / "a.json", (7, 2), ("b", 2))).ap == {
        "bolt": 0.5,
        "nut": 0,
    }
    with pytest.raises(mkframe.MkframeError, match="result 2: the data has no category id '4'"):
        mkframe.evaluate(yolo, coco_results(tmp_path / "a.json", (7, 1), ("b", 4)))


def test_a_whole_coco_file_is_read_by_its_own_names(yolo, tmp_path):
    whole = {
        "images": [{"id": 7, "file_name": "b.png"}, {"id": 8, "file_name": "007.png"}],
        "categories": [{"id": 1, "name": "Bolt"}, {"id": 2, "name": "nut"}],
        "annotations": json.loads(coco_results(tmp_path / "a.json", (7, 1), (8, 2)).read_text()),
    }
    write(tmp_path / "a.json", json.dumps(whole))
    assert mkframe.evaluate(yolo, tmp_path / "a.json").map == 1


def test_yolo_text_needs_scores_and_may_bring_its_classes(yolo, tmp_path):
    with pytest.raises(mkframe.MkframeError, match=r"007\.txt, line 1: it has no score.*save_conf"):
        mkframe.evaluate(yolo, yolo)
    write(tmp_path / "found/b.txt", "0\t0,5 0,5 0,5 0,5 0,9\r\n\r\n")
    write(tmp_path / "found/classes.txt", "bolt")
    assert mkframe.evaluate(yolo, tmp_path / "found").ap == {"bolt": 1, "nut": 0}


def test_a_namesake_in_another_folder_does_not_get_its_detections(yolo, tmp_path):
    item = {"label": "bolt", "score": 1, "box": [20, 10, 60, 30]}
    lines = [json.dumps({"image": name} | item) for name in ("x/data/b.png", "x/train/b.png")]
    write(tmp_path / "a.jsonl", "\n".join(lines))
    with pytest.raises(mkframe.MkframeError, match=r"line 2: .* no image 'x/train/b\.png'"):
        mkframe.evaluate(yolo, tmp_path / "a.jsonl")


def test_rescored_files_replace_neither_labels_nor_their_source(yolo, tmp_path):
    write(tmp_path / "found/b.txt", "2 0.5 0.5 0.5 0.5 0.9")
    listing = read_listing(tmp_path / "found")
    for out in (yolo, tmp_path / "found"):
        with pytest.raises(mkframe.MkframeError, match="replace"):
            rewrite(listing, listing.scores, out)
    for scores in (listing.scores, listing.scores / 2):
        rewrite(listing, scores, tmp_path / "new")
    assert (tmp_path / "new/b.txt").read_text() == "2 0.5 0.5 0.5 0.5 0.45\n"
