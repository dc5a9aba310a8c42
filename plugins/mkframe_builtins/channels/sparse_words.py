"""The bag of visual words (Sec. 4.1): SIFT at Hessian-Laplace points, compressed for each class."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import DescriptorChannel, Descriptors, Floats, Ints, Pixels
from mkframe_builtins.channels import bottleneck, sift
from mkframe_builtins.channels.hessian_laplace import find_points

MAGNIFICATION = 3
"""The side of a descriptor's cells, in units of its point's scale."""


class SparseWords(DescriptorChannel):
    """SIFT words at Hessian-Laplace points, merged for each class by the information bottleneck."""

    name = "sparse-words"

    words: int = Field(default=3000, ge=2, le=65_536)
    compressed: PositiveInt | None = 64
    """The number of merged words that each class pools. Proposers still get them all."""
    threshold: PositiveFloat = 2e-5
    """The least determinant of the Hessian at a point, normalised for scale."""
    dimensions: PositiveInt | None = 32
    samples: PositiveInt = 90_000
    sampled_images: PositiveInt = 400
    sample_objects_only: bool = True

    def describe(self, image: Pixels) -> Iterator[Descriptors]:
        values = [np.empty((0, sift.LENGTH), np.float32)]
        points: list[Floats] = [np.empty((0, 2))]
        scales: list[Floats] = [np.empty(0)]
        for level in find_points(sift.gray(image), self.threshold):
            values.append(np.empty((len(level.points), sift.LENGTH), np.float32))
            sift.describe(level.plane, round(MAGNIFICATION * level.sigma), level.points, values[-1])
            points.append(level.points * level.zoom + 0.5)
            scales.append(level.sigmas * level.zoom)
        yield Descriptors(np.concatenate(values), np.concatenate(points), np.concatenate(scales))

    def folds_words(self) -> bool:
        return self.compressed is not None

    def fold(self, inside: Floats, outside: Floats) -> Ints:
        return bottleneck.compress(inside, outside, self.compressed or len(inside))
