"""The earlier steps' boxes that a convolutional head learns from, and how often it draws each."""

from collections.abc import Sequence

import numpy as np

from mkframe.api import Detections, Object, ScoredBoxes, State, View, boxes_of
from mkframe.evaluation import MATCH_IOU
from mkframe.learning import likely_score, may_be_negative, sigmoid
from mkframe.ops import all_boxes, box_iou

_MOST_CANDIDATES = 500


def judged_candidates(view: View, detections: Detections) -> State:
    found = all_boxes(detections)[:_MOST_CANDIDATES]
    matches = box_iou(found.boxes, boxes_of(view.objects)) > MATCH_IOU
    best = np.where(matches.T, found.scores, -np.inf).max(axis=1, initial=-np.inf)
    return {"found": found, "hit": matches.any(axis=1), "best": best, "partial": view.partial}


def weighted_candidates(
    images: Sequence[State], objects_by_image: Sequence[Sequence[Object]]
) -> list[ScoredBoxes]:
    """Each image's candidates, scored by how often to draw each: most often confident mistakes."""
    best = np.concatenate([image["best"] for image in images])
    least, weighted = likely_score(best[np.isfinite(best)], len(best)), []
    for image, objects in zip(images, objects_by_image, strict=True):
        found = image["found"]
        likely = image["partial"] & (found.scores > least)
        usable = may_be_negative(found.boxes, objects, likely=likely)
        weights = sigmoid(found.scores) * np.where(image["hit"], 0.5, 1)
        weighted.append(ScoredBoxes(found.boxes, weights)[usable])
    return weighted
