"""Principal component analysis."""

from typing import NamedTuple

import numpy as np

from mkframe.ops.arrays import Floats


class Pca(NamedTuple):
    """`(x - mean) @ axes` gives the components of x, the one with the most variance first."""

    mean: Floats
    """(length,)"""
    axes: Floats
    """(length, dimensions), orthonormal."""
    variances: Floats
    """(dimensions,)"""

    @classmethod
    def fit(cls, samples: Floats, dimensions: int | None = None) -> Pca:
        """From (n, length) float samples. It keeps `dimensions` components, by default all."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(samples.T, dtype=samples.dtype)))
        kept = np.arange(len(variances))[::-1][:dimensions]
        return cls(samples.mean(axis=0), axes[:, kept], np.maximum(variances[kept], 0))

    def whitening(self, ridge: float) -> Floats:
        """The axes, scaled to give components of unit variance. `ridge` damps the weak ones."""
        return self.axes / np.sqrt(self.variances + ridge)
