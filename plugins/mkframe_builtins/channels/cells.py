"""What the dense channels share: means over square cells, kept in 8 bits."""

from collections.abc import Sequence

import cv2
import numpy as np

from mkframe.api import DenseMap, Floats, Grid, Ints, Object, Pixels, boxes_of


def whole_cells(image: Pixels, step: int) -> tuple[Pixels, Grid]:
    """The image, with its border repeated until cells of `step` pixels tile it."""
    grid = Grid.over(image.shape, step)
    below, right = grid.rows * step - image.shape[0], grid.columns * step - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE), grid  # type: ignore[return-value]


def drawn_points(
    image: Pixels, objects: Sequence[Object], count: int, rng: np.random.Generator
) -> Ints:
    """(count, 2) pixels as x, y. Two in three lie in an object, whatever the objects' size."""
    size = image.shape[1::-1]
    boxes = np.vstack([(0, 0, *size), boxes_of(objects)])
    chosen = boxes[rng.integers(len(boxes) > 1, len(boxes), count) * (np.arange(count) % 3 > 0)]
    points = chosen[:, :2] + rng.random((count, 2)) * (chosen[:, 2:] - chosen[:, :2])
    return np.clip(points.astype(np.intp), 0, np.subtract(size, 1))


def in_8_bits(values: Floats, step: int) -> DenseMap:
    """A map of (rows, columns, depth) values from 0 to 1."""
    rounded = cv2.convertScaleAbs(values.reshape(len(values), -1), alpha=255)
    return DenseMap(np.asarray(rounded).reshape(values.shape), step)
