"""Hessian-Laplace points, after Mikolajczyk and Schmid.

A point is a peak of the Hessian's determinant in space, and of the Laplacian's size in scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mkframe.api import Floats, Ints
from mkframe.ops import as_float32
from mkframe.runtime import load_loops
from mkframe_builtins.channels.sift import smoothed

_loops = load_loops(__name__)

LEVELS = 3
"""Scales in an octave."""
FIRST_SIGMA = 1.2
CAMERA_SIGMA = 0.5
SMALLEST_OCTAVE = 12


@dataclass(frozen=True)
class Level:
    """The points of one scale, in the pixels of its octave."""

    plane: Floats
    sigma: float
    zoom: int
    """Image pixels for each of the plane's."""
    points: Floats
    sigmas: Floats


def find_points(plane: Floats, threshold: float) -> Iterator[Level]:
    """The points whose scale-normalised determinant exceeds `threshold`, scale by scale."""
    sigmas = FIRST_SIGMA * 2 ** (np.arange(LEVELS + 2) / LEVELS)
    plane, zoom = smoothed(plane, (FIRST_SIGMA**2 - CAMERA_SIGMA**2) ** 0.5), 1
    while min(plane.shape) >= SMALLEST_OCTAVE:
        planes = [plane]
        for blur in np.sqrt(np.diff(sigmas**2)):
            planes.append(smoothed(planes[-1], blur))
        for level in range(1, LEVELS + 1):
            sigma, around = float(sigmas[level]), slice(level - 1, level + 2)
            pixels = _peaks(planes[level], threshold / sigma**4)
            finer, here, coarser = (
                s**2 * _laplacians(p, pixels)
                for p, s in zip(planes[around], sigmas[around], strict=True)
            )
            kept = (here > finer) & (here >= coarser)
            finer, here, coarser = finer[kept], here[kept], coarser[kept]
            shift = (coarser - finer) / (2 * (2 * here - finer - coarser))  # a parabola's vertex
            points = as_float32(np.stack(np.divmod(pixels[kept], plane.shape[1])[::-1], axis=1))
            yield Level(planes[level], sigma, zoom, points, sigma * 2 ** (shift / LEVELS))
        plane, zoom = as_float32(planes[LEVELS][::2, ::2]), 2 * zoom


def _peaks(plane: Floats, threshold: float) -> Ints:
    peaks = np.zeros(plane.shape, np.uint8)
    _loops.mark_peaks(plane, threshold, peaks)
    return np.flatnonzero(peaks.view(bool))


def _laplacians(plane: Floats, pixels: Ints) -> Floats:
    sizes = np.empty(len(pixels), np.float32)
    _loops.laplacians(plane, pixels, sizes)
    return sizes
