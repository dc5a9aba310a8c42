"""Hessian-Laplace points, after Mikolajczyk and Schmid.

A point is a peak of the Hessian's determinant in space, and of the Laplacian's size in scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mkframe.api import Floats
from mkframe.ops import as_float32
from mkframe_builtins.channels.sift import smoothed

LEVELS = 3
"""Scales in an octave."""
FIRST_SIGMA = 1.2
CAMERA_SIGMA = 0.5
SMALLEST_OCTAVE = 12

_SECOND, _FIRST, _SAME = as_float32([1, -2, 1]), as_float32([-0.5, 0, 0.5]), as_float32([1])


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
            y, x = _peaks(planes[level], threshold / sigma**4)
            finer, here, coarser = (
                s**2 * np.abs(_laplacian(p, y, x))
                for p, s in zip(planes[around], sigmas[around], strict=True)
            )
            kept = (here > finer) & (here >= coarser)
            finer, here, coarser = finer[kept], here[kept], coarser[kept]
            shift = (coarser - finer) / (2 * (2 * here - finer - coarser))  # a parabola's vertex
            points = as_float32(np.stack([x[kept], y[kept]], axis=1))
            yield Level(planes[level], sigma, zoom, points, sigma * 2 ** (shift / LEVELS))
        plane, zoom = as_float32(planes[LEVELS][::2, ::2]), 2 * zoom


def _peaks(plane: Floats, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    xx, yy, xy = (
        cv2.sepFilter2D(plane, -1, *kernels)
        for kernels in ((_SECOND, _SAME), (_SAME, _SECOND), (_FIRST, _FIRST))
    )
    determinant = xx * yy - xy * xy
    peak = (determinant >= cv2.dilate(determinant, np.ones((3, 3)))) & (determinant > threshold)
    y, x = np.divmod(np.flatnonzero(peak[1:-1, 1:-1]), plane.shape[1] - 2)
    return y + 1, x + 1


def _laplacian(plane: Floats, y: np.ndarray, x: np.ndarray) -> Floats:
    return plane[y - 1, x] + plane[y + 1, x] + plane[y, x - 1] + plane[y, x + 1] - 4 * plane[y, x]
