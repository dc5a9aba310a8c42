"""A support vector machine on a weighted sum of Gram matrices, by sequential minimal optimisation.

It differs from LIBSVM where MKL needs it to: it starts from the last solution, and it sums only
the rows of the matrices that it visits.
"""

import copy
from dataclasses import dataclass

import numpy as np

from mkframe.ops.arrays import Floats, Mask, as_float32
from mkframe.runtime.compiled import load_loops

_loops = load_loops(__name__)

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Machine:
    """A region x scores Σ_i coefficients[i] Σ_k weights[k] K_k(x, x_i) + bias (Eq. 2, 3)."""

    weights: Floats
    """(kernels,) the d of the paper."""
    coefficients: Floats
    """(samples,) y_i α_i: zero except for support vectors."""
    bias: float
    objective: float
    """The value of the dual problem."""


class SvmProblem:
    """Labelled samples under (kernels, n, n) Gram matrices, to be solved for any kernel weights."""

    def __init__(self, grams: Floats, positive: Mask, cost: float) -> None:
        if grams.shape[1:] != (len(positive),) * 2 or positive.all() or not positive.any():
            raise ValueError("an SVM needs square Gram matrices, and samples of both labels")
        self.grams = as_float32(grams)
        self._labels = np.where(positive, 1.0, -1.0)
        self._bounds = np.stack([np.where(positive, 0.0, -cost), np.where(positive, cost, 0.0)])
        self._coefficients = np.zeros(len(positive))
        self._rows = np.empty(grams.shape[1:], np.float32)

    def without(self, samples: Mask) -> SvmProblem:
        """The same problem, in which these samples cannot be support vectors.

        If that would leave only one label, none is taken out.
        """
        other = copy.copy(self)
        other._coefficients = np.zeros_like(self._coefficients)
        if len(set(self._labels[~samples])) == 2:
            other._bounds = self._bounds * ~samples
        return other

    def solve(self, weights: Floats, tolerance: float = TOLERANCE) -> Machine:
        diagonal = as_float32(weights @ np.diagonal(self.grams, axis1=1, axis2=2))
        residuals = self._labels.copy()
        bias = _loops.solve(
            self.grams, as_float32(weights), diagonal, self._rows,
            self._bounds, self._coefficients, residuals, tolerance,
        )  # fmt: skip
        objective = self._coefficients @ (self._labels + residuals) / 2
        return Machine(weights.copy(), self._coefficients.copy(), bias, objective)

    def norms(self, machine: Machine) -> Floats:
        """αᵀ Y K_k Y α for each kernel k: the squared norm of its part of the classifier."""
        if machine.coefficients.shape != self._labels.shape:
            raise ValueError("the machine is one of another problem")
        norms = np.empty(len(self.grams))
        _loops.quadratic_forms(self.grams, as_float32(machine.coefficients), norms)
        return norms
