"""What the report needs beyond AP: how well boxes cover the objects, and how size sways a score."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.data.annotations import boxes_of
from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import ScoredBoxes, areas, box_iou
from mkframe.pipeline.cascade import TrainedClassifier, TrainedProposer, TrainedStep
from mkframe.pipeline.contracts.negatives import NegativeRule
from mkframe.runtime.cache import seeded_rng
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.statefile import State
from mkframe.training.batch import Batch, TrainingImage, labelled_key, steps_key
from mkframe.training.workshop import Workshop

CANDIDATE_COUNTS = (1, 10, 100, 500, 2000, 5000, 10_000)
NEGATIVES_PER_IMAGE = 4


@dataclass(frozen=True)
class Diagnosis:
    """Tables by class. Difficult objects are left out."""

    by_count: dict[str, Floats]
    """(objects, len(CANDIDATE_COUNTS)): the best overlap among that many of the first proposals."""
    by_step: dict[str, Floats]
    """(objects, steps): the best overlap among the boxes that each step passes on."""
    regions: dict[str, Floats]
    """Objects and random negative candidates, as rows: 1 or 0, √area, the first stage's score."""

    def proposal_recall(self) -> dict[str, dict[str, float]]:
        """By least overlap and class, the share of the objects that the proposer covers."""
        return {
            str(overlap): {
                x: float((t[:, 0] >= overlap).mean()) for x, t in self.by_step.items() if len(t)
            }
            for overlap in (0.5, 0.7, 0.8)
        }


def diagnose(shop: Workshop, pictures: Sequence[TrainingImage]) -> Diagnosis:
    steps = shop.cascade.steps

    def measured(
        measure: Callable[[Batch], State], used: Sequence[TrainedStep], width: int
    ) -> State:
        groups = shop.batches(pictures)
        key = [source_digest(__name__), measure.__name__, steps_key(used)]
        tasks = {
            shop.store.entry(key, labelled_key(batch.pictures)): functools.partial(measure, batch)
            for batch in groups
        }
        parts = [entry.read() for entry in shop.workers.fill("Measuring recall", tasks)]
        return {
            label: np.concatenate(
                [np.empty((0, width)), *(r for p in parts for r in p.get(label, ()))]
            )
            for label in shop.cascade.classes
        }

    proposed = measured(_cover_by_count, steps[:1], len(CANDIDATE_COUNTS) + 1)
    later = measured(_cover_by_step, steps, len(steps) - 1)
    scored = len(steps) > 1 and isinstance(steps[1], TrainedClassifier)
    return Diagnosis(
        {label: table[:, :-1] for label, table in proposed.items()},
        {label: np.column_stack([table[:, -1], later[label]]) for label, table in proposed.items()},
        measured(_score_regions, steps[:2], 3) if scored else {},
    )


def _objects(batch: Batch, picture: TrainingImage) -> dict[str, Floats]:
    counted = [item for item in picture.objects if not item.difficult]
    present = {item.label for item in counted}
    return {x: boxes_of(counted, x) for x in batch.cascade.classes if x in present}


def _proposer(batch: Batch) -> TrainedProposer:
    proposer = batch.cascade.steps[0]
    assert isinstance(proposer, TrainedProposer)
    return proposer


def _cover_by_count(batch: Batch) -> State:
    proposer = _proposer(batch)
    tables: State = {}
    counts = (*CANDIDATE_COUNTS, proposer.component.keep)
    for picture in batch.pictures:
        if objects := _objects(batch, picture):
            found = proposer.propose(
                batch.view(picture, labelled=False), list(objects), max(counts)
            )
            for label, boxes in objects.items():
                every = box_iou(boxes, found[label].boxes)
                best = [every[:, :count].max(axis=1, initial=0) for count in counts]
                tables.setdefault(label, []).append(np.column_stack(best))
    return tables


def _cover_by_step(batch: Batch) -> State:
    after = [batch.cut_to(count + 1).detections() for count in range(1, len(batch.cascade.steps))]
    tables: State = {}
    for place, picture in enumerate(batch.pictures):
        for label, boxes in _objects(batch, picture).items():
            best = [box_iou(boxes, x[place][label].boxes).max(axis=1, initial=0) for x in after]
            tables.setdefault(label, []).append(np.reshape(best, (len(after), len(boxes))).T)
    return tables


def _score_regions(batch: Batch) -> State:
    proposer, stage = _proposer(batch), batch.cascade.steps[1]
    assert isinstance(stage, TrainedClassifier)
    tables: State = {}
    for picture in batch.pictures:
        view = batch.view(picture, labelled=False)
        for label, boxes in _objects(batch, picture).items():
            found = proposer.propose(view, [label], proposer.component.keep)[label]
            errors = NegativeRule().errors(found, boxes_of(picture.objects, label))
            negatives = seeded_rng(picture.key).permutation(errors.boxes)
            regions = np.concatenate([boxes, negatives[:NEGATIVES_PER_IMAGE]])
            scores = stage.score(view, label, ScoredBoxes(regions, np.zeros(len(regions)))).scores
            positive = np.arange(len(regions)) < len(boxes)
            tables.setdefault(label, []).append(
                np.column_stack([positive, np.sqrt(areas(regions)), scores])
            )
    return tables
