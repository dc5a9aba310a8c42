import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from mkframe.learning import SvmProblem, learn_kernel_weights
from mkframe.ops import as_float32


def problem_of(rng, count, informative, noise, gap=1.0):
    positive = np.arange(count) < count // 3
    shifts = [gap] * informative + [0] * noise
    features = [rng.normal(size=(count, 2)) + shift * positive[:, None] for shift in shifts]
    return as_float32([rbf_kernel(x, gamma=0.1) for x in features]), positive


@pytest.mark.parametrize("cost", [0.01, 10])
def test_it_equals_libsvm_from_cold_and_warm_starts(every_build, rng, cost):
    grams, positive = problem_of(rng, 150, 2, 1)
    problem = SvmProblem(grams, positive, cost)
    for weights in (np.array([1.0, 0, 0.5]), np.array([0.2, 3, 0])):
        machine, kernel = problem.solve(weights, 1e-5), np.tensordot(weights, grams, 1)
        oracle = SVC(C=cost, kernel="precomputed", tol=1e-6).fit(kernel, positive)
        scores = kernel @ machine.coefficients + machine.bias
        np.testing.assert_allclose(scores, oracle.decision_function(kernel), atol=2e-3)
        norms = np.einsum("i,kij,j->k", machine.coefficients, grams, machine.coefficients)
        np.testing.assert_allclose(problem.norms(machine), norms, rtol=1e-3, atol=1e-4)


def test_mkl_reaches_a_general_solvers_objective(rng):
    """By duality the minimum is the largest Σα with ½ αᵀYK_kYα ≤ σ for every kernel k."""
    grams, positive = problem_of(rng, 45, 2, 2)
    labels, cost, penalty = np.where(positive, 1.0, -1.0), 10.0, 1.0
    signed = grams * np.outer(labels, labels)
    oracle = minimize(
        lambda alpha: -alpha.sum(),
        np.zeros(45),
        method="SLSQP",
        bounds=[(0, cost)] * 45,
        constraints=[
            {"type": "eq", "fun": lambda alpha: alpha @ labels},
            {"type": "ineq", "fun": lambda alpha: penalty - signed @ alpha @ alpha / 2},
        ],
        options={"maxiter": 500, "ftol": 1e-9},
    )
    machine = learn_kernel_weights(SvmProblem(grams, positive, cost), penalty)
    assert oracle.success
    assert machine.objective + penalty * machine.weights.sum() == pytest.approx(
        -oracle.fun, rel=2e-3
    )


def test_mkl_drops_the_noise(rng):
    grams, positive = problem_of(rng, 200, 2, 6, gap=4.0)
    weights = learn_kernel_weights(SvmProblem(grams, positive, 10)).weights
    assert (weights[:2] > 0).all()
    assert not weights[2:].any()


def test_weights_on_the_simplex_are_the_best_of_a_fine_grid(rng):
    points = rng.normal(size=(3, 60))
    grams = np.exp(-np.square(points[:, :, None] - points[:, None]))
    problem = SvmProblem(grams, points[0] + points[1] ** 2 > 0.7, 3)
    machine = learn_kernel_weights(problem, penalty=None)
    grid = [np.array([a, b, 20 - a - b]) / 20 for a in range(21) for b in range(21 - a)]
    assert machine.weights.sum() == pytest.approx(1)
    assert machine.objective <= 1.002 * min(problem.solve(weights).objective for weights in grid)


def test_a_problem_without_some_samples_is_the_smaller_problem(rng):
    points, out = rng.normal(size=(40, 3)), np.arange(40) % 3 == 0
    gram, positive = points @ points.T, points[:, 0] + rng.normal(size=40) > 0
    found = SvmProblem(gram[None], positive, 1).without(out).solve(np.ones(1), 1e-5)
    expected = SvmProblem(gram[~out][:, ~out][None], positive[~out], 1).solve(np.ones(1), 1e-5)
    np.testing.assert_allclose(found.coefficients[~out], expected.coefficients, atol=1e-3)
    assert (found.bias, *found.coefficients[out]) == pytest.approx(
        (expected.bias, *[0] * 14), abs=1e-3
    )
