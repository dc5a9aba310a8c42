"""Piecewise-linear functions of a histogram, in the form in which pooling evaluates them."""

import functools
from dataclasses import dataclass

import numpy as np

from mkframe.ops.arrays import Array, Floats, aligned_zeros, as_float32
from mkframe.runtime.statefile import storable


@storable
@dataclass(frozen=True)
class Hinges:
    """A piecewise-linear function of a histogram h: Σ_k Σ_b slopes[k, b] · min(h_b, knots[k])."""

    knots: Floats
    """An even number of them, rising. The last lies past any value that is expected."""
    slopes: Floats

    def __post_init__(self) -> None:
        count = len(self.knots)
        if count % 2 or not 0 < count == len(self.slopes) or not self.knots.min() > 0:
            raise ValueError("hinges need an even number of positive knots")

    @functools.cached_property
    def in_floats(self) -> tuple[Floats, Array, Floats, float]:
        return self._for_loop(self.slopes, np.ones(len(self.knots)), 0)

    @functools.cached_property
    def in_16_bits(self) -> tuple[Floats, Array, Floats, float]:
        """For l1-normalised counts, where vectors hold twice as many bins.

        A histogram sums to `full_scale` at most, and the slopes are rounded so that their products
        with it cannot overflow 32 bits.
        """
        full_scale = min(2**15 / min(float(self.knots[-1]), 1), 2**20)
        largest = min(2**15, 2**31 / max(full_scale, 2**16)) - 1
        units = np.abs(self.slopes).max(axis=1, initial=1e-30) / largest
        return self._for_loop(
            np.rint(self.slopes / units[:, None]).astype(np.int16), units, full_scale
        )

    def _for_loop(
        self, slopes: Array, units: Floats, full_scale: float
    ) -> tuple[Floats, Array, Floats, float]:
        padded = aligned_zeros((len(slopes), -(-slopes.shape[1] // 16) * 16), slopes.dtype)
        padded[:, : slopes.shape[1]] = slopes
        return self.knots, padded, as_float32(units), full_scale
