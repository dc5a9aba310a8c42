import numpy as np
import pytest
import skops.io
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import mkframe
from mkframe.api import SklearnClassifier
from mkframe.testing import check
from mkframe.testing.scenes import SceneSet

PLUGIN = '''
from sklearn.ensemble import ExtraTreesClassifier
from mkframe import api

class Trees(api.SklearnClassifier):
    """A few trees."""
    name = "trees"
    def estimator(self):
        return ExtraTreesClassifier(15)

@api.hookimpl
def mkframe_classifiers():
    return [Trees]
'''


class MeanDifference:
    def fit(self, X, y):
        self.direction = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)

    def decision_function(self, X):
        return X @ self.direction


def stage_of(make):
    class Stage(SklearnClassifier):
        """A test's."""

        name = "stage"

        def estimator(self):
            return make()

    return Stage


@pytest.mark.parametrize(
    "make",
    [
        SVC,
        MeanDifference,
        lambda: HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3),
        KNeighborsClassifier,
        lambda: RandomForestClassifier(5),
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=["svc", "own", "boosting", "neighbours", "forest", "pipeline"],
)
def test_any_estimator_keeps_a_classifiers_contract(make):
    check(stage_of(make), channels=["color-names"])


def test_an_estimator_learns_and_is_saved_and_loaded(tiny, tmp_path):
    (tmp_path / "trees.py").write_text(PLUGIN)
    plugins, settings = [tmp_path / "trees.py"], ["stages=[trees]", "training.subsets=1"]
    run = mkframe.run(tiny, settings=settings, plugins=plugins, out=tmp_path / "run", workers=1)
    assert run.map == run.outcome.stage_scores["stage 1: trees"].map > 0.8
    image = run.outcome.test.records[0].path
    assert mkframe.load(run.folder, plugins).detect(image) == run.outcome.model.detect(image) != []


@pytest.mark.parametrize("function", [print, np.load])
def test_a_saved_estimator_cannot_name_a_function_with_side_effects(function):
    state = {
        "estimator": np.frombuffer(skops.io.dumps(vars(FunctionTransformer(function))), np.uint8)
    }
    with pytest.raises(TypeError, match="Untrusted"):
        stage_of(SVC)().score(SceneSet({}).views[0], np.zeros((1, 4)), state)
