"""What the report needs beyond AP: how well boxes cover the objects, and how size sways a score."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from mkframe.data.annotations import boxes_of
from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import areas, box_iou
from mkframe.pipeline.cascade import NOTHING
from mkframe.pipeline.contracts.negatives import NegativeRule
from mkframe.pipeline.contracts.steps import Proposer
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import seeded_rng
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.statefile import State
from mkframe.training.batch import Batch, steps_key
from mkframe.training.images import TrainingImage, labelled_key
from mkframe.training.runner import Fold

CANDIDATE_COUNTS = (1, 10, 100, 500, 2000, 5000, 10_000)
NEGATIVES_PER_IMAGE = 4


@dataclass(frozen=True)
class Diagnosis:
    """Tables by class. Difficult objects are left out."""

    by_count: dict[str, Floats]
    """(objects, len(CANDIDATE_COUNTS)): the best IoU among that many of the first proposals."""
    by_step: dict[str, Floats]
    """(objects, steps): the best IoU among the boxes that each step passes on."""
    regions: dict[str, Floats]
    """Objects and random negative candidates, as rows: 1 or 0, √area, the first stage's score."""

    def proposal_recall(self) -> dict[str, dict[str, float]]:
        """By IoU and class, the share of the objects that the proposer covers."""
        return {
            str(iou): {x: float((t[:, 0] >= iou).mean()) for x, t in self.by_step.items() if len(t)}
            for iou in (0.5, 0.7, 0.8)
        }


def diagnose(folds: Sequence[Fold]) -> Diagnosis:
    """Of each fold's cascade on its held-out images."""
    runner = folds[0].runner
    steps = runner.cascade.steps
    groups = [batch for own, images in folds for batch in own.batches(images)]

    def measured(measure: Callable[[Batch], State], used: int, width: int) -> State:
        key = [source_digest(__name__), measure.__name__]
        tasks = {
            runner.cache.entry(
                key, steps_key(batch.cascade.steps[:used]), labelled_key(batch.images)
            ): functools.partial(measure, batch)
            for batch in groups
        }
        parts = [entry.read() for entry in runner.workers.fill("Measuring recall", tasks)]
        return {
            label: np.concatenate(
                [np.empty((0, width)), *(r for p in parts for r in p.get(label, ()))]
            )
            for label in runner.cascade.classes
        }

    proposed = measured(_cover_by_count, 1, len(CANDIDATE_COUNTS) + 1)
    later = measured(_cover_by_step, len(steps), len(steps) - 1)
    regions = measured(_score_regions, 2, 3) if len(steps) > 1 else {}
    return Diagnosis(
        {label: table[:, :-1] for label, table in proposed.items()},
        {label: np.column_stack([table[:, -1], later[label]]) for label, table in proposed.items()},
        {label: rows for label, rows in regions.items() if len(rows)},
    )


def _objects(batch: Batch, image: TrainingImage) -> dict[str, Floats]:
    counted = [item for item in image.objects if not item.difficult]
    present = {item.label for item in counted}
    return {x: boxes_of(counted, x) for x in batch.cascade.classes if x in present}


def _cover_by_count(batch: Batch) -> State:
    first = batch.cascade.steps[0]
    proposer = cast(Proposer, first.component)
    most = max(*CANDIDATE_COUNTS, proposer.keep or 0)
    tables: State = {}
    for image in batch.images:
        if objects := _objects(batch, image):
            view = batch.view(image, labelled=False)
            with attributed_to(first.title, view.name):
                found = proposer.propose(view, list(objects), most, first.state.shared)
            for label, boxes in objects.items():
                ranked = found.get(label, NOTHING)
                choices = [*(ranked[:count] for count in CANDIDATE_COUNTS), proposer.select(ranked)]
                best = [box_iou(boxes, x.boxes).max(axis=1, initial=0) for x in choices]
                tables.setdefault(label, []).append(np.column_stack(best))
    return tables


def _cover_by_step(batch: Batch) -> State:
    after = [batch.cut_to(count + 1).detections() for count in range(1, len(batch.cascade.steps))]
    tables: State = {}
    for place, image in enumerate(batch.images):
        for label, boxes in _objects(batch, image).items():
            best = [box_iou(boxes, x[place][label].boxes).max(axis=1, initial=0) for x in after]
            tables.setdefault(label, []).append(np.reshape(best, (len(after), len(boxes))).T)
    return tables


def _score_regions(batch: Batch) -> State:
    proposer, stage = batch.cascade.steps[:2]
    tables: State = {}
    for image in batch.images:
        view = batch.view(image, labelled=False)
        for label, boxes in _objects(batch, image).items():
            found = proposer.apply(view, {label: NOTHING})[label]
            allowed = NegativeRule().allowed(found, image.objects, label).boxes
            negatives = seeded_rng(image.key).permutation(allowed)[:NEGATIVES_PER_IMAGE]
            regions = np.concatenate([boxes, negatives])
            if (scores := stage.scores(view, label, regions)) is None:
                return {}
            positive = np.arange(len(regions)) < len(boxes)
            tables.setdefault(label, []).append(
                np.column_stack([positive, np.sqrt(areas(regions)), scores])
            )
    return tables
