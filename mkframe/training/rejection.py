"""A rejection threshold on one stage's score, under which the next stage skips a box unseen."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mkframe.data.annotations import Object, boxes_of
from mkframe.evaluation.matching import MATCH_IOU
from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import Detections, ScoredBoxes, box_iou
from mkframe.pipeline.contracts.training import Training
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage
from mkframe.training.training_set import CachedTrainingSet
from mkframe.training.working_set import is_positive

MOST_LOST = 0.02
"""Of the positives that the earlier stage has a box on."""


class Tally(NamedTuple):
    """A stage's scores in some images, by class."""

    objects: Counter[str]
    errors: Mapping[str, Floats]
    hits: defaultdict[str, list[float]]
    """The best score on each positive that has a box on it."""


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
    groups = [batch for subset in subsets for batch in runner.batches(subset)]
    tasks = [functools.partial(_tally_batch, batch, training.options) for batch in groups]
    tallies = list(runner.workers.stream("Collecting candidates", tasks))
    return choose_thresholds(tallies, errors_per_object)


def tally(images: Iterable[tuple[Sequence[Object], Detections]], options: Training) -> Tally:
    errors, counts = defaultdict(list), Counter[str]()
    hits = defaultdict[str, list[float]](list)
    for objects, detections in images:
        counts.update(item.label for item in objects)
        for label, found in detections.items():
            errors[label].append(options.negatives.allowed(found, objects, label).scores)
        for item in objects:
            if item.label in detections and is_positive(item, options):
                found = detections[item.label]
                on_it = found.scores[box_iou(boxes_of([item]), found.boxes)[0] >= MATCH_IOU]
                hits[item.label] += [on_it.max()] if len(on_it) else []
    return Tally(counts, {label: np.concatenate(parts) for label, parts in errors.items()}, hits)


def choose_thresholds(tallies: Sequence[Tally], errors_per_object: int) -> dict[str, float]:
    """By class, the score that so many false positives exceed for each object in the images.

    The stage has seen the objects, so their scores are too optimistic to set the threshold. They
    only lower it where the stage is so weak that it would reject even them.
    """
    thresholds = {}
    for label in tallies[0].errors:
        ranked = -np.sort(-np.concatenate([own.errors[label] for own in tallies]))
        allowed = errors_per_object * sum(own.objects[label] for own in tallies)
        hits = [score for own in tallies for score in own.hits[label]]
        if allowed < len(ranked) and hits:
            thresholds[label] = float(min(ranked[allowed], np.quantile(hits, MOST_LOST)))
    return thresholds


def _tally_batch(batch: Batch, options: Training) -> Tally:
    return tally(zip((x.objects for x in batch.images), batch.detections(), strict=True), options)
