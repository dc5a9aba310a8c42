import functools

import numpy as np
import pytest

from mkframe.api import Classifier, DenseMap, Packed, Regions, View
from mkframe.ops import as_float32
from mkframe.runtime.spare_cores import on_cores
from mkframe.runtime.statefile import digest
from mkframe.runtime.threads import one_thread
from mkframe_builtins.classifiers import MklSvm


def test_the_weights_outlive_a_soft_margin_with_or_without_a_penalty(registry, histograms, rng):
    positive, blocks = np.arange(60) < 20, [histograms(rng, 60, 32) for _ in range(2)]
    blocks[0][positive, 0] += 0.5

    def weights(penalty):
        options = {"use": "mkl-svm", "cost": 0.01, "penalty": penalty}
        classifier = Classifier.model_validate(options, context=registry)
        regions = Regions([Packed.of(block) for block in blocks], positive)
        return classifier.fit(regions, None).state["weights"]

    assert weights(1) == pytest.approx([1, 0], abs=0.01)
    assert weights(None) == pytest.approx([1, 0], abs=0.01)


@pytest.mark.parametrize(("patience", "found"), [(2, False), (3, True), (None, True)])
def test_a_block_without_weight_is_tried_only_so_often(registry, histograms, rng, patience, found):
    options = {"use": "mkl-svm", "cost": 0.01, "penalty": None, "patience": patience}
    classifier, state = Classifier.model_validate(options, context=registry), None
    positive, (noise, telling) = np.arange(60) < 20, [histograms(rng, 60, 32) for _ in range(2)]
    telling[positive, 0] += 0.5
    for blocks in ([noise, telling], [noise, telling], [telling, noise]):
        state = classifier.fit(Regions([Packed.of(x) for x in blocks], positive), state).state
    assert [term["block"] for term in state["terms"]] == [0 if found else 1]


def test_slight_blocks_are_dropped_unless_the_fit_is_exact(registry, histograms, rng):
    regions = Regions([Packed.of(histograms(rng, 200, 64)) for _ in range(6)], np.arange(200) < 80)

    def weights(**options):
        options = {"use": "mkl-svm", "kernel": "rbf-chi2", "least_weight": 0.7} | options
        svm = Classifier.model_validate(options, context=registry)
        return svm.fit(regions, None).state["weights"]

    exact = weights(**MklSvm.exact_options)
    kept = exact >= 0.7 * exact.max()
    assert exact[~kept].any()
    np.testing.assert_array_equal(weights(), exact * kept)


@pytest.mark.parametrize("kernel", ["chi2", "rbf-chi2"])
def test_threads_do_not_change_a_fit(registry, histograms, rng, kernel):
    options = {"use": "svm", "kernel": kernel, "landmarks": 16}
    svm = Classifier.model_validate(options, context=registry)
    blocks = [Packed.of(histograms(rng, 200, bins)) for bins in (32, 512, 128)]
    fit = functools.partial(svm.fit, Regions(blocks, np.arange(200) < 80), None)
    with one_thread():
        assert digest(on_cores(3, fit).state) == digest(fit().state)


def with_and_without_landmarks(registry, rng, kernel):
    """Scores of unseen histograms. Their class is the XOR of two of their four hidden factors,
    which no ψ table alone can follow."""
    factors = rng.uniform(-1, 1, (900, 4))
    values = np.exp(0.3 * factors @ rng.normal(size=(4, 400))) * rng.gamma(4, size=(900, 400))
    values /= np.linalg.norm(values, 2 if kernel["use"] == "rbf" else 1, axis=1, keepdims=True)
    regions = Regions([Packed.of(values[:700])], factors[:700, :2].prod(axis=1) > 0)
    view = View("", (200, 1), {"map": DenseMap(values[None, 700:], 1)}.get)
    boxes = as_float32([(x, 0, x + 1, 1) for x in range(200)])
    for landmarks in (48, None):
        options = {"use": "svm", "kernel": kernel, "landmarks": landmarks, "cost": 0.3}
        svm = Classifier.model_validate(options, context=registry)
        svm = svm.model_copy(update={"channels": ("map",), "pyramid": (1,)})
        with one_thread():  # as on a worker
            state = svm.fit(regions, None).state
        yield svm.score(view, boxes, state), state["terms"][0]["vectors"].count


@pytest.mark.parametrize("kernel", ["rbf-chi2", "rbf"])
def test_a_reduced_set_scores_nearly_as_all_support_vectors(registry, rng, kernel):
    (few, kept), (exact, _) = with_and_without_landmarks(registry, rng, {"use": kernel})
    assert kept == 48
    assert np.sqrt(np.square(few - exact).mean()) < 0.2 * exact.std()


def test_a_kernel_that_is_too_narrow_for_a_reduced_set_keeps_all(registry, rng):
    kernel = {"use": "rbf-chi2", "width": 0.05}
    (few, kept), (exact, _) = with_and_without_landmarks(registry, rng, kernel)
    assert kept > 600
    np.testing.assert_array_equal(few, exact)
