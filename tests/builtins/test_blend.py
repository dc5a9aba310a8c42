import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from mkframe.api import Packed
from mkframe.learning import sigmoid
from mkframe_builtins.kernels.chi2 import RbfChi2
from mkframe_builtins.rescorers.blend import FOLDS, Evidence, blended, fit_blends
from mkframe_builtins.rescorers.context_features import ContextFeatures
from mkframe_builtins.rescorers.logistic import log_loss
from mkframe_builtins.rescorers.presence import RIDGE, fit_presence, presence


def test_presence_is_ridge_regression_and_leaves_each_image_out(rng, histograms):
    images, present = Packed.of(histograms(rng, 40, 30)), rng.random((40, 3)) < 0.4
    state, left_out = fit_presence(RbfChi2(), images, present)
    gram = RbfChi2().matrix(images.values(), images.tiled(), state["scale"]).astype(float) + 1
    oracle = KernelRidge(RIDGE, kernel="precomputed")
    expected = cross_val_predict(oracle, gram, present * 1.0, cv=LeaveOneOut())
    np.testing.assert_allclose(left_out, expected, atol=2e-3)
    fitted = oracle.fit(gram, present * 1.0).predict(gram)
    np.testing.assert_allclose(presence(RbfChi2(), images, state), fitted, atol=2e-3)


def candidates(rng, count, weight):
    """One general feature has `weight` in the truth. The joint score and 30 others are noise."""
    context = ContextFeatures(
        rng.normal(-3, 1, count), rng.normal(size=(count, 1)), rng.normal(size=(count, 30))
    )
    hit = rng.random(count) < sigmoid(context.odds + weight * context.general[:, 0])
    return context, rng.normal(size=count), hit


def blends_of(rng, counts, weight):
    return fit_blends(
        [Evidence.of(*candidates(rng, count, weight), np.arange(count) % FOLDS) for count in counts]
    )


def test_a_class_with_few_hits_learns_from_the_others_and_not_from_noise(rng):
    blend = blends_of(rng, [3000, 3000, 150], 1.5)[-1]
    context, joint, hit = candidates(rng, 20_000, 1.5)
    best = log_loss(context.odds + 1.5 * context.general[:, 0], hit)
    assert (
        log_loss(blended(context, joint, blend), hit)
        < 1.05 * best
        < 0.85 * log_loss(context.odds, hit)
    )


def test_features_that_say_nothing_leave_the_detectors_order(rng):
    assert blends_of(rng, [2000] * 4, 0) == [None] * 4
