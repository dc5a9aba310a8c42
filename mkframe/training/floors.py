"""A floor on one stage's score, under which the next stage skips a box unseen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from mkframe.data.annotations import Object, boxes_of
from mkframe.evaluation.matching import MATCH_IOU
from mkframe.ops.boxes import Detections, box_iou
from mkframe.recipe.schema import Training
from mkframe.training.mining import is_positive

MOST_LOST = 0.02
"""Of the positives that the earlier stage has a box on."""


def learn_floors(
    images: Iterable[tuple[Sequence[Object], Detections]],
    errors_per_object: int,
    training: Training,
) -> dict[str, float]:
    """By class, the score that so many wrong boxes exceed for each object in the training images.

    The stage has seen the objects, so their scores are too good to set the floor. They only hold it
    down where the stage is so weak that it would cut even them.
    """
    errors, counts = defaultdict(list), Counter[str]()
    hits: dict[str, list[float]] = defaultdict(list)
    for objects, detections in images:
        counts.update(item.label for item in objects)
        for label, found in detections.items():
            errors[label].append(training.negatives.errors(found, boxes_of(objects, label)).scores)
        for item in objects:
            if item.label in detections and is_positive(item, training):
                found = detections[item.label]
                on_it = found.scores[box_iou(boxes_of([item]), found.boxes)[0] >= MATCH_IOU]
                hits[item.label] += [on_it.max()] if len(on_it) else []
    floors = {}
    for label, parts in errors.items():
        ranked, allowed = -np.sort(-np.concatenate(parts)), errors_per_object * counts[label]
        if allowed < len(ranked) and hits[label]:
            floors[label] = float(min(ranked[allowed], np.quantile(hits[label], MOST_LOST)))
    return floors
