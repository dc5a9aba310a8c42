"""A model for a user's data is not bound to accidents of the training images."""

import csv

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

import mkframe
from mkframe.recipe.schema import load_recipe

SIDE, CELL = 360, 30
ARROW = np.array([(-12, 0), (-1, -10), (-1, -4), (12, -4), (12, 4), (-1, 4), (-1, 10)])
OUTLINES = {
    "disc": cv2.ellipse2Poly((0, 0), (10, 10), 0, 0, 360, 10),
    "left": ARROW,
    "right": ARROW * (-1, 1),
}
SMALL = [
    "channels=[hog, color-names]",
    f"image_size={SIDE}",
    "proposer.steps=120",
    "stages.0.steps=120",
]


def drawn(labels, rng):
    """An image with each of these things in a cell of its own, and their boxes."""
    image, boxes = rng.integers(170, 200, (SIDE, SIDE, 3), np.uint8), []
    cells = rng.permutation(np.argwhere(np.ones((SIDE // CELL,) * 2)))
    for label, cell in zip(labels, cells, strict=False):
        outline = (
            OUTLINES[label] * rng.uniform(0.9, 1.1) + (cell + 0.5) * CELL + rng.uniform(-1, 1, 2)
        )
        outline = outline.round().astype(np.int32)
        cv2.fillPoly(image, [outline], rng.integers(20, 90, 3).tolist())
        boxes.append((label, *outline.min(axis=0) + 1, *outline.max(axis=0) + 1))
    return image, boxes


def trained_on(things, folder, rng, *settings, unlabelled=()):
    for split, count in (("train", 24), ("test", 8)):
        (folder / split).mkdir(parents=True)
        rows = [("filename", "class", "xmin", "ymin", "xmax", "ymax")]
        for number in range(count):
            image, boxes = drawn(rng.choice(things, rng.integers(3, 9)), rng)
            Image.fromarray(image).save(folder / split / f"{split}{number}.png", compress_level=0)
            rows += [(f"{split}{number}.png", *box) for box in boxes if box[0] not in unlabelled]
        with (folder / f"{split}_labels.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return mkframe.train(folder, folder / "model", settings=[*SMALL, *settings], workers=1)


@pytest.fixture(scope="module")
def discs(own_folders, tmp_path_factory):
    return trained_on(["disc"], tmp_path_factory.mktemp("discs"), np.random.default_rng(0))


@pytest.mark.parametrize("count", [5, 60, 110, 140])
def test_the_count_holds_at_over_twenty_times_the_training_density(discs, rng, count):
    assert len(discs.detect(drawn(["disc"] * count, rng)[0])) == pytest.approx(count, rel=0.03)


def test_a_stated_keep_is_obeyed_even_in_a_resolved_recipe(discs, rng, tmp_path):
    capped = mkframe.run(
        discs.folder / "recipe.yaml", settings=["rescorers.0.keep=9"], out=tmp_path, workers=1
    )
    assert len(capped.detect(drawn(["disc"] * 60, rng)[0])) == 9


def test_symmetric_objects_are_mirrored(discs):
    assert yaml.safe_load((discs.folder / "recipe.yaml").read_text())["training"]["flip"]


@pytest.mark.parametrize("unlabelled", [(), ("right",)], ids=["both labelled", "one labelled"])
def test_left_and_right_arrows_are_told_apart(tmp_path, rng, unlabelled):
    run = trained_on(["left", "right"], tmp_path, rng, unlabelled=unlabelled)
    assert not run.outcome.recipe.training.flip
    for own in run.summary.values():
        assert min(own.at_threshold.precision, own.at_threshold.recall) > 0.9


def test_a_stated_flip_is_obeyed(tmp_path, rng, registry):
    run = trained_on(["left", "right"], tmp_path, rng, "training.flip=true")
    assert run.outcome.recipe.training.flip
    assert load_recipe("voc2007", (), registry).training.flip
