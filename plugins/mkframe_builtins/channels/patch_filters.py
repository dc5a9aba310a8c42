"""Filters from k-means on whitened colour patches, after Coates, Lee and Ng (2011).

They come out as edges, bars and spots, in brightness and in opposed colours.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from mkframe.api import Channel, DenseMap, Floats, Object, Pixels, State
from mkframe.ops import Pca, as_float32
from mkframe.runtime import load_loops
from mkframe_builtins.channels.cells import drawn_points, in_8_bits, whole_cells

_loops = load_loops(__name__)

SIDE = 6
CELL = 4
"""A cell holds the mean response of the 2 × 2 patches whose centres lie in it."""
SAMPLES = 40_000
NOISE = 25.0
"""A variance of the pixels that is too small to be raised to full contrast."""
WHITENING_RIDGE = 0.1
_KMEANS_STEPS = 12
_CELL_ROWS_AT_ONCE = 4


class PatchFilters(Channel):
    """The rectified responses of small filters that are learned from the training images."""

    name = "patch-filters"

    filters: int = Field(default=24, ge=1, le=256)
    """Each gives two values, one for either sign."""

    def images_to_sample(self) -> int:
        return 64

    def sample(
        self, image: Pixels, objects: Sequence[Object], images: int, rng: np.random.Generator
    ) -> State:
        x, y = drawn_points(image, objects, SAMPLES // images + 1, rng).T
        windows = sliding_window_view(_padded(image, SIDE // 2), (SIDE, SIDE, 3))
        return {"patches": windows[y, x].reshape(len(x), -1)}

    def learn(self, samples: Sequence[State], rng: np.random.Generator) -> State:
        patches = as_float32(np.concatenate([sample["patches"] for sample in samples]))
        # Taking each colour's mean off a patch is linear, so the filters can do it themselves.
        centring = np.eye(3 * SIDE**2) - np.tile(np.eye(3), (SIDE**2, SIDE**2)) / SIDE**2
        patches = patches @ as_float32(centring)
        patches /= np.sqrt(np.square(patches).mean(axis=1, keepdims=True) + NOISE)
        pca = Pca.fit(patches)
        whitening = as_float32(pca.whitening(WHITENING_RIDGE) @ pca.axes.T)
        filters = whitening @ _directions(patches @ whitening, self.filters, rng)
        typical = np.sqrt(np.square(patches @ filters).mean(axis=0)) + 1e-6
        return {"filters": as_float32(centring @ filters / typical / 4)}

    def extract(self, image: Pixels, state: State) -> DenseMap:
        image, grid = whole_cells(image, CELL)
        padded, filters = as_float32(_padded(image, (SIDE - 2) // 2)) - 128, state["filters"]
        contrast = _contrast(padded)[: 4 * grid.rows : 2, : 4 * grid.columns : 2]
        patches = sliding_window_view(padded.reshape(len(padded), -1), (SIDE, 3 * SIDE))[::2, ::6]
        cells = np.zeros((grid.rows, grid.columns, 2 * filters.shape[1]), np.float32)
        for first in range(0, grid.rows, _CELL_ROWS_AT_ONCE):
            rows = slice(2 * first, 2 * (first + _CELL_ROWS_AT_ONCE))
            responses = patches[rows].reshape(-1, 3 * SIDE**2) @ filters
            _loops.add_rectified(as_float32(responses), as_float32(contrast[rows]), cells[first:])
        return in_8_bits(cells, CELL)


def _padded(image: Pixels, margin: int) -> np.ndarray:
    return cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REPLICATE)


def _contrast(padded: Floats) -> Floats:
    """The deviation of the patch that begins at each pixel from its mean colour, with the noise."""
    means = cv2.blur(padded, (SIDE, SIDE), anchor=(0, 0))
    third = np.full((1, 3), 1 / 3)
    squares = cv2.blur(cv2.transform(padded * padded, third), (SIDE, SIDE), anchor=(0, 0))
    return np.sqrt(squares - cv2.transform(means * means, third) + np.float32(NOISE))


def _directions(patches: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(length, count): k-means on the sphere, where a direction and its opposite are one."""
    directions = as_float32(rng.normal(size=(patches.shape[1], count)))
    rows = np.arange(len(patches))
    for _ in range(_KMEANS_STEPS):
        directions /= np.linalg.norm(directions, axis=0)
        products = patches @ directions
        nearest = np.abs(products).argmax(axis=1)
        codes = np.zeros_like(products)
        codes[rows, nearest] = products[rows, nearest]
        directions += patches.T @ codes
    return directions / np.linalg.norm(directions, axis=0)
