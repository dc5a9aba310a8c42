"""COCO's AP50-95, as pycocotools computes it but with no limit on the detections in an image.

A `difficult` object stands as a crowd.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mkframe.data.annotations import Object
from mkframe.data.results.found import Found
from mkframe.evaluation.matching import Truth, close_pairs, nearest_objects, truths
from mkframe.ops.arrays import Ints, Mask
from mkframe.ops.boxes import intersection_over_area

IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


def ap50_95(found: Mapping[str, Found], objects: Iterable[Sequence[Object]]) -> dict[str, float]:
    """The AP50-95 of each class that has an object, given each image's objects."""
    return {
        label: coco_ap(found[label], truth)
        for label, truth in truths(objects, found).items()
        if not truth.difficult.all()
    }


def coco_ap(found: Found, truth: Truth) -> float:
    found = found[np.lexsort((found.images, -found.scores))]
    in_crowd = nearest_objects(found, truth[truth.difficult], intersection_over_area)[1]
    truth = truth[~truth.difficult]
    rows, objects, ious = close_pairs(found, truth)
    order = np.lexsort((-objects, -ious, rows))
    rows, objects, ious = rows[order], objects[order], ious[order]
    total = 0.0
    for least in IOUS:
        hit = _greedy_hits(rows[ious >= least], objects[ious >= least], len(in_crowd))
        ranks = np.flatnonzero(hit[hit | (in_crowd < least)]) + 1
        hits = np.arange(1, len(ranks) + 1)
        best_beyond = np.maximum.accumulate((hits / ranks)[::-1])[::-1]
        total += np.append(best_beyond, 0)[np.searchsorted(hits / len(truth.boxes), RECALLS)].mean()
    return float(total / len(IOUS))


def _greedy_hits(rows: Ints, objects: Ints, detections: int) -> Mask:
    """Which detections get an object, if the pairs are taken in order while both are free.

    A pair that is the first both of its detection and of its object is sure to be taken, so each
    round takes all such pairs at once.
    """
    hit, taken = np.zeros(detections, bool), np.zeros(objects.max(initial=0) + 1, bool)
    while len(rows):
        firsts = np.unique(objects, return_index=True)[1]
        sure = firsts[np.diff(rows, prepend=-1)[firsts] > 0]
        hit[rows[sure]] = taken[objects[sure]] = True
        free = ~(hit[rows] | taken[objects])
        rows, objects = rows[free], objects[free]
    return hit
