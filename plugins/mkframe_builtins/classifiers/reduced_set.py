"""A reduced set: an exponential kernel's sum over all support vectors, from a few and a ψ table.

Write log K(x, y) = a(x) + b(y) + r(x, y), where a and b are means over the other argument. The rest
r is small, because most distances between histograms are near their mean. So

    Σ_i α_i K(x, y_i) ≈ exp a(x) · Σ_i α_i exp b(y_i) · (1 + r + r²/2).

log K is additive over the bins, so a ψ table gives the sum over r for any number of support
vectors. For the sum over r², each r(x, y_i) is predicted from x's distances to a few of them, the
landmarks, as in Nyström's method. That leaves a quadratic form in those distances.
"""

import numpy as np

from mkframe.api import Floats, Ints, Kernel, Packed, State
from mkframe.learning import PsiTable
from mkframe.ops import as_float32

ROWS_PER_LANDMARK = 8
"""The prediction is fitted on so many training regions."""
RIDGE = 0.01
KNOTS = 8
MOST_ERROR = 0.35
"""As a share of the sum's own deviation. A narrow kernel can exceed it."""


def reduced(
    kernel: Kernel,
    scale: float,
    gram: Floats,
    support: Ints,
    vectors: Packed,
    coefficients: Floats,
    count: int,
    rng: np.random.Generator,
) -> State | None:
    """What `expanded` needs, or None if `count` landmarks would not do, or save little.

    `vectors` and `coefficients` are those of the rows `support` of the regions' Gram matrix.
    """
    if not (decay := kernel.decay(scale)) or len(support) < 4 * count:
        return None
    chances = np.abs(coefficients, dtype=np.float64) + 1e-30
    landmarks = np.sort(rng.choice(len(support), count, replace=False, p=chances / chances.sum()))
    others = np.setdiff1d(np.arange(len(gram)), support[landmarks])
    rows = np.sort(rng.permutation(others)[: ROWS_PER_LANDMARK * count])

    rest = _logs(gram[rows].take(support, axis=1))
    a = rest[:, landmarks].mean(axis=1)
    rest -= a[:, None]
    # A region that is to be scored is no support vector, so here none may meet itself.
    itself = np.nonzero(rows[:, None] == support)
    rest[itself] = 0
    b = rest.mean(axis=0)
    rest -= b
    rest[itself] = 0

    known, weights = rest[:, landmarks], coefficients * np.exp(b)
    normal = (known.T @ known).astype(np.float64)
    normal += (RIDGE * normal.trace() / count + 1e-9) * np.eye(count)
    prediction = as_float32(np.linalg.inv(normal)) @ (known.T @ rest)
    quadratic = (prediction * weights) @ prediction.T / 2

    exact = np.exp(rest) @ weights
    error = weights.sum() + rest @ weights + ((known @ quadratic) * known).sum(axis=1) - exact
    if not (np.exp(a) * error).std() < MOST_ERROR * (np.exp(a) * exact).std():
        return None
    slopes = weights.copy()
    slopes[landmarks] -= weights.sum() / count
    return {
        "vectors": vectors[landmarks].tiled(),
        "linear": PsiTable.fit(kernel.g, vectors.values(), -decay * slopes, KNOTS),
        "constant": float(weights @ (1 - b)),
        "means": b[landmarks],
        "quadratic": quadratic,
    }


def expanded(similarities: Floats, linear: Floats, state: State) -> Floats:
    """The sum for n regions, from their (n, landmarks) kernel values and the ψ table's scores."""
    logs = _logs(similarities)
    a = logs.sum(axis=1) / logs.shape[1]
    known = logs - a[:, None] - state["means"]
    quadratic = np.vecdot(known @ state["quadratic"], known)
    return np.exp(a) * (state["constant"] + linear + quadratic)


def _logs(similarities: Floats) -> Floats:
    return np.log(np.maximum(similarities, np.float32(1e-12)))
