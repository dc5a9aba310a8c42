"""Trains a recipe, detects in its test images, and scores every step."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from mkframe.data.annotations import Split
from mkframe.detection.cascade import (
    TrainedClassifier,
    TrainedRescorer,
    scaled_back,
)
from mkframe.detection.model import Model
from mkframe.evaluation.average_precision import Scores, score
from mkframe.evaluation.matching import Found, by_class
from mkframe.experiment.diagnosis import Diagnosis, diagnose
from mkframe.recipe.schema import Recipe
from mkframe.recipe.sources import read_split
from mkframe.training.batch import Picture
from mkframe.training.train import train_cascade
from mkframe.training.workshop import Workshop
from mkframe.work.accounting import new_account
from mkframe.work.store import Store
from mkframe.work.workers import Workers

log = logging.getLogger(__name__)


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
    diagnosis: Diagnosis | None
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
        scores, stage_scores, diagnosis = None, {}, None
        if test.is_annotated:
            metric = recipe.metric or test.metric
            scores = score(found, test.records, metric)
            for title, shorter in _cut_short(shop, len(recipe.rescorers)).items():
                whole = shorter.cascade.steps == shop.cascade.steps
                stage_scores[title] = (
                    scores if whole else score(_detect(shorter, pictures), test.records, metric)
                )
            diagnosis = diagnose(shop, pictures)
    model = Model(shop.cascade, digests)
    costs = dict(sorted(account.seconds.items(), key=lambda item: -item[1]))
    seconds = time.monotonic() - start
    return Outcome(recipe, model, test, found, scores, stage_scores, diagnosis, costs, seconds)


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
        f"stage {index}: {step.component.kernel.name}": shop.with_cascade(
            steps=steps[: index + 1] + closing
        )
        for index, step in enumerate(steps)
        if isinstance(step, TrainedClassifier)
    }
