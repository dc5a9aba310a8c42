"""What the blend knows of a candidate, besides its joint score."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mkframe.api import Detections, Floats, Ints, areas
from mkframe.evaluation import Matches
from mkframe.learning import sigmoid
from mkframe.ops import box_iou
from mkframe_builtins.rescorers.logistic import fit_logistic

_RANKS = 24
_MOST_RIVALS = 200


class ContextFeatures(NamedTuple):
    """One class's candidates, as rows."""

    odds: Floats
    """The log-odds of the detector's score."""
    general: Floats
    """Columns that mean the same for every class, such as a better box around the candidate."""
    particular: Floats
    """Columns whose meaning depends on the class, such as the best score of a boat."""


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


def context_features(
    detections: Detections,
    tables: Mapping[str, Floats],
    size: tuple[int, int],
    presence: Floats | None,
    *,
    other_scores: bool,
    geometry: bool,
) -> dict[str, ContextFeatures]:
    """`presence` holds each class's chance of being in the image."""
    parts = [detections[label] for label in tables]
    by_class = [np.interp(x.scores, *t) for x, t in zip(parts, tables.values(), strict=True)]
    boxes = np.concatenate([part.boxes for part in parts], dtype=np.float64)
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    odds = np.concatenate(by_class)
    general: list[Floats] = [np.empty((len(boxes), 0))]
    particular: list[Floats] = [np.empty((len(boxes), 0))]
    if other_scores:
        best = np.sqrt(sigmoid(np.array([own.max(initial=-30) for own in by_class])))
        general += [best[owners], *_rivals(boxes, sigmoid(odds), owners)]
        particular.append(np.tile(best, (len(boxes), 1)))
    if presence is not None:
        others = np.where(np.eye(len(parts)), 0, presence).max(axis=1)
        general += [x[owners] for x in (presence, np.log(np.maximum(presence, 0) + 0.1), others)]
        particular.append(np.tile(presence, (len(boxes), 1)))
    if geometry:
        near, far = np.split(boxes / np.tile(size, 2), 2, axis=1)
        sides = np.log(np.maximum(far - near, 1e-3))
        area, shape = sides.sum(axis=1), [sides[:, 0] - sides[:, 1], *(near + far - 1).T]
        # The whole image says most about a box that fills it.
        general += [area] if presence is None else [area, area * presence[owners]]
        particular += [*shape, *np.square([area, *shape])]
    columns = ContextFeatures(odds, np.column_stack(general), np.column_stack(particular))
    return {
        x: ContextFeatures(*(rows[owners == n] for rows in columns)) for n, x in enumerate(tables)
    }


def _rivals(boxes: Floats, chances: Floats, owners: Ints) -> list[Floats]:
    """The best other class in a box's place; and better boxes of its own around it and in it."""
    best = np.argsort(-chances, kind="stable")[:_MOST_RIVALS]
    iou = box_iou(boxes, boxes[best])
    own, other = np.maximum(areas(boxes), 1e-9)[:, None], np.maximum(areas(boxes[best]), 1e-9)
    shared = iou * (own + other) / (1 + iou)
    same = owners[:, None] == owners[best]
    better = same & (chances[best] > chances[:, None])
    return [
        (np.square(closeness) * chances[best]).max(axis=1, initial=0)
        for closeness in (iou * ~same, shared / own * better, shared / other * better)
    ]
