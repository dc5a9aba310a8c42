import numpy as np
import pytest
from PIL import Image

from mkframe.data.annotations import Object, Record
from mkframe.data.images import Scaling
from mkframe.training.augmentation import Augmentation
from mkframe.training.images import TrainingImage
from mkframe_builtins.channels.hog import Hog
from tests.training.things import trained_on

SIZE = (200, 120)


@pytest.fixture
def image(tmp_path):
    """A red ellipse on blue, off the middle."""
    y, x = np.mgrid[: SIZE[1], : SIZE[0]] + 0.5
    inside = np.hypot((x - 80) / 24, (y - 56) / 10) < 1
    pixels = np.where(inside[..., None], (255, 0, 0), (0, 0, 255)).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    record = Record("a", tmp_path / "a.png", (Object("egg", (56, 46, 104, 66)),), SIZE, digest="ab")
    return TrainingImage(record, Scaling(SIZE[0]))


def test_the_box_of_a_copy_fits_the_object_in_its_pixels(image):
    copies = image.copies(8, flip=True)
    assert [x.flipped for x in copies] == [True, False] * 4
    for copy in copies:
        pixels = copy.pixels()
        rows, columns = np.nonzero(pixels[..., 0] > pixels[..., 2])
        ((_, box, difficult, *_),) = copy.objects
        assert not difficult
        seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(box, seen, atol=1.3)
    assert len({x.objects for x in copies}) == len({x.key for x in copies} - {image.key}) == 8


def test_no_copy_is_mirrored_where_that_changes_a_class(image):
    assert not any(x.flipped for x in image.copies(4, flip=False))


def test_an_object_that_is_cut_is_ignored_and_one_outside_is_gone():
    moved = Augmentation(SIZE, np.eye(2), np.array([-20, 0]), 1, 1)
    objects = [Object(str(x), (x, 0, x + 10, 10)) for x in (0, 13, 18, 50)]
    assert moved.objects(objects) == (
        Object("13", (0, 0, 3, 10), difficult=True),
        Object("18", (0, 0, 8, 10)),
        Object("50", (30, 0, 40, 10)),
    )


def test_training_computes_the_maps_of_each_copy_once(tmp_path, monkeypatch):
    seen, extract = [], Hog.extract
    monkeypatch.setattr(Hog, "extract", lambda *x: seen.append(x[1].tobytes()) or extract(*x))
    counts = []
    for enough in (0, 24):
        settings = [
            f"{x}.{y}"
            for x in ("proposer", "stages.0")
            for y in ("steps=2", f"enough_images={enough}")
        ]
        trained_on(["disc"], tmp_path / str(enough), np.random.default_rng(0), *settings, images=3)
        counts.append(len(seen))
    assert len(set(seen)) == counts[1] == counts[0] + 3 * 7
