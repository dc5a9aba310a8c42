"""Any scikit-learn classifier as a stage. Its fitted estimators are saved by skops, not pickle."""

import functools
import pkgutil
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import in_parts
from mkframe.ops.hellinger import hellinger_map
from mkframe.ops.pooling import Norm
from mkframe.ops.view import View
from mkframe.runtime.statefile import State
from mkframe.training.classifier import PerClassClassifier
from mkframe.training.working_set import Fit, Regions

_TRUSTED_FUNCTIONS = ("sklearn.feature_selection.", "sklearn.metrics.")
_LEAST_PROBABILITY = 1e-4


class SklearnClassifier(PerClassClassifier):
    """Write `estimator`, and get a stage with pooling, hard-negative mining and saving."""

    @abstractmethod
    def estimator(self) -> Any:
        """A new estimator with `fit(X, y)`, and `decision_function(X)` or `predict_proba(X)`.

        A row of X is a box's histograms, and y is 1 for an object of the class, or else 0.
        """

    def pooling_norm(self) -> Norm:
        return "l1"

    def fit(self, regions: Regions, previous: State | None) -> Fit:
        import skops.io

        estimator, features = self.estimator(), _features([x.values() for x in regions.blocks])
        for name, value in getattr(estimator, "get_params", dict)().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: regions.seed % 2**32})
        estimator.fit(features, regions.positive.astype(int))
        # Only its attributes: its class may be one of a plugin file, which cannot be imported.
        saved = skops.io.dumps(estimator.__getstate__())
        # The logistic loss: the easiest negatives leave first, once the working set is full.
        support = np.logaddexp(0, _scores(estimator, features))
        return Fit({"estimator": np.frombuffer(saved, np.uint8)}, support)

    def score(self, view: View, boxes: Floats, state: State) -> Floats:
        estimator = _loaded(self, state["estimator"].tobytes())
        parts = (
            view.pool(part, self.blocks, self.pooling_norm()) for part in in_parts(boxes, 1024)
        )
        return np.concatenate([_scores(estimator, _features(part)) for part in parts])

    def trusts(self, name: str) -> bool:
        """Whether a saved estimator may hold the class or function of this dotted name."""
        own = type(self.estimator()).__module__.partition(".")[0]
        if name.partition(".")[0] not in ("sklearn", "numpy", "scipy", own):
            return False
        return name.startswith(_TRUSTED_FUNCTIONS) or isinstance(pkgutil.resolve_name(name), type)


def _features(histograms: Sequence[Floats]) -> Floats:
    """Rows of unit length, which suit the estimators' default regularisation."""
    features = hellinger_map(histograms)
    return features / np.float32(features.shape[1] ** 0.5)


def _scores(estimator: Any, features: Floats) -> Floats:
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(features))
    logs = np.log(np.maximum(estimator.predict_proba(features), _LEAST_PROBABILITY))
    return np.asarray(logs[:, 1] - logs[:, 0])


@functools.lru_cache(maxsize=128)
def _loaded(stage: SklearnClassifier, saved: bytes) -> Any:
    import skops.io

    trusted = list(filter(stage.trusts, skops.io.get_untrusted_types(data=saved)))
    estimator = stage.estimator()
    restore = getattr(estimator, "__setstate__", vars(estimator).update)
    restore(skops.io.loads(saved, trusted=trusted))
    return estimator
