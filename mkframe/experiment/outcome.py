"""Trains a recipe, detects in its test images, and scores every step."""

import functools
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.arrays import Floats
from mkframe.data.annotations import Split, boxes_of
from mkframe.data.boxes import Detections, overlaps
from mkframe.detection.cascade import (
    NOTHING,
    TrainedClassifier,
    TrainedProposer,
    TrainedRescorer,
    scaled_back,
)
from mkframe.detection.model import Model
from mkframe.evaluation.average_precision import Scores, score
from mkframe.evaluation.matching import Found, by_class
from mkframe.recipe.schema import Recipe
from mkframe.recipe.sources import read_split
from mkframe.training.batch import Batch, Picture, labelled_key, steps_key
from mkframe.training.train import train_cascade
from mkframe.training.workshop import Workshop
from mkframe.work.accounting import new_account
from mkframe.work.statefile import State
from mkframe.work.store import Store
from mkframe.work.workers import Workers

log = logging.getLogger(__name__)

CANDIDATE_COUNTS = (1, 10, 100, 500, 2000, 5000, 10_000)


@dataclass(frozen=True)
class Coverage:
    """For each test object that counts: the best overlap of a box of its class."""

    labels: Sequence[str]
    by_count: Floats
    """(objects, len(CANDIDATE_COUNTS)): among that many of the proposer's first."""
    by_step: Floats
    """(objects, steps): among the boxes that each step passes on."""


@dataclass(frozen=True)
class Outcome:
    recipe: Recipe
    model: Model
    test: Split
    found: dict[str, Found]
    scores: Scores | None
    """None if the test split has no annotations."""
    stage_scores: dict[str, Scores]
    """What the cascade would score if it went from each classifier straight to the rescorers."""
    coverage: Coverage | None
    core_seconds: dict[str, float]
    """By component. Work that the store already held costs nothing."""
    seconds: float


def carry_out(recipe: Recipe, store: Store, workers: Workers) -> Outcome:
    start = time.monotonic()
    with new_account() as account:
        training = read_split(recipe.data.train, need_images=True)
        test = read_split(recipe.data.test, need_images=True, known_classes=training.classes)
        digests = tuple(record.digest for record in training.records)
        if shared := len({record.digest for record in test.records} & set(digests)):
            log.warning("%d of the test images are also training images.", shared)
        shop = train_cascade(recipe, training, store, workers)
        pictures = [Picture(record, recipe.image_size) for record in test.records]
        log.info("Detecting in %d test images", len(pictures))
        found = _detect(shop, pictures)
        scores, stage_scores, coverage = None, {}, None
        if test.is_annotated:
            metric = recipe.metric or test.metric
            scores = score(found, test.records, metric)
            for title, shorter in _cut_short(shop, len(recipe.rescorers)).items():
                whole = shorter.cascade.steps == shop.cascade.steps
                stage_scores[title] = scores if whole else score(_detect(shorter, pictures), test.records, metric)
            coverage = _coverage(shop, pictures)
    model = Model(shop.cascade, digests)
    costs = dict(sorted(account.seconds.items(), key=lambda item: -item[1]))
    seconds = time.monotonic() - start
    return Outcome(recipe, model, test, found, scores, stage_scores, coverage, costs, seconds)


def _detect(shop: Workshop, pictures: Sequence[Picture]) -> dict[str, Found]:
    groups = shop.batches(pictures)
    shop.detect("Detecting", groups)
    images = [
        scaled_back(detections, picture.size, picture.original_size)
        for batch in groups
        for picture, detections in zip(batch.pictures, batch.detections(), strict=True)
    ]
    return by_class(images, shop.cascade.classes)


def _cut_short(shop: Workshop, rescorers: int) -> dict[str, Workshop]:
    """For each classifier, the cascade without the later stages.

    Rescorers that have learned from the last stage's detections do not suit another's.
    """
    steps = shop.cascade.steps
    closing = tuple(
        step
        for step in steps[len(steps) - rescorers :]
        if isinstance(step, TrainedRescorer) and not step.component.learns_from_detections
    )
    return {
        f"stage {index}: {step.component.kernel.name}": shop.with_cascade(steps=steps[: index + 1] + closing)
        for index, step in enumerate(steps)
        if isinstance(step, TrainedClassifier)
    }


def _coverage(shop: Workshop, pictures: Sequence[Picture]) -> Coverage:
    steps = shop.cascade.steps

    def measured(measure: functools.partial[State], key: object) -> list[State]:
        tasks = {
            shop.store.entry(key, labelled_key(batch.pictures), number): functools.partial(measure, batch)
            for number, batch in enumerate(shop.batches(pictures))
        }
        return [entry.read() for entry in shop.workers.fill("Measuring recall", tasks)]

    counts = (*CANDIDATE_COUNTS, steps[0].component.keep if isinstance(steps[0], TrainedProposer) else 0)
    proposed = measured(functools.partial(_cover_by_count, counts), [steps_key(steps[:1]), counts])
    later = measured(functools.partial(_cover_by_step), ["coverage", steps_key(steps)])
    by_count = np.concatenate([part["overlaps"] for part in proposed])
    by_step = np.concatenate([part["overlaps"] for part in later])
    labels = [label for part in proposed for label in part["labels"]]
    return Coverage(labels, by_count[:, :-1], np.column_stack([by_count[:, -1], by_step]))


def _objects(batch: Batch, picture: Picture) -> dict[str, Floats]:
    counted = [item for item in picture.objects if not item.difficult]
    present = {item.label for item in counted}
    return {x: boxes_of(counted, x) for x in batch.cascade.classes if x in present}


def _cover_by_count(counts: Sequence[int], batch: Batch) -> State:
    proposer = batch.cascade.steps[0]
    assert isinstance(proposer, TrainedProposer)
    labels, rows = [], [np.empty((0, len(counts)))]
    for picture in batch.pictures:
        if objects := _objects(batch, picture):
            found = proposer.propose(batch.view(picture, labelled=False), list(objects), max(counts))
            for label, boxes in objects.items():
                every = overlaps(boxes, found[label].boxes)
                rows.append(np.column_stack([every[:, :n].max(axis=1, initial=0) for n in counts]))
                labels += [label] * len(boxes)
    return {"labels": labels, "overlaps": np.concatenate(rows)}


def _cover_by_step(batch: Batch) -> State:
    steps = range(2, len(batch.cascade.steps) + 1)
    after: list[list[Detections]] = [batch.cut_to(count).detections() for count in steps]
    rows = [np.empty((0, len(steps)))]
    for place, picture in enumerate(batch.pictures):
        for label, boxes in _objects(batch, picture).items():
            best = [overlaps(boxes, x[place].get(label, NOTHING).boxes).max(axis=1, initial=0) for x in after]
            rows.append(np.reshape(best, (len(steps), len(boxes))).T)
    return {"overlaps": np.concatenate(rows)}
