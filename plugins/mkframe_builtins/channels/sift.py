"""Upright SIFT descriptors with a flat window, at any number of points of one size.

A descriptor is 4 × 4 cells of 8 orientations. A cell sums the gradients around its centre under
a triangular weight, times a Gaussian window over the whole descriptor. If the window is taken as
flat within a cell, a cell no longer depends on the descriptor that it is part of: it is one pixel
of the orientation planes, filtered once by the triangle. A triangle is a box twice, so running
sums filter in a time that does not depend on the cell's size.
"""

import cv2
import numpy as np

from mkframe.api import Floats, Pixels
from mkframe.ops import as_float32
from mkframe.runtime import load_loops

_loops = load_loops(__name__)

LENGTH = 128
MAX_CELL = 32
WINDOW = 1.5
"""The Gaussian window's deviation, in cells."""

_OFFSETS = np.linspace(-1, 1, 201) + np.arange(-1.5, 2)[:, None]
_MEAN_WINDOW = np.exp(-0.5 * (_OFFSETS / WINDOW) ** 2).mean(axis=1)
CELL_WEIGHTS = as_float32(np.outer(_MEAN_WINDOW, _MEAN_WINDOW) / _MEAN_WINDOW.sum() ** 2)


def gray(image: Pixels) -> Floats:
    """Brightness, from 0 to 1."""
    return as_float32(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) * np.float32(1 / 255)


def smoothed(plane: Floats, sigma: float) -> Floats:
    width = 2 * int(np.ceil(3 * sigma)) + 1
    return as_float32(
        cv2.GaussianBlur(plane, (width, width), sigma, borderType=cv2.BORDER_REPLICATE)
    )


def describe(plane: Floats, cell: int, points: Floats, out: Floats) -> Floats:
    """Write the descriptors at (n, 2) points into the (n, 128) `out`, and give their contrast.

    `plane` holds values from 0 to 1. There is no gradient outside it. The contrast is the mean
    size of the gradient under the window.
    """
    if not 1 <= cell <= MAX_CELL or out.shape != (len(points), LENGTH):
        raise ValueError(f"a cell has 1 to {MAX_CELL} pixels, and a descriptor {LENGTH} values")
    height, width = plane.shape
    pixels = points.astype(np.int32, order="C")
    for axis, length in enumerate((width, height)):
        pixels[:, axis].clip(0, length - 1, out=pixels[:, axis])
    # The four cells' centres, in a frame that is padded by two cells on each side.
    offsets = np.arange(1, 8, 2, dtype=np.int32) * cell // 2
    wanted = np.zeros(height + 4 * cell, np.uint8)
    wanted[np.flatnonzero(np.bincount(pixels[:, 1]))[:, None] + offsets] = 1
    cells = np.empty((np.count_nonzero(wanted), width + 4 * cell, 8), np.float32)
    _loops.filter_orientations(_framed(plane), cell, wanted, cells)
    contrast = np.empty(len(points), np.float32)
    rows = wanted.cumsum(dtype=np.int32) - 1
    _loops.gather(cells, rows, pixels, offsets, CELL_WEIGHTS, out, contrast)
    return contrast


def _framed(plane: Floats) -> Floats:
    """With one more pixel on each side, which continues the slope."""
    framed = as_float32(cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_REFLECT_101))
    for lines in (framed, framed[::-1], framed.T, framed.T[::-1]):
        lines[0] = 2 * lines[1] - lines[0]
    return framed
