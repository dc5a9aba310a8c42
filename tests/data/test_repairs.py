from pathlib import Path

import pytest
from PIL import Image

from mkframe.data.annotations import Object, Record, Split
from mkframe.data.repairs import repaired
from mkframe.errors import MkframeError


@pytest.fixture
def image(tmp_path):
    Image.new("RGB", (100, 60)).save(tmp_path / "a.jpg")
    return tmp_path / "a.jpg"


def mended(*records):
    return repaired(Split("train", Path(), records), need_images=True)


def test_boxes_are_sorted_clipped_or_dropped_and_counted(image):
    boxes = [(30, 40, 10, 20), (-1, 5, 120, 50), (5, 5, 5, 9), (200, 0, 300, 9), (10, 20, 30, 40)]
    split = mended(Record("a", image, tuple(Object("car", box) for box in boxes), (0, 0)))
    assert [item.box for item in split.records[0].objects] == [(10, 20, 30, 40), (0, 5, 100, 50)]
    assert sorted(map(len, split.repairs.values())) == [1, 1, 1, 2]


def test_one_class_has_its_most_common_spelling(image):
    objects = tuple(Object(x, (i, 0, 50, 50)) for i, x in enumerate(["Car", "car", "car ", "car"]))
    assert mended(Record("a", image, objects)).classes == ["car"]


def test_an_empty_annotation_is_a_negative_image_and_none_is_left_out(image):
    split = mended(Record("empty", image, ()), Record("none", image, None))
    assert [record.id for record in split.records] == ["empty"]


def test_a_few_unreadable_images_are_left_out_and_many_refused(image):
    good, bad = Record("good", image, ()), Record("bad", None, ())
    assert len(mended(*[good] * 9, bad).records) == 9
    with pytest.raises(MkframeError, match="no image named bad"):
        mended(good, bad, bad)


@pytest.mark.parametrize(
    ("stated", "drawn", "expected"),
    [
        ((60, 100), (10, 20, 30, 50), (10, 20, 30, 50)),
        ((100, 60), (10, 20, 90, 50), (10, 10, 40, 90)),
        ((200, 120), (20, 40, 180, 100), (10, 10, 40, 90)),
        ((100, 60), (10, 20, 30, 90), (10, 20, 30, 90)),  # it fits only the turned image
    ],
)
def test_boxes_on_the_unturned_pixels_are_turned_with_the_image(tmp_path, stated, drawn, expected):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (100, 60)).save(tmp_path / "a.jpg", exif=exif)
    (record,) = mended(Record("a", tmp_path / "a.jpg", (Object("car", drawn),), stated)).records
    assert (record.size, record.objects[0].box) == ((60, 100), expected)


@pytest.mark.parametrize(
    ("stated", "drawn", "factor"),
    [
        ((200, 120), [(20, 20, 180, 100), (2, 2, 20, 20)], 0.5),
        ((50, 30), [(10, 10, 45, 25), (2, 2, 20, 20)], 2),
        ((50, 30), [(10, 10, 90, 50), (2, 2, 20, 20)], 1),
        ((500, 300), [(n, 10, 90, 50) for n in range(10)], 1),
    ],
)
def test_boxes_are_scaled_to_a_resized_image_unless_the_size_is_wrong(image, stated, drawn, factor):
    split = mended(*(Record("a", image, (Object("car", box),), stated) for box in drawn))
    expected = [tuple(factor * x for x in box) for box in drawn]
    assert [record.objects[0].box for record in split.records] == expected
    ((kind, names),) = split.repairs.items()
    assert ("scaled" in kind) == (factor != 1)
    assert names[0] == f"a: {stated[0]} × {stated[1]} stated, 100 × 60 found"


def test_an_image_that_is_cut_short_is_named_and_used(tmp_path, scene):
    Image.fromarray(scene).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:3000])
    split = mended(Record("a", path, ()))
    assert split.repairs == {"images that are cut short, used as far as they go": ["a"]}


@pytest.mark.parametrize("name", ["a\0.png", "a\ud800.png"])
def test_an_image_name_that_no_file_can_have_is_a_clear_error(name, tmp_path):
    split = Split("train", tmp_path, (Record("a", tmp_path / name, ()),), "area")
    with pytest.raises(MkframeError, match="No file can be named"):
        repaired(split, need_images=True)
