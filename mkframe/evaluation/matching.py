"""Which detections are hits, by the rules of the VOC devkit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkframe.data.annotations import Object
from mkframe.data.results.found import Found
from mkframe.ops.arrays import Floats, Ints, Mask
from mkframe.ops.boxes import Detections, intersection_over_area, paired_iou

MATCH_IOU = 0.5
"""The least IoU at which a detection matches an object."""
_PAIRS_AT_ONCE = 100_000


def by_class(images: Iterable[Detections], classes: Sequence[str]) -> dict[str, Found]:
    """Each image's detections, regrouped as each class's detections in all images."""
    listed = list(images)
    return {
        label: Found(
            np.repeat(np.arange(len(listed)), [len(found[label]) for found in listed]),
            np.concatenate([found[label].scores for found in listed], dtype=np.float64),
            np.concatenate([found[label].boxes for found in listed], dtype=np.float64),
        )
        for label in classes
    }


@dataclass(frozen=True)
class Truth:
    """One class's objects in a split, in the order of their images."""

    images: Ints
    boxes: Floats
    difficult: Mask
    crowd: Mask

    def __getitem__(self, rows: Any) -> Truth:
        return Truth(*(column[rows] for column in vars(self).values()))


def truths(images: Iterable[Sequence[Object]], classes: Iterable[str]) -> dict[str, Truth]:
    rows = defaultdict(list)
    for place, objects in enumerate(images):
        for item in objects:
            rows[item.label].append((place, *item.box, item.difficult, item.crowd))
    tables = {label: np.array(rows[label], np.float64).reshape(-1, 7) for label in classes}
    return {
        label: Truth(t[:, 0].astype(np.intp), t[:, 1:5], t[:, 5] > 0, t[:, 6] > 0)
        for label, t in tables.items()
    }


@dataclass(frozen=True)
class Matches:
    """Detections from the best down, but for those on a difficult object, which do not count."""

    found: Found
    hit: Mask
    truth: Truth
    missed: Mask
    """For each object: whether it counts, and has no hit."""
    rows: Ints
    """Where each detection stood before it was matched."""

    @property
    def objects(self) -> int:
        return int(np.count_nonzero(~self.truth.difficult))


def nearest_objects(
    found: Found, truth: Truth, measure: Callable[[Floats, Floats], Floats] = paired_iou
) -> tuple[Ints, Floats]:
    """For each detection: the object in its image that it overlaps most, and by how much."""
    first = np.searchsorted(truth.images, found.images)
    count = np.searchsorted(truth.images, found.images, "right") - first
    nearest, best = np.zeros(len(first), np.intp), np.zeros(len(first))
    rows = np.arange(len(first))
    for place in range(count.max(initial=0)):
        rows = rows[count[rows] > place]
        overlap = measure(found.boxes[rows], truth.boxes[first[rows] + place])
        better = overlap > best[rows]
        best[rows[better]], nearest[rows[better]] = overlap[better], first[rows[better]] + place
    return nearest, best


def close_pairs(found: Found, truth: Truth, least: float = MATCH_IOU) -> tuple[Ints, Ints, Floats]:
    """The detections, objects and IoUs of all the pairs whose IoU is `least` or more.

    At 0.5 a detection holds its object's centre, and under that the centre is within `reach` of it.
    So only the objects in those columns are tried.
    """
    # Complex numbers sort by their real part first: here by image, and then by x.
    centres = truth.images + 0.5j * (truth.boxes[:, 0] + truth.boxes[:, 2])
    by_x = np.argsort(centres)
    left, right = found.boxes[:, 0], found.boxes[:, 2]
    reach = (right - left) * max(0.5 / least - 1, 0) + 1e-6
    first = np.searchsorted(centres[by_x], found.images + 1j * (left - reach))
    counts = np.searchsorted(centres[by_x], found.images + 1j * (right + reach)) - first
    counts = counts.clip(0)
    parts = []
    for part in np.array_split(np.arange(len(first)), 1 + counts.sum() // _PAIRS_AT_ONCE):
        own = counts[part]
        rows = np.repeat(part, own)
        objects = by_x[np.arange(len(rows)) + np.repeat(first[part] + own - own.cumsum(), own)]
        ious = paired_iou(found.boxes[rows], truth.boxes[objects])
        parts.append([column[ious >= least] for column in (rows, objects, ious)])
    rows, objects, ious = map(np.concatenate, zip(*parts, strict=True))
    return rows, objects, ious


def match(found: Found, truth: Truth) -> Matches:
    """A detection can only hit the object that it overlaps most. A second hit on it is false."""
    order = np.argsort(-found.scores, kind="stable")
    found = found[order]
    rows, objects, ious = close_pairs(found, truth)
    best_first = np.lexsort((objects, -ious, rows))
    close, best = np.unique(rows[best_first], return_index=True)
    nearest = objects[best_first[best]]
    hit, counted = np.zeros(len(order), bool), np.ones(len(order), bool)
    hit_objects, first = np.unique(nearest, return_index=True)
    hit[close[first]] = True
    counted[close] = ~truth.difficult[nearest]
    counted &= hit | (
        nearest_objects(found, truth[truth.crowd], intersection_over_area)[1] < MATCH_IOU
    )
    missed = ~truth.difficult
    missed[hit_objects] = False
    return Matches(found[counted], hit[counted], truth, missed, order[counted])


def match_all(
    found: Mapping[str, Found], objects: Iterable[Sequence[Object]]
) -> dict[str, Matches]:
    """Each class's matches, given each image's objects."""
    return {label: match(found[label], truth) for label, truth in truths(objects, found).items()}
