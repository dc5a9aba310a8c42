"""Histograms of oriented edges (Sec. 4.1): Canny edges, weighted by their gradient."""

from typing import ClassVar

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from mkframe.api import Channel, DenseMap, Grid, Pixels, State
from mkframe_builtins.channels import sift

SMOOTHING = 2**0.5
WEAK_EDGE = 0.4
"""The gradient that continues an edge, as a share of the one that starts it."""
_GRADIENT_UNITS = 4000  # OpenCV's Canny takes 16-bit gradients; a Sobel response stays under 4


class Phog360(Channel):
    """Edge orientations over the full circle, so that dark on light differs from light on dark."""

    name = "phog360"
    period: ClassVar[float] = 2 * np.pi

    orientations: int = Field(default=8, ge=2, le=360)
    """The number of bins. An edge pixel is shared between its two nearest."""
    step: PositiveInt = 5
    """The side of the map's cells, in pixels."""
    strong_edge: float = Field(default=0.7, ge=0, lt=1)
    """An edge starts at a gradient above this quantile of the image's."""

    def extract(self, image: Pixels, state: State) -> DenseMap:
        plane = sift.smoothed(sift.gray(image), SMOOTHING)
        dx, dy = (cv2.Sobel(plane, -1, *order, scale=_GRADIENT_UNITS) for order in ((1, 0), (0, 1)))
        size = cv2.magnitude(dx, dy)
        strong = max(float(np.quantile(size[::3, ::3], self.strong_edge)), _GRADIENT_UNITS / 255)
        whole = dx.astype(np.int16), dy.astype(np.int16)
        edges = np.flatnonzero(cv2.Canny(*whole, WEAK_EDGE * strong, strong, L2gradient=True) > 0)

        grid = Grid.over(image.shape, self.step)
        y, x = np.divmod(edges, image.shape[1])
        first_bin = (y // self.step * grid.columns + x // self.step) * self.orientations
        angle = np.arctan2(dy.flat[edges], dx.flat[edges]) * (self.orientations / self.period)
        below = np.floor(angle)
        weight = size.flat[edges] / _GRADIENT_UNITS
        values = np.zeros(len(grid) * self.orientations)
        for orientation, share in ((below, 1 + below - angle), (below + 1, angle - below)):
            bins = first_bin + orientation.astype(np.intp) % self.orientations
            values += np.bincount(bins, weight * share, len(values))
        return DenseMap(values.reshape(grid.rows, grid.columns, -1).astype(np.float16), self.step)


class Phog180(Phog360):
    """Edge orientations over half of the circle, whichever side is the brighter."""

    name = "phog180"
    period = np.pi
