"""Multiple kernel learning as in Varma and Ray (Sec. 2).

It minimises T(d) + σ Σ d_k over weights d ≥ 0, where T(d) is the optimum of the SVM on the kernel
Σ d_k K_k. T is convex, and ∂T/∂d_k = −½ αᵀ Y K_k Y α at that optimum. The authors descend this
gradient; L-BFGS-B reaches the same minimum with fewer SVMs.

Lampert and Blaschko (Sec. 3.3) have no penalty, and hold the weights on the simplex instead. The
same search does that, over weights that are divided by their sum before each SVM.
"""

import numpy as np

from mkframe.learning.svm import Machine, SvmProblem
from mkframe.ops.arrays import Floats

SMALLEST_WEIGHT = 1e-4
_WARM_UP_STEPS = 3
_WARM_UP_TOLERANCE = 0.05


def learn_kernel_weights(
    problem: SvmProblem,
    penalty: float | None = 1.0,
    steps: int = 40,
    start: Floats | None = None,
    tolerance: float = 1e-4,
) -> Machine:
    """The SVM at the best weights. The search ends when a step gains less than `tolerance`.

    Without a `penalty`, the weights sum to 1. So they do where the penalty outweighs all that the
    kernels can gain, as under a low cost, since the SVM would otherwise be a constant.
    """
    from scipy.optimize import minimize

    # The minimum's scale is unknown, and a quasi-Newton method needs it. The fixed point of this
    # update is the minimum too, and it finds the scale within a few steps.
    weights = np.ones(len(problem.grams)) if start is None else np.array(start, np.float64)
    if penalty is None:
        weights /= weights.sum()
    for _ in range(_WARM_UP_STEPS):
        machine = problem.solve(weights, _WARM_UP_TOLERANCE)
        weights *= np.sqrt(np.maximum(problem.norms(machine), 1e-12) / (2 * (penalty or 1)))
        if penalty is None:
            weights /= weights.sum()
    scale, unit = max(weights.sum(), SMALLEST_WEIGHT), max(machine.objective, 1e-12)

    def penalised(shares: Floats) -> tuple[float, Floats]:
        assert penalty is not None
        machine = problem.solve(shares * scale, 10 * tolerance)
        value = machine.objective / scale + penalty * float(shares.sum())
        return value, penalty - problem.norms(machine) / 2

    def on_simplex(shares: Floats) -> tuple[float, Floats]:
        total = max(float(shares.sum()), 1e-12)
        machine = problem.solve(shares / total, 10 * tolerance)
        slopes = problem.norms(machine) / (-2 * unit)
        return machine.objective / unit, (slopes - slopes @ machine.weights) / total

    found = minimize(
        on_simplex if penalty is None else penalised,
        weights / scale,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(weights),
        options={"maxfun": steps, "ftol": tolerance, "gtol": tolerance},
    )
    weights = np.where(found.x * scale < SMALLEST_WEIGHT, 0, found.x * scale)
    if penalty is not None and not weights.any():
        return learn_kernel_weights(problem, None, steps, None, tolerance)
    return problem.solve(weights / weights.sum() if penalty is None else weights)
