"""SURF's fast-Hessian points, after Bay, Tuytelaars and Van Gool.

Box filters stand for the second derivatives of a Gaussian, so an integral image gives them at any
scale. A point is a peak of their determinant among its 26 neighbours in space and scale.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from mkframe.api import Floats
from mkframe.ops import as_float32

OCTAVES = ((9, 15, 21, 27), (15, 27, 39, 51), (27, 51, 75, 99))
"""The sides of the filters. Each octave is sampled half as densely as the one before."""
FIRST_STEP = 2
SCALE_OF_SIDE = 1.2 / 9
_MARGIN = OCTAVES[-1][-1] // 2 + 1


def find_points(plane: Floats, threshold: float) -> Iterator[tuple[float, Floats]]:
    """Each scale, with its (n, 2) points as x, y."""
    sums = cv2.integral(np.pad(plane, _MARGIN, "edge"), sdepth=cv2.CV_64F)
    for octave, sides in enumerate(OCTAVES):
        step = FIRST_STEP << octave
        layers = [determinant(sums, side, step) for side in sides]
        around = [cv2.dilate(layer, np.ones((3, 3))) for layer in layers]
        for level in (1, 2):
            highest = np.maximum.reduce(around[level - 1 : level + 2])
            y, x = np.nonzero((layers[level] >= highest) & (layers[level] > threshold))
            yield sides[level] * SCALE_OF_SIDE, as_float32(np.stack([x, y], axis=1) * step + 0.5)


def determinant(sums: np.ndarray, side: int, step: int) -> Floats:
    """At every `step`-th pixel of the image whose padded integral is `sums`."""
    height, width = (size - 1 - 2 * _MARGIN for size in sums.shape)
    lobe, half = side // 3, side // 2

    def box(left: int, top: int, right: int, bottom: int) -> Floats:
        """The sum from one offset to another, both included."""

        def corner(x: int, y: int) -> Floats:
            return sums[_MARGIN + y :][:height:step, _MARGIN + x :][:, :width:step]

        right, bottom = right + 1, bottom + 1
        return corner(right, bottom) - corner(left, bottom) - corner(right, top) + corner(left, top)

    across, middle = lobe - 1, lobe // 2
    xx = box(-half, -across, half, across) - 3 * box(-middle, -across, middle, across)
    yy = box(-across, -half, across, half) - 3 * box(-across, -middle, across, middle)
    xy = box(1, 1, lobe, lobe) + box(-lobe, -lobe, -1, -1)
    xy -= box(1, -lobe, lobe, -1) + box(-lobe, 1, -1, lobe)
    return as_float32((xx * yy - (0.9 * xy) ** 2) / side**4)
