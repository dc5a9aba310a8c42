"""Self-training: a first model's confident detections in partly labelled images become examples."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mkframe.data.annotations import Object
from mkframe.evaluation.matching import MATCH_IOU, by_class, match_all
from mkframe.learning.hard_negatives import may_be_negative
from mkframe.ops.boxes import Detections, map_boxes, rescaled
from mkframe.training.images import TrainingImage
from mkframe.training.runner import Runner

MARGIN = 1.75
"""How far, in log-odds, a pseudo-label may score below the typical labelled object."""


def pseudo_labelled(runner: Runner, images: Sequence[TrainingImage]) -> list[TrainingImage]:
    found = [
        map_boxes(lambda x: x.suppressed(MATCH_IOU), own)
        for own in runner.detect("Finding unlabelled objects", images)
    ]
    matches = match_all(by_class(found, runner.cascade.classes), [x.objects for x in images])
    hits = np.concatenate([own.found.scores[own.hit] for own in matches.values()])
    # A kernel machine's margins are on a smaller scale, on which 0 divides.
    least = 0 if runner.cascade.steps[-1].component.gives_margins else -np.inf
    least = max(least, float(np.median(hits)) - MARGIN) if len(hits) else np.inf
    return [
        dataclasses.replace(x, pseudo_labels=_unlabelled(x, own, least)) if x.record.partial else x
        for x, own in zip(images, found, strict=True)
    ]


def _unlabelled(image: TrainingImage, detections: Detections, least: float) -> tuple[Object, ...]:
    """In the original image's pixels. Where several classes claim a place, the best one has it."""
    ranked = sorted(
        (-score, label, box)
        for label, found in detections.items()
        for box, score in zip(found.boxes.tolist(), found.scores.tolist(), strict=True)
        if score > least
    )
    taken, added = list(image.objects), []
    for _, label, box in ranked:
        boxes = np.array([box])
        if may_be_negative(boxes, taken)[0] and not may_be_negative(boxes, taken, likely=True)[0]:
            taken.append(Object(label, tuple(box)))
            original = rescaled(boxes, image.size, image.original_size)[0]
            added.append(Object(label, tuple(original.tolist())))
    return tuple(added)
