"""Beyond Lampert and Blaschko: the joint score is blended with the detector's own, and with clues.

The blend is a logistic regression that starts from the detector's score alone. It is used only
where cross-validation shows a higher AP; elsewhere the detector's order stays as it is.
"""

from collections.abc import Mapping

import numpy as np

from mkframe.api import (
    Detections,
    Floats,
    Ints,
    Mask,
    Matches,
    State,
    areas,
    average_precision,
    overlaps,
)
from mkframe_builtins.rescorers.logistic import fit_logistic, log_loss, sigmoid

FIRMNESS = (300.0, 60.0, 12.0)
_RANKS = 24
_MOST_RIVALS = 200


def odds_table(matches: Matches) -> Floats:
    """(2, n) rising scores and their log-odds, taken as linear in the log of a score's rank.

    That suits margins and probabilities alike.
    """
    scores = matches.found.scores[::-1]
    if not len(scores):
        return np.array([[-1e9, 1e9], [-1e9, 1e9]])
    knots = np.unique(scores[-np.geomspace(1, len(scores), _RANKS).round().astype(int)])
    rarity = -np.log(len(scores) + 1 - np.searchsorted(scores, knots))
    # Past both ends the order must still hold.
    reach = 1000 * (np.ptp(knots) or 1.0)
    knots = np.array([knots[0] - reach, *knots, knots[-1] + reach])
    rarity = np.array([rarity[0] - 5000, *rarity, rarity[-1] + 5000])
    line = np.column_stack([np.interp(matches.found.scores, knots, rarity), np.ones(len(scores))])
    slope, bias = fit_logistic(line, matches.hit, np.array([1.0, 0.0]), np.array([1.0, 0.01]))
    return np.stack([knots, max(slope, 0.1) * rarity + bias])


def clues(
    detections: Detections,
    tables: Mapping[str, Floats],
    size: tuple[int, int],
    *,
    other_scores: bool,
    geometry: bool,
) -> dict[str, Floats]:
    """For each class (n, clues), led by the log-odds of the detector's score."""
    parts = [detections[label] for label in tables]
    odds = [np.interp(x.scores, *table) for x, table in zip(parts, tables.values(), strict=True)]
    boxes = np.concatenate([part.boxes for part in parts], dtype=np.float64)
    columns: list[Floats] = [np.concatenate(odds)]
    if other_scores:
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        best = sigmoid(np.array([own.max(initial=-30) for own in odds]))
        columns += [np.full(len(boxes), chance) for chance in np.sqrt(best)]
        columns += _rivals(boxes, sigmoid(columns[0]), owners)
    if geometry:
        near, far = np.split(boxes / np.tile(size, 2), 2, axis=1)
        sides = np.log(np.maximum(far - near, 1e-3))
        shape = [sides.sum(axis=1), sides[:, 0] - sides[:, 1], *(near + far - 1).T]
        columns += [*shape, *np.square(shape)]
    ends = np.cumsum([len(part) for part in parts])[:-1]
    return dict(zip(tables, np.split(np.column_stack(columns), ends), strict=True))


def _rivals(boxes: Floats, chances: Floats, owners: Ints) -> list[Floats]:
    """The best other class in a box's place; and better boxes of its own around it and in it."""
    best = np.argsort(-chances, kind="stable")[:_MOST_RIVALS]
    overlap = overlaps(boxes, boxes[best])
    own, other = np.maximum(areas(boxes), 1e-9)[:, None], np.maximum(areas(boxes[best]), 1e-9)
    shared = overlap * (own + other) / (1 + overlap)
    same = owners[:, None] == owners[best]
    better = same & (chances[best] > chances[:, None])
    return [
        (np.square(closeness) * chances[best]).max(axis=1, initial=0)
        for closeness in (overlap * ~same, shared / own * better, shared / other * better)
    ]


def fit_blend(features: Floats, hit: Mask, folds: Ints) -> State | None:
    """Weights for (n, clues) whose first column is the log-odds; None if they do not help."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 0.02
    mean[0], spread[0] = 0, 1
    rows = np.column_stack([(features - mean) / spread, np.ones(len(hit))])
    guess = np.eye(rows.shape[1])[0]

    def fitted(used: Mask, firmness: float) -> Floats:
        firm = np.full(len(guess), firmness)
        firm[[0, -1]], firm[1] = 1, firmness / 10  # the second column is the joint score
        return fit_logistic(rows[used], hit[used], guess, firm)

    def cross_validated(firmness: float) -> Floats:
        weights = np.array([fitted(folds != x, firmness) for x in range(folds.max() + 1)])
        return (rows * weights[folds]).sum(axis=1)

    tried = {firmness: cross_validated(firmness) for firmness in FIRMNESS}
    firmness = min(tried, key=lambda x: log_loss(tried[x], hit))
    before, after = features[:, 0], tried[firmness]
    if log_loss(after, hit) > log_loss(before, hit) - 1 or _ap(after, hit) <= _ap(before, hit):
        return None
    *weights, bias = fitted(np.ones(len(hit), bool), firmness)
    return {"weights": weights / spread, "bias": bias - (weights / spread) @ mean}


def _ap(scores: Floats, hit: Mask) -> float:
    ranks = np.flatnonzero(hit[np.argsort(-scores, kind="stable")]) + 1
    hits = np.arange(1, len(ranks) + 1)
    return average_precision(hits / max(len(ranks), 1), hits / ranks, "area")
