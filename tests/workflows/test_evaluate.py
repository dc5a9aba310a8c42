import json
import tarfile

import pytest

import mkframe
from mkframe_builtins.datasets import Voc


def test_the_published_aps_of_yolov2_are_reproduced(real_data, tmp_path):
    source = real_data / "voc2007-yolov2"
    with tarfile.open(source / "test-annotations.tar.gz") as tar:
        tar.extractall(tmp_path, filter="data")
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
