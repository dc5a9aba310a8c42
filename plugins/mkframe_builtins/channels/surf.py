"""SURF words (Lampert and Blaschko, Sec. 4.1), with the upright descriptor of Bay et al.

At scale s, Haar wavelets of side 2s are read at 20 × 20 places s apart, under a Gaussian of
deviation 3.3s. Each of 4 × 4 cells sums dx, dy, |dx| and |dy|, and the 64 sums have length 1.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import DescriptorChannel, Descriptors, Floats, Grid, Pixels
from mkframe.ops import as_float32
from mkframe.runtime import load_loops
from mkframe_builtins.channels import sift
from mkframe_builtins.channels.fast_hessian import find_points

_loops = load_loops(__name__)

LENGTH = 64
PLACES = 20
_OFFSETS = np.arange(PLACES) - (PLACES - 1) / 2
WINDOW = as_float32(np.exp(-(_OFFSETS**2 + _OFFSETS[:, None] ** 2) / (2 * 3.3**2)))


class SurfWords(DescriptorChannel):
    """SURF words at fast-Hessian points and on a grid."""

    name = "surf-words"

    words: int = Field(default=3000, ge=2, le=65_536)
    samples: PositiveInt = 50_000
    sampled_images: PositiveInt = 250
    dimensions: PositiveInt | None = 24
    step: PositiveInt = 6
    """The spacing of the grid, in pixels."""
    scales: tuple[Annotated[int, Field(ge=1, le=16)], ...] = (2, 3, 4)
    """The scales on the grid. A descriptor's side is twenty times its scale."""
    threshold: PositiveFloat = 1e-4
    """The least determinant of the Hessian at a point, for brightness from 0 to 1."""

    def describe(self, image: Pixels) -> Iterator[Descriptors]:
        plane = sift.gray(image)
        grid = np.minimum(
            Grid.over(image.shape, self.step).points, np.subtract(plane.shape[::-1], 0.5)
        )
        by_scale = defaultdict(list, {scale: [grid] for scale in self.scales})
        for scale, found in find_points(plane, self.threshold):
            by_scale[round(scale)].append(found)
        for scale, parts in sorted(by_scale.items()):
            if len(points := as_float32(np.concatenate(parts))):
                yield Descriptors(describe(plane, scale, points), points)


def describe(plane: Floats, scale: int, points: Floats) -> Floats:
    """(n, 64) descriptors at (n, 2) points. The plane's border is repeated outward."""
    reach = (PLACES - 1) * scale // 2
    padded = np.pad(plane, reach + scale + 1, "edge")
    # The sum of the square of side `scale` that begins at each pixel.
    squares = cv2.boxFilter(padded, -1, (scale, scale), anchor=(0, 0), normalize=False)
    near, far = slice(1, -scale), slice(1 + scale, None)
    rising = squares[far, far] - squares[near, near]
    falling = squares[near, far] - squares[far, near]
    responses = as_float32(cv2.merge([rising + falling, rising - falling]))
    pixels = np.clip(points.astype(np.int32), 0, np.array(plane.shape[::-1], np.int32) - 1)
    values = np.empty((len(points), LENGTH), np.float32)
    _loops.gather(responses, np.ascontiguousarray(pixels), scale, WINDOW, values)
    return values
