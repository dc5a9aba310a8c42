"""What the report needs beyond AP: how well boxes cover the objects, and how size sways a score."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from mkframe.data.annotations import boxes_of
from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import ScoredBoxes, areas, box_iou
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

type Rows = dict[str, list[dict[str, Floats]]]
"""By class: for each image that holds it, its rows of some tables."""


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
    steps = len(runner.cascade.steps)
    groups = [batch for own, images in folds for batch in own.batches(images)]

    def measured(measure: Callable[[Batch], Rows], used: int) -> list[State]:
        key = [source_digest(__name__), measure.__name__]
        tasks = {
            runner.cache.entry(
                key, steps_key(batch.cascade.steps[:used]), labelled_key(batch.images)
            ): functools.partial(measure, batch)
            for batch in groups
        }
        return [entry.read() for entry in runner.workers.fill("Measuring recall", tasks)]

    def joined(parts: Sequence[State], table: str, width: int) -> dict[str, Floats]:
        return {
            label: np.concatenate(
                [np.empty((0, width)), *(x[table] for part in parts for x in part.get(label, ()))]
            )
            for label in runner.cascade.classes
        }

    # Apart, so that a change to a later step does not repeat the proposals.
    early, late = measured(_measure_proposals, 2), measured(_measure_later_steps, steps)
    proposed = joined(early, "cover", len(CANDIDATE_COUNTS) + 1)
    later = joined(late, "cover", steps - 1)
    return Diagnosis(
        {label: table[:, :-1] for label, table in proposed.items()},
        {label: np.column_stack([table[:, -1], later[label]]) for label, table in proposed.items()},
        {label: rows for label, rows in joined(early, "regions", 3).items() if len(rows)},
    )


def _objects(batch: Batch, image: TrainingImage) -> dict[str, Floats]:
    counted = [item for item in image.objects if not item.difficult]
    present = {item.label for item in counted}
    return {x: boxes_of(counted, x) for x in batch.cascade.classes if x in present}


def _measure_proposals(batch: Batch) -> Rows:
    """How they cover the objects, and how the first stage scores objects and negatives."""
    first, *later = batch.cascade.steps
    proposer = cast(Proposer, first.component)
    most = max(*CANDIDATE_COUNTS, proposer.keep or 0)
    rows: Rows = {}
    for image in batch.images:
        if not (objects := _objects(batch, image)):
            continue
        view = batch.view(image, labelled=False)
        with attributed_to(first.title, view.name):
            found = proposer.propose(view, list(objects), most, first.state.shared)
        for label, boxes in objects.items():
            ranked = found.get(label, NOTHING)
            passed = proposer.select(ranked)
            choices = [*(ranked[:count] for count in CANDIDATE_COUNTS), passed]
            own = {"cover": _best_ious(boxes, choices), "regions": np.empty((0, 3))}
            allowed = NegativeRule().allowed(passed, image.objects, label).boxes
            negatives = seeded_rng(image.key).permutation(allowed)[:NEGATIVES_PER_IMAGE]
            regions = np.concatenate([boxes, negatives])
            if later and (scores := later[0].scores(view, label, regions)) is not None:
                positive = np.arange(len(regions)) < len(boxes)
                own["regions"] = np.column_stack([positive, np.sqrt(areas(regions)), scores])
            rows.setdefault(label, []).append(own)
    return rows


def _measure_later_steps(batch: Batch) -> Rows:
    after = [batch.cut_to(count + 1).detections() for count in range(1, len(batch.cascade.steps))]
    rows: Rows = {}
    for place, image in enumerate(batch.images):
        for label, boxes in _objects(batch, image).items():
            cover = _best_ious(boxes, [x[place][label] for x in after])
            rows.setdefault(label, []).append({"cover": cover})
    return rows


def _best_ious(objects: Floats, choices: Sequence[ScoredBoxes]) -> Floats:
    """(objects, choices)"""
    best = [box_iou(objects, x.boxes).max(axis=1, initial=0) for x in choices]
    return np.reshape(best, (len(choices), len(objects))).T
