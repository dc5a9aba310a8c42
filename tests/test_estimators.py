import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from mkframe.estimators import MklClassifier, SimplexMklClassifier


@pytest.mark.parametrize("kind", [MklClassifier, SimplexMklClassifier])
def test_it_passes_the_checks_of_scikit_learn(kind):
    check_estimator(kind(), on_skip=None)


def test_it_works_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(MinMaxScaler(clip=True), MklClassifier())
    grid = {"mklclassifier__kernels": [["rbf-chi2", "chi2"], [{"use": "rbf", "width": 2}]]}
    assert GridSearchCV(pipeline, grid, cv=3).fit(*load_wine(return_X_y=True)).best_score_ > 0.93


def test_with_one_kernel_it_is_an_svm(rng):
    x = rng.normal(size=(80, 3))
    y = x[:, 0] + rng.normal(size=80) > 0
    x /= np.sqrt(np.square(x).sum(axis=1).mean())
    ours = SimplexMklClassifier("linear", C=2).fit(x, y).decision_function(x)
    np.testing.assert_allclose(
        ours, SVC(kernel="linear", C=2).fit(x, y).decision_function(x), atol=0.01
    )


@pytest.mark.parametrize("kind", [MklClassifier, SimplexMklClassifier])
def test_the_group_that_matters_gets_the_weight(kind, rng):
    x = rng.normal(size=(200, 6))
    y = np.hypot(x[:, 2], x[:, 3]) > 1.2
    (weights,) = kind("rbf", groups=[[0, 1], [2, 3], slice(4, 6)]).fit(x, y).weights_
    assert weights[1] > 0.8 * weights.sum()


def test_histogram_kernels_refuse_negative_values():
    with pytest.raises(ValueError, match="Negative values"):
        MklClassifier("chi2").fit([[1, -1], [0, 1]], [0, 1])
