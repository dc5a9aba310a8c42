import json
import os
import shutil
import threading

import numpy as np
import pytest
import tifffile
from PIL import Image

import mkframe
from mkframe.data.image_search import find_images
from mkframe.workflows.detect import FORMATS
from tests.formats import voc_xml, write


@pytest.fixture
def photo(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copy(tiny_run.outcome.test.records[0].path, tmp_path / "1.png")


@pytest.fixture
def detect(tiny_run, photo):
    return lambda images=photo, **options: mkframe.detect(
        tiny_run.model, images, workers=1, **options
    )


def test_links_are_followed_once_and_what_is_passed_over_is_named(tmp_path, caplog):
    for name in ("a/1.jpg", "a/2.CR2", "a/.3.jpg", "a/._1.jpg", "a/readme.txt", "b/4.HEIC"):
        write(tmp_path / name, "")
    for link, target in {"a/link": "b", "a/more": "b", "b/back": "a", "b/up": "."}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert find_images(tmp_path / "a") == [tmp_path / "a/1.jpg", tmp_path / "a/link/4.HEIC"]
    assert [x for x in ("2.CR2", ".3.jpg", "more", "._1", "readme") if x in caplog.text] == [
        "2.CR2",
        ".3.jpg",
        "more",
    ]


def test_each_page_of_a_tiff_is_detected_and_drawn(tiny_run, detect, photo, tmp_path):
    pixels = np.asarray(Image.open(photo))
    tifffile.imwrite("s.tif", np.stack([pixels * 0, pixels]), photometric="rgb")
    found = {str(path): x for path, x in tiny_run.model.detect_files("s.tif", workers=1)}
    assert found == {"s.tif#1": [], "s.tif#2": tiny_run.model.detect(photo)}
    detect("s.tif", draw="drawn")
    assert sorted(x.name for x in tmp_path.glob("drawn/*")) == ["s#1.boxes.jpg", "s#2.boxes.jpg"]


def test_a_cut_image_is_not_counted_unless_its_pixels_are_all_there(detect, photo, caplog, capsys):
    content = photo.read_bytes()
    photo.with_name("cut.png").write_bytes(content[: len(content) // 3])
    photo.write_bytes(content[:-12])
    (failure,) = detect(".", output_format="counts")
    assert "cut.png is cut short" in str(failure)
    assert "have all their pixels: 1.png" in caplog.text
    assert [row.split(",")[0] for row in capsys.readouterr().out.split()] == ["image", "1.png"]


def test_no_two_images_share_a_coco_id(detect, photo, tmp_path, capsys):
    for name in ("a/1.png", "b/1.png", "b/01.png", "b/2.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(photo, name)
    detect(["a", "b"], output_format="coco")
    ids = {item["image_id"] for item in json.loads(capsys.readouterr().out)}
    assert ids == {"a/1.png", "b/1.png", "b/01.png", 2}


def test_detect_then_evaluate_scores_as_the_model_on_turned_images(tiny_run, detect, tmp_path):
    (tmp_path / "data").mkdir()
    exif = Image.Exif()
    exif[274] = 6
    for record in tiny_run.outcome.test.records[:10]:
        stored = Image.open(record.path).transpose(Image.Transpose.ROTATE_90)
        stored.save(tmp_path / f"data/{record.id}.png", exif=exif)
        size = f"<size><width>{stored.width}</width><height>{stored.height}</height></size>"
        objects = [
            (label, (y1, stored.height - x2, y2, stored.height - x1))
            for label, (x1, y1, x2, y2), *_ in record.objects
        ]
        text = voc_xml(objects).replace("<object>", size + "<object>", 1)
        write(tmp_path / f"data/{record.id}.xml", text)
    detect("data", out="found.jsonl")
    direct = mkframe.evaluate("data", tiny_run.model, workers=1).ap
    assert mkframe.evaluate("data", "found.jsonl").ap["ball"] == direct["ball"] > 0.5


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "content",
    [
        b"\xff\xd8\xff\xe0 a photograph",
        b"filename,class,xmin,ymin,xmax,ymax\na.jpg,ball,1,1,9,9\n",
        b"\xef\xbb\xbfimage,xmin,ymin,xmax,ymax\na.jpg,1,1,9,9\n",
        b"image,ball\na.jpg,7\n",
        b'{"images": [], "categories": [], "annotations": []}',
        b'[{"image": "a.jpg", "annotations": []}]',
        b"0 0.5 0.5 0.1 0.1\n",
    ],
)
def test_a_users_file_is_never_replaced(detect, tmp_path, form, content):
    mine = tmp_path / "comp3_det_test_ball.txt"
    mine.write_bytes(content)
    for out in (mine, tmp_path):
        with pytest.raises(mkframe.MkframeError, match=r"replaced|folder"):
            detect(output_format=form, out=out)
    assert mine.read_bytes() == content


@pytest.mark.parametrize("form", FORMATS)
def test_an_earlier_result_is_replaced_through_a_link(detect, tmp_path, form):
    def content():
        return (tmp_path / "out" / ("comp3_det_test_ball.txt" * (form == "voc"))).read_bytes()

    detect(output_format=form, out="out")
    first = content()
    (tmp_path / "link").symlink_to("out")
    detect(output_format=form, out="link", min_score=99)
    assert content() != first
    detect(output_format=form, out="out")
    assert content() == first


def test_a_pipe_is_written_to(detect, tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    detect(output_format="counts", out=pipe)
    reader.join(10)
    assert pipe.is_fifo() and received[0].startswith("image,")


def test_a_file_that_the_shell_has_opened_is_appended_to(detect, tmp_path):
    write(tmp_path / "log", "before\n")
    with (tmp_path / "log").open("a") as file:
        detect(output_format="counts", out=f"/dev/fd/{file.fileno()}")
    assert (tmp_path / "log").read_text().startswith("before\nimage,")


def test_a_drawing_replaces_only_a_drawing(detect, tmp_path):
    write(tmp_path / "drawn/1.boxes.jpg", "mine")
    detect(draw="drawn"), detect(draw="drawn")
    assert (tmp_path / "drawn/1.boxes.jpg").read_text() == "mine"
    assert len(list(tmp_path.glob("drawn/*"))) == 2
