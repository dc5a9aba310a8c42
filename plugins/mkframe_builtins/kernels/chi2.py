"""The χ² kernels of Eq. 5 and 6. In an empty bin, 0/0 is 0."""

import numpy as np

from mkframe.api import Floats, Kernel, Tiles
from mkframe_builtins.kernels.exponential import Exponential
from mkframe_builtins.kernels.tiled import harmonic_means

_TINY = 1e-30


class Chi2(Kernel):
    """Σ 2xy / (x + y), which is 1 − χ²/2 for normalised histograms."""

    name = "chi2"

    def g(self, x: Floats, y: Floats) -> Floats:
        return 2 * x * y / np.maximum(x + y, _TINY)

    def add_up(self, queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
        harmonic_means(queries, references, out, lower_half)


class RbfChi2(Exponential):
    """exp(−χ² / m), with m the mean χ² distance between training regions."""

    name = "rbf-chi2"

    def g(self, x: Floats, y: Floats) -> Floats:
        return (x - y) ** 2 / np.maximum(x + y, _TINY)

    def add_up(self, queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
        # χ² = |x|₁ + |y|₁ − 2 Σ 2xy / (x + y), in which empty bins can be skipped.
        harmonic_means(queries, references, out, lower_half)
        out *= -2
        out += references.masses
        out += queries.sum(axis=1, keepdims=True)
