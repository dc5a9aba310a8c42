"""The two MKL learners as scikit-learn classifiers, for any table of numbers."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from mkframe.learning.mkl import learn_kernel_weights
from mkframe.learning.packing import Packed
from mkframe.learning.svm import SvmProblem
from mkframe.ops.arrays import Array, Floats, as_float32
from mkframe.pipeline.contracts.component import explain
from mkframe.pipeline.contracts.kernels import Kernel
from mkframe.pipeline.contracts.registry import Registry

_ROWS_AT_ONCE = 1024
_registry = functools.cache(Registry)


class SimplexMklClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An SVM that learns weights for its kernels, which sum to 1, as in Lampert and Blaschko.

    Each of `kernels` is applied to each of `groups`. Rows are not normalised; each kernel is
    divided by the mean of its diagonal. Several classes are learned one against the rest.

    Parameters
    ----------
    kernels : names, `{"use": name, ...}` maps or `Kernel` objects, as in a recipe.
    groups : lists or slices of columns. By default all columns are one group.
    C : the SVM's cost of an error.
    steps : the most steps in the search for the weights.

    Attributes
    ----------
    weights_ : (machines, groups × kernels), with one machine for two classes.
    """

    def __init__(
        self,
        kernels: Sequence[Any] = ("rbf", "linear"),
        groups: Sequence[Any] | None = None,
        C: float = 10.0,
        steps: int = 40,
    ) -> None:
        self.kernels, self.groups, self.C, self.steps = kernels, groups, C, steps

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("There is only one class in y, and an SVM needs two.")
        penalty = getattr(self, "penalty", None)
        if not (self.C > 0 and self.steps > 0 and (penalty is None or penalty > 0)):
            raise ValueError("C, steps and penalty must be positive.")
        self.bases_ = list(itertools.product(self._groups(), self._kernels()))
        rows = [Packed.of(self._columns(X, *base), rounded=False) for base in self.bases_]
        grams = np.empty((len(rows), len(X), len(X)), np.float32)
        self.scales_, sizes = [], []
        for (_, kernel), own, gram in zip(self.bases_, rows, grams, strict=True):
            self.scales_.append(kernel.gram(own, gram))
            sizes.append(float(gram.diagonal().mean()) or 1.0)
            gram /= sizes[-1]
        machines = [
            learn_kernel_weights(SvmProblem(grams, numbers == number, self.C), penalty, self.steps)
            for number in range(len(self.classes_) == 2, len(self.classes_))
        ]
        coefficients = np.array([machine.coefficients for machine in machines])
        self.support_ = np.flatnonzero(coefficients.any(axis=0))
        self.dual_coef_ = coefficients[:, self.support_]
        self.intercept_ = np.array([machine.bias for machine in machines])
        self.weights_ = np.array([machine.weights for machine in machines])
        self.sizes_, self.vectors_ = np.array(sizes), [own[self.support_].tiled() for own in rows]
        return self

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        scores = np.tile(self.intercept_, (len(X), 1))
        for number in np.flatnonzero(self.weights_.any(axis=0)):
            shares = self.dual_coef_.T * (self.weights_[:, number] / self.sizes_[number])
            queries, kernel = self._columns(X, *self.bases_[number]), self.bases_[number][1]
            for start in range(0, len(X), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                values = kernel.matrix(queries[rows], self.vectors_[number], self.scales_[number])
                scores[rows] += values @ shares
        return as_float32(scores[:, 0] if len(self.classes_) == 2 else scores)

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not all(x.accepts_negative for x in self._kernels())
        return tags

    def _groups(self) -> Sequence[Any]:
        return [slice(None)] if self.groups is None else self.groups

    def _kernels(self) -> list[Kernel]:
        stated = [self.kernels] if isinstance(self.kernels, str | dict | Kernel) else self.kernels
        try:
            return [Kernel.model_validate(kernel, context=_registry()) for kernel in stated]
        except ValidationError as error:
            raise ValueError(f"`kernels` cannot be used:\n{explain(error)}") from error

    def _columns(self, X: Floats, group: Any, kernel: Kernel) -> Floats:
        columns = as_float32(X[:, group]).reshape(len(X), -1)
        if not kernel.accepts_negative:
            check_non_negative(columns, f"the kernel {kernel.name}")
        return columns


class MklClassifier(SimplexMklClassifier):
    """An SVM that learns sparse weights for its kernels, as in Varma and Ray.

    It is a `SimplexMklClassifier` whose weights bear an L1 `penalty`, in place of summing to 1.
    """

    def __init__(
        self,
        kernels: Sequence[Any] = ("rbf", "linear"),
        groups: Sequence[Any] | None = None,
        C: float = 10.0,
        penalty: float = 1.0,
        steps: int = 40,
    ) -> None:
        super().__init__(kernels, groups, C, steps)
        self.penalty = penalty
