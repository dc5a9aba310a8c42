"""The ψ tables of Eq. 11, which make an additive SVM's cost independent of its support vectors.

For one bin b, ψ_b(z) = Σ_i y_i α_i g(z, h_b^i). A table holds a piecewise-linear fit to it, as
Σ_k slopes[k, b] · min(z, knots[k]). In that form it is evaluated with vector minima and products,
where a look-up would take one bin at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mkframe.ops.arrays import Floats, Ints, as_float32
from mkframe.ops.hinges import Hinges
from mkframe.ops.pooling import Block, Norm
from mkframe.ops.view import View
from mkframe.runtime.statefile import storable

_LEVELS = 400
"""Support values are rounded to this many levels, so that g is evaluated only once for each."""


@storable
@dataclass(frozen=True)
class PsiTable:
    """An additive kernel's decision function, as a piecewise linear function of each bin."""

    hinges: Hinges
    offset: float

    @classmethod
    def fit(
        cls,
        g: Callable[[Floats, Floats], Floats],
        support_vectors: Floats,
        coefficients: Floats,
        knots: int,
    ) -> PsiTable:
        """The least-squares table for (n, bins) support vectors, over values such as theirs."""
        bins = support_vectors.shape[1]
        filled = np.flatnonzero(support_vectors != 0)
        values = support_vectors.ravel()[filled]
        levels, level_of = _levels(values)
        rows, columns = np.divmod(filled, bins)
        # Each bin's coefficients, summed by level. Level 0 stands for the empty bins.
        shares = (
            np.bincount(columns * len(levels) + level_of, coefficients[rows], bins * len(levels))
            .reshape(bins, -1)
            .astype(np.float64)
        )
        shares[:, 0] = coefficients.sum() - shares.sum(axis=1)
        between = g(levels[:, None], levels[None])  # g(z, h), at every level of both

        frequency = np.bincount(level_of, minlength=len(levels)) / max(len(values), 1)
        places = _knots(np.abs(levels[1:]), frequency[1:], knots)
        # Rare values get a say too: one of them can move a score a long way.
        emphasis = np.sqrt(frequency + 1e-2 / len(levels))[:, None]
        basis = np.minimum(levels[:, None], places) * emphasis
        fitted = np.linalg.lstsq(basis, (between - between[0]) * emphasis, rcond=1e-9)[0]
        hinges = Hinges(as_float32(places), as_float32(fitted @ shares.T))
        return cls(hinges, float(shares.sum(axis=0) @ between[0]))

    def score(self, view: View, boxes: Floats, block: Block, norm: Norm) -> Floats:
        """Σ_b ψ_b(h_b) for the histogram h of each box."""
        integral = view.integral(block.channel)
        return integral.sum_hinges(boxes, block.level, norm, self.hinges) + self.offset


def _levels(values: Floats) -> tuple[Floats, Ints]:
    """0, then levels in geometric steps (of both signs, if need be); and each value's nearest."""
    sizes = np.log(np.abs(values))
    top = float(sizes.max(initial=-np.inf)) if len(values) else 0.0
    bottom = max(float(sizes.min(initial=top)), top - 12) - 0.5
    step = (top - bottom) / (_LEVELS - 1)
    levels = np.exp(bottom + step * np.arange(_LEVELS))
    nearest = np.rint((np.maximum(sizes, bottom) - bottom) / step).astype(np.intp) + 1
    if (values < 0).any():
        return np.concatenate([[0], levels, -levels]), nearest + _LEVELS * (values < 0)
    return np.concatenate([[0], levels]), nearest


def _knots(sizes: Floats, frequency: Floats, count: int) -> Floats:
    """Geometric steps across most of the mass, and a last knot well past the largest value."""
    order = np.argsort(sizes)
    mass = np.cumsum((frequency * np.sqrt(sizes) + 1e-30)[order])
    low, high = sizes[order][
        np.searchsorted(mass, mass[-1] * np.array([0.3, 1]) * [1 / count, 0.985])
    ]
    return np.append(np.geomspace(low, high, count - 1), 2 * sizes.max())
