"""Dense words (Sec. 4.1): SIFT on a grid at four sizes, in grey or in hue, saturation and value.

The descriptors are upright. The paper calls them rotation-invariant, but its software's are not.
"""

from collections.abc import Iterator
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from mkframe.api import DescriptorChannel, Descriptors, Floats, Grid, Pixels
from mkframe.ops import as_float32
from mkframe_builtins.channels import sift

SMOOTHING = 1 / 6
"""The deviation of the blur, in cells."""


class PhowGray(DescriptorChannel):
    """Dense SIFT words on the grey image."""

    name = "phow-gray"

    step: PositiveInt = 5
    """The spacing of the grid, in pixels."""
    sizes: tuple[Annotated[int, Field(ge=1, le=sift.MAX_CELL)], ...] = Field(
        (5, 7, 9, 12), min_length=1
    )
    """The sides of a descriptor's cells, in pixels. Its radius is twice that."""
    contrast: NonNegativeFloat = 0.005
    """A descriptor with a smaller mean gradient is set to zero."""
    dimensions: PositiveInt | None = 32

    def planes(self, image: Pixels) -> list[Floats]:
        """The planes whose descriptors are stacked. The last one decides on contrast."""
        return [sift.gray(image)]

    def describe(self, image: Pixels) -> Iterator[Descriptors]:
        grid, planes = Grid.over(image.shape, self.step), self.planes(image)
        points = grid.points
        for size in self.sizes:
            values = np.empty((len(grid), len(planes), sift.LENGTH), np.float32)
            for index, plane in enumerate(planes):
                blurred = sift.smoothed(plane, size * SMOOTHING)
                contrast = sift.describe(blurred, size, points, values[:, index])
            values[contrast < self.contrast] = 0
            yield Descriptors(values.reshape(len(grid), -1), grid)


class PhowColor(PhowGray):
    """Dense SIFT words on hue, saturation and value together."""

    name = "phow-color"

    dimensions: PositiveInt | None = 40

    def planes(self, image: Pixels) -> list[Floats]:
        hue, saturation, value = cv2.split(cv2.cvtColor(as_float32(image) / 255, cv2.COLOR_RGB2HSV))
        return [as_float32(hue) / 360, as_float32(saturation), as_float32(value)]
