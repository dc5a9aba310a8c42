"""Logistic regression whose weights are drawn toward a guess, so that few hits do no harm."""

import numpy as np

from mkframe.api import Floats, Mask
from mkframe.learning import sigmoid

_STEPS = 50


def log_loss(log_odds: Floats, hit: Mask) -> float:
    return float(np.logaddexp(0, np.where(hit, -log_odds, log_odds)).sum())


def fit_logistic(features: Floats, hit: Mask, guess: Floats, penalty: Floats) -> Floats:
    """The weights of least log loss + ½ Σ penalty · (weight − guess)², by Newton's method."""

    def cost(weights: Floats) -> float:
        return log_loss(features @ weights, hit) + float(penalty @ (weights - guess) ** 2) / 2

    weights = np.array(guess, np.float64)
    for _ in range(_STEPS):
        chances = sigmoid(features @ weights)
        slope = features.T @ (chances - hit) + penalty * (weights - guess)
        curvature = (features.T * (chances * (1 - chances))) @ features + np.diag(penalty)
        step, before = np.linalg.solve(curvature, slope), cost(weights)
        if slope @ step < 1e-6:
            break
        while cost(weights - step) > before:
            step /= 2
        weights -= step
    return weights
