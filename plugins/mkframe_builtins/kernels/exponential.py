"""The non-linear kernels' f: exp(−d / m), with m the mean distance between training regions."""

import numpy as np
from pydantic import PositiveFloat

from mkframe.api import Floats, Kernel


class Exponential(Kernel):
    additive = False

    width: PositiveFloat = 1.0
    """The distance at which the kernel falls to 1/e, in units of the mean distance."""

    def scale(self, sums: Floats) -> float:
        pairs = max(len(sums) * (len(sums) - 1), 1)
        return max(float(sums.sum(axis=1).sum(dtype=np.float64)) / pairs, 1e-4)

    def decay(self, scale: float) -> float:
        return 1 / (self.width * scale)

    def f(self, sums: Floats, scale: float) -> Floats:
        sums *= np.float32(-self.decay(scale))
        return np.exp(sums, out=sums)
