"""A rejection threshold on one stage's score, under which the next stage skips a box unseen."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from mkframe.data.annotations import Object, boxes_of
from mkframe.evaluation.matching import MATCH_IOU
from mkframe.ops.boxes import Detections, ScoredBoxes, box_iou
from mkframe.pipeline.contracts.training import Training
from mkframe.training.images import TrainingImage
from mkframe.training.training_set import CachedTrainingSet
from mkframe.training.working_set import is_positive

MOST_LOST = 0.02
"""Of the positives that the earlier stage has a box on."""


def admitted(candidates: ScoredBoxes, threshold: float | None) -> ScoredBoxes:
    return candidates if threshold is None else candidates[candidates.scores >= threshold]


def rejection_thresholds(
    training: CachedTrainingSet,
    subsets: Sequence[Sequence[TrainingImage]],
    errors_per_object: int | None,
) -> dict[str, float]:
    """On the last trained step's scores. Mining goes by `subsets`, and will reuse their boxes."""
    runner = training.runner
    if errors_per_object is None or not runner.cascade.steps[-1].component.gives_margins:
        return {}
    objects = (image.objects for image in itertools.chain(*subsets))
    found = itertools.chain(*(runner.detect("Collecting candidates", x) for x in subsets))
    return choose_thresholds(zip(objects, found, strict=True), errors_per_object, training.options)


def choose_thresholds(
    images: Iterable[tuple[Sequence[Object], Detections]],
    errors_per_object: int,
    options: Training,
) -> dict[str, float]:
    """By class, the score that so many false positives exceed for each object in the images.

    The stage has seen the objects, so their scores are too optimistic to set the threshold. They
    only lower it where the stage is so weak that it would reject even them.
    """
    errors, counts = defaultdict(list), Counter[str]()
    hits: dict[str, list[float]] = defaultdict(list)
    for objects, detections in images:
        counts.update(item.label for item in objects)
        for label, found in detections.items():
            errors[label].append(options.negatives.allowed(found, objects, label).scores)
        for item in objects:
            if item.label in detections and is_positive(item, options):
                found = detections[item.label]
                on_it = found.scores[box_iou(boxes_of([item]), found.boxes)[0] >= MATCH_IOU]
                hits[item.label] += [on_it.max()] if len(on_it) else []
    thresholds = {}
    for label, parts in errors.items():
        ranked, allowed = -np.sort(-np.concatenate(parts)), errors_per_object * counts[label]
        if allowed < len(ranked) and hits[label]:
            thresholds[label] = float(min(ranked[allowed], np.quantile(hits[label], MOST_LOST)))
    return thresholds
