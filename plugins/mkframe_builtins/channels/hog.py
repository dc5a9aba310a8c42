"""Cell-wise histograms of oriented gradients, after Dalal and Triggs."""

import cv2
import numpy as np
from pydantic import Field, PositiveFloat

from mkframe.api import Channel, DenseMap, Pixels, State
from mkframe.ops import as_float32
from mkframe.runtime import load_loops
from mkframe_builtins.channels.cells import in_8_bits, whole_cells

_loops = load_loops(__name__)


class Hog(Channel):
    """Gradient orientations in small cells, each divided by the contrast around it."""

    name = "hog"

    orientations: int = Field(default=15, ge=2, le=360)
    """Bins over the full circle. One more holds what a cell lacks in contrast."""
    step: int = Field(default=4, ge=1, le=64)
    """The side of a cell, in pixels."""
    noise: PositiveFloat = 6.0
    """The difference across two pixels, for colours in 0-255, that counts as no contrast."""

    def extract(self, image: Pixels, state: State) -> DenseMap:
        image, grid = whole_cells(image, self.step)
        padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        gradients = np.empty((2, *image.shape[:2]), np.float32)
        _loops.strongest_gradients(padded, gradients)
        sizes, angles = cv2.cartToPolar(*gradients)
        cells = np.zeros((grid.rows, grid.columns, self.orientations + 1), np.float32)
        angles *= self.orientations / (2 * np.pi)
        _loops.add_to_cells(as_float32(sizes), as_float32(angles), self.step, cells)
        cells[:, :, -1] = noise = self.noise * self.step**2 / 4
        around = cv2.blur(cells @ np.ones(cells.shape[2], np.float32), (5, 5))
        cells *= (0.6 / (around + 3 * noise))[:, :, None]
        return in_8_bits(cells, self.step)
