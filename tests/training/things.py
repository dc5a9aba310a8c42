"""Small dark shapes on a grainy ground, each in a cell of its own."""

import csv

import cv2
import numpy as np
from PIL import Image

import mkframe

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
    "proposer.steps=100",
    "stages.0.steps=100",
    "proposer.enough_images=24",
    "stages.0.enough_images=24",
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


def written(things, folder, rng, unlabelled=(), boxes_kept=None, images=24):
    for split, count in (("train", images), ("test", 8)):
        (folder / split).mkdir(parents=True)
        rows = [("filename", "class", "xmin", "ymin", "xmax", "ymax")]
        for number in range(count):
            image, boxes = drawn(rng.choice(things, rng.integers(3, 9)), rng)
            Image.fromarray(image).save(folder / split / f"{split}{number}.png", compress_level=0)
            boxes = boxes[:boxes_kept] if split == "train" else boxes
            rows += [(f"{split}{number}.png", *box) for box in boxes if box[0] not in unlabelled]
        with (folder / f"{split}_labels.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder


def trained_on(things, folder, rng, *settings, partial=False, plugins=(), **labelling):
    return mkframe.train(
        written(things, folder, rng, **labelling),
        folder / "model",
        settings=[*SMALL, *settings],
        partial=partial,
        plugins=plugins,
        workers=1,
    )
