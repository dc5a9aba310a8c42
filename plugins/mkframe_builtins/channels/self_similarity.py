"""Self-similarity words (Sec. 4.1), after Shechtman and Irani.

A patch is compared with the patches around it. Each log-polar bin keeps its best correlation,
exp(−SSD / variance), where the variance is that of noise or, if larger, the patch's difference
from itself one pixel away.
"""

import functools
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from mkframe.api import DescriptorChannel, Descriptors, Floats, Grid, Ints, Pixels
from mkframe.runtime import load_loops

_loops = load_loops(__name__)

PATCH = 5
"""The side of a patch and the spacing of the grid, so that the patches tile the image."""
RINGS, SECTORS = 3, 10
RING_RATIO = 3
NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1))


class SelfSimilarity(DescriptorChannel):
    """Words for how a 5 × 5 patch resembles its surroundings."""

    name = "ssim"
    exact_options: ClassVar = DescriptorChannel.exact_options | {"thin": False}

    radius: int = Field(default=40, ge=30, le=100)
    """How far, in pixels, the surroundings reach."""
    noise_variance: PositiveFloat = 2700.0
    """The sum of squared differences that counts as noise, for RGB in 0-255."""
    thin: bool = True
    """Try every second position in the middle ring, and every fourth in the outer one."""

    def describe(self, image: Pixels) -> Iterator[Descriptors]:
        grid = Grid.over(image.shape, PATCH)
        least = least_differences(image, grid, *offsets_and_bins(self.radius, self.thin))
        ssd, own = least[: RINGS * SECTORS], least[RINGS * SECTORS :]
        # Taking the least SSD off scales the descriptor so that its largest value is 1.
        exponent = (ssd.min(axis=0) - ssd) / np.maximum(own.max(axis=0), self.noise_variance)
        yield Descriptors(np.exp(np.maximum(exponent, -30)).T, grid)


@functools.cache
def offsets_and_bins(radius: int, thin: bool) -> tuple[Ints, Ints]:
    """(n, 2) displacements as x, y, and their bins. The four neighbours have a last bin each."""
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    distance = np.hypot(x, y)
    ring = np.searchsorted(radius / RING_RATIO ** np.arange(RINGS)[::-1], distance)
    sector = np.floor(np.arctan2(y, x) / (2 * np.pi) * SECTORS + 0.5 + 1e-9).astype(int) % SECTORS
    spacing = 2**ring if thin else 1
    tried = (distance > 0) & (ring < RINGS) & (x % spacing == 0) & (y % spacing == 0)
    offsets = np.concatenate([np.stack([x, y], axis=1)[tried], NEIGHBOURS])
    own_bins = RINGS * SECTORS + np.arange(len(NEIGHBOURS))
    return offsets, np.concatenate([(ring * SECTORS + sector)[tried], own_bins])


def least_differences(image: Pixels, grid: Grid, offsets: Ints, bins: Ints) -> Floats:
    """(bins, patches): the least SSD between each patch and those at a bin's displacements.

    The image is dealt into 5 × 5 × 3 small planes, one for each value of a patch. A value of
    neighbouring patches then lies side by side, at any displacement, and the loop vectorises.
    """
    tried = np.resize(np.arange(len(bins)), len(bins) + -len(bins) % _loops.places_at_once)
    offsets, bins = offsets[tried], bins[tried]
    margin = int(np.abs(offsets).max()) // PATCH + 1
    rows, columns = grid.rows + 2 * margin + 1, grid.columns + 2 * margin
    before = margin * PATCH
    after = (rows * PATCH - before - image.shape[0], columns * PATCH - before - image.shape[1])
    padded = np.pad(image, ((before, after[0]), (before, after[1]), (0, 0)), "edge")
    dealt = padded.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 1, 3, 4, 2)
    planes = np.zeros(dealt.size + _loops.lanes, np.float32)
    planes[: dealt.size].reshape(dealt.shape)[:] = dealt

    y, x, colour = np.indices((PATCH, PATCH, 3)).reshape(3, -1)
    x, y = x + np.append(0, offsets[:, 0])[:, None], y + np.append(0, offsets[:, 1])[:, None]
    starts = (((y + before) * PATCH + x % PATCH) * 3 + colour) * columns + (x + before) // PATCH
    least = np.full((int(bins.max()) + 1, grid.rows, grid.columns), np.inf, np.float32)
    _loops.least_differences(
        planes, starts.astype(np.int32), bins.astype(np.int32), dealt[0].size, least
    )
    return least.reshape(len(least), -1)
