"""Beyond Lampert and Blaschko: the joint score is blended with the detector's own and context.

The blend is a logistic regression. All classes together weigh the general features, and each then
departs from that as far as its own hits justify, so that a class with few hits learns no accident.
Where cross-validation shows no higher AP, the detector's order stays as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.api import Floats, Ints, Mask, State
from mkframe.evaluation import average_precision
from mkframe.learning import sigmoid
from mkframe_builtins.rescorers.context_features import ContextFeatures
from mkframe_builtins.rescorers.logistic import fit_logistic, log_loss

FOLDS = 4
PENALTIES = (300.0, 60.0, 12.0)
"""The L2 penalty on a class's distance from the common weights. Cross-validation picks one."""
_NO_FOLD = -1


def blended(context: ContextFeatures, joint: Floats, blend: State) -> Floats:
    """Log-odds."""
    return _columns(context, joint) @ blend["weights"] + blend["bias"]


def _columns(context: ContextFeatures, joint: Floats) -> Floats:
    return np.column_stack([context.odds, joint, context.general, context.particular])


@dataclass(frozen=True)
class Evidence:
    """One class's out-of-fold candidates. The columns are centred, and the last is the bias."""

    rows: Floats
    centre: Floats
    general: int
    """How many of the first columns mean the same for every class."""
    hit: Mask
    folds: Ints

    @classmethod
    def of(cls, context: ContextFeatures, joint: Floats, hit: Mask, folds: Ints) -> Evidence:
        columns = _columns(context, joint)
        # Centred on the uncertain candidates, a feature leaves the class's share of hits as it is.
        centre = np.average(columns, 0, sigmoid(context.odds) * sigmoid(-context.odds) + 1e-9)
        centre[0] = 0
        rows = np.column_stack([columns - centre, np.ones(len(hit))])
        return cls(rows, centre, 2 + context.general.shape[1], hit, folds)

    def weights(self, common: Floats, penalty: float, without: int) -> Floats:
        guess = np.zeros(self.rows.shape[1])
        guess[: self.general], guess[-1] = common[:-1], common[-1]
        penalties = penalty * np.square(self.rows.std(axis=0) + 0.02)
        penalties[0], penalties[1], penalties[-1] = (
            10,
            penalties[1] / 10,
            1,
        )  # the odds, the joint score, the bias
        used = self.folds != without
        return fit_logistic(self.rows[used], self.hit[used], guess, penalties)

    def cross_validated(self, common: Sequence[Floats], penalty: float) -> Floats:
        weights = np.array([self.weights(common[x], penalty, x) for x in range(FOLDS)])
        return (self.rows * weights[self.folds]).sum(axis=1)

    def is_helped_by(self, scores: Floats) -> bool:
        before, hit = self.rows[:, 0], self.hit
        return log_loss(scores, hit) < log_loss(before, hit) - 1 and _ap(scores, hit) > _ap(
            before, hit
        )


def fit_blends(classes: Sequence[Evidence]) -> list[State | None]:
    """Each class's blend, or None where it does not help."""
    if not classes:
        return []
    common = [_common_weights(classes, fold) for fold in (*range(FOLDS), _NO_FOLD)]
    tried = {x: [own.cross_validated(common, x) for own in classes] for x in PENALTIES}
    hit = np.concatenate([own.hit for own in classes])
    penalty = min(tried, key=lambda x: log_loss(np.concatenate(tried[x]), hit))

    def blend(own: Evidence) -> State:
        weights = own.weights(common[-1], penalty, _NO_FOLD)
        return {"weights": weights[:-1], "bias": weights[-1] - weights[:-1] @ own.centre}

    pairs = zip(classes, tried[penalty], strict=True)
    return [blend(own) if own.is_helped_by(scores) else None for own, scores in pairs]


def _common_weights(classes: Sequence[Evidence], without: int) -> Floats:
    """For the general columns and the bias, starting from the detector's score alone."""
    columns = [*range(classes[0].general), -1]
    rows = np.concatenate([own.rows[:, columns][own.folds != without] for own in classes])
    hit = np.concatenate([own.hit[own.folds != without] for own in classes])
    return fit_logistic(rows, hit, np.eye(len(columns))[0], np.ones(len(columns)))


def _ap(scores: Floats, hit: Mask) -> float:
    ranks = np.flatnonzero(hit[np.argsort(-scores, kind="stable")]) + 1
    hits = np.arange(1, len(ranks) + 1)
    return average_precision(hits / max(len(ranks), 1), hits / ranks, "area")
