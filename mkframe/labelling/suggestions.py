"""A model's detections as boxes for a person to accept."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit, logit

from mkframe.data.annotations import Object, boxes_of
from mkframe.ops.boxes import box_iou
from mkframe.pipeline.model import Detection

SURE = 0.5
"""The least confidence of a suggestion that shows by default."""
CAUTION = 0.5
"""How far that lies above the class's threshold, in log-odds. A threshold for the best F1 passes
boxes that are wrong more often than right, and a wrong suggestion costs what a right one saves."""
LEAST_CONFIDENCE = 0.05
SAME_OBJECT = 0.5
"""The IoU from which a detection shows an object of its class that has a box already."""
SAME_BOX = 0.7
"""The same for any other box, since two objects may overlap much."""


def with_confidence(
    detections: Sequence[Detection], thresholds: Mapping[str, float]
) -> list[Detection]:
    """Scores on one scale for all classes: a probability that is `SURE` just over the threshold."""
    scores = np.array([x.score for x in detections])
    least = np.array([thresholds.get(x.label, 0.0) for x in detections])
    if ((scores >= 0) & (scores <= 1) & (least > 0) & (least < 1)).all():
        scores, least = logit(scores), logit(least)
    pairs = zip(detections, expit(scores - least - CAUTION).tolist(), strict=True)
    return [x._replace(score=own) for x, own in pairs if own >= LEAST_CONFIDENCE]


def as_object(detection: Detection) -> Object:
    x1, y1, x2, y2 = (round(value, 2) for value in detection.box)
    return Object(detection.label, (x1, y1, x2, y2))


def new_among(detections: Sequence[Detection], objects: Sequence[Object]) -> list[Detection]:
    """Those that show neither one of the objects nor the object of a better detection."""
    ranked = sorted(detections, key=lambda x: -x.score)
    every = [*objects, *map(as_object, ranked)]
    boxes, labels = boxes_of(every), np.array([item.label for item in every])
    given = np.arange(len(every)) < len(objects)
    kept = given.copy()
    for place in range(len(objects), len(every)):
        most = np.where(given & (labels == labels[place]), SAME_OBJECT, SAME_BOX)
        kept[place] = not (kept & (box_iou(boxes[place, None], boxes)[0] >= most)).any()
    return [x for x, keep in zip(ranked, kept[len(objects) :], strict=True) if keep]
