import json

import numpy as np
import pytest
from PIL import Image

import mkframe
from mkframe.data.writers.layouts import LAYOUTS
from tests.formats import AWKWARD, read, voc_xml, write, write_data
from tests.outside_reader import read_outside


def boxes(path, split="all"):
    """By the image's content."""
    return {x.digest: [(o.label, o.box) for o in x.objects] for x in read(path, split).records}


@pytest.mark.parametrize("form", LAYOUTS)
def test_each_format_reads_back_here_and_in_another_library(form, tmp_path):
    data, out = (
        write_data("cvat", tmp_path / "in", AWKWARD, train=4, val=2, test=3),
        tmp_path / "out",
    )
    assert mkframe.convert(data, out, output_format=form) == {"train": 4, "val": 2, "test": 3}
    for split in ("train", "val", "test"):
        assert boxes(out, split) == boxes(data, split)
    found = mkframe.check_data(out)
    assert not found["refusals"]

    theirs = read_outside(form, out, "test")
    for record in read(data, "test").records:
        labels, corners = theirs[record.path.stem]
        assert labels == [x.label for x in record.objects]
        np.testing.assert_allclose(corners, [x.box for x in record.objects], atol=1e-3)


@pytest.mark.parametrize("form", LAYOUTS)
def test_namesakes_negatives_and_thin_boxes_survive(form, tmp_path, rng):
    objects = {
        "a/1": [("x", (3, 4, 20.25, 30.5))],
        "b/1": [("y", (10, 10, 11.5, 30))],
        "c/a/1": [("x", (1, 1, 9, 9))],
        "b/classes": [("y", (5, 5, 25, 25))],
        "b/empty one": [],
    }
    for name, own in objects.items():
        write(tmp_path / f"in/{name}.xml", voc_xml(own))
        Image.fromarray(rng.integers(0, 255, (40, 60, 3), np.uint8)).save(
            tmp_path / f"in/{name}.png"
        )
    mkframe.convert(tmp_path / "in", tmp_path / "out", output_format=form)
    assert boxes(tmp_path / "out") == boxes(tmp_path / "in")
    assert len(boxes(tmp_path / "out")) == len(objects)


def test_an_image_that_exif_turns_is_written_upright(tmp_path):
    pixels = np.zeros((40, 60, 3), np.uint8)
    pixels[8:16, 32:48] = 255
    exif = Image.Exif()
    exif[274] = 6
    write(tmp_path / "in/a.xml", voc_xml([("spot", (24, 32, 32, 48))]))
    Image.fromarray(pixels).save(tmp_path / "in/a.jpg", exif=exif)
    mkframe.convert(tmp_path / "in", tmp_path / "out", output_format="labelme")
    (x1, y1), (x2, y2) = np.int_(
        json.loads((tmp_path / "out/a.json").read_text())["shapes"][0]["points"]
    )
    with Image.open(tmp_path / "out/a.jpg") as image:
        assert (image.size, image.getexif().get(274)) == ((40, 60), None)
        assert np.asarray(image)[y1:y2, x1:x2].min() > 200


def test_trainval_is_not_written_twice_and_yolo_keeps_its_numbers(tmp_path):
    data = write_data("voc", tmp_path / "voc", train=3, val=2, test=2)
    write(data / "ImageSets/Main/trainval.txt", "train0\ntrain1\ntrain2\nval0\nval1")
    sizes = mkframe.convert(data, tmp_path / "a", output_format="coco")
    assert sizes == {"train": 3, "val": 2, "test": 2}

    data = write_data("yolo", tmp_path / "yolo", train=2, val=1)
    mkframe.convert(data, tmp_path / "b", output_format="yolo")
    assert read(tmp_path / "b").class_ids == read(data).class_ids


def test_flags_are_kept_or_their_loss_is_reported(tmp_path, caplog):
    data = write_data("loose voc", tmp_path / "in", train=1)
    file = data / "train/train0.xml"
    write(file, file.read_text().replace("<object>", "<object><difficult>1</difficult>", 1))
    for form in ("voc", "labelme"):
        mkframe.convert(data, tmp_path / form, output_format=form)
        assert read(tmp_path / form).records[0].objects[0].difficult
    assert "lose" not in caplog.text
    mkframe.convert(data, tmp_path / "yolo", output_format="yolo")
    assert "1 boxes lose their flag 'difficult'" in caplog.text


def test_nothing_is_replaced(tmp_path):
    data = write_data("voc", tmp_path / "in", train=2)
    mkframe.convert(data, tmp_path / "out", output_format="voc")
    for out, form, message in (
        ("out", "voc", "not empty"),
        ("in/copy", "voc", "each image twice"),
        ("new", "yollo", "Did you mean 'yolo'"),
    ):
        with pytest.raises(mkframe.MkframeError, match=message):
            mkframe.convert(data, tmp_path / out, output_format=form)
