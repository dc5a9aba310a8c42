"""Trains a recipe, detects in its test images, and scores every step."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from mkframe.data.annotations import Split
from mkframe.data.census import FINDABLE_BOX, Census
from mkframe.data.label_checks import label_warnings
from mkframe.data.repairs import report
from mkframe.data.results.found import Found
from mkframe.errors import MkframeError
from mkframe.evaluation.matching import by_class
from mkframe.evaluation.precision_recall import Scores, score
from mkframe.ops.boxes import rescaled_detections
from mkframe.pipeline.cascade import TrainedClassifier, TrainedRescorer
from mkframe.pipeline.model import Model
from mkframe.recipe.schema import Recipe
from mkframe.recipe.splits import read_split
from mkframe.runtime.accounting import Phase, new_account
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training.batch import TrainingImage
from mkframe.training.diagnosis import Diagnosis, diagnose
from mkframe.training.train import train_cascade, wanted_classes
from mkframe.training.workshop import Workshop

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
    phases: Sequence[Phase]


def run_experiment(recipe: Recipe, store: Cache, workers: Workers) -> Outcome:
    if recipe.data is None or recipe.proposer is None:
        raise MkframeError(
            "The recipe names no data. Give it a data set with --data."
            if recipe.proposer
            else "The recipe has no proposer, so it is one for `mkframe rescore fit`."
        )
    start = time.monotonic()
    with new_account() as account:
        training = read_split(recipe.data.train, need_images=True, rename=recipe.rename)
        test = read_split(
            recipe.data.test, need_images=True, known_classes=training.classes, rename=recipe.rename
        )
        recipe = suited(recipe, training)
        digests = tuple(record.digest for record in training.records)
        if shared := len({record.digest for record in test.records} & set(digests)):
            log.warning("%d of the test images are also training images.", shared)
        shop = train_cascade(recipe, training, store, workers)
        pictures = [TrainingImage(record, recipe.scaling) for record in test.records]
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
    model = Model(shop.cascade, digests, recipe.rename)
    costs = dict(sorted(account.seconds.items(), key=lambda item: -item[1]))
    seconds = time.monotonic() - start
    return Outcome(
        recipe, model, test, found, scores, stage_scores, diagnosis, costs, seconds, account.phases
    )


def suited(recipe: Recipe, training: Split) -> Recipe:
    """The recipe as it suits the training boxes. What is amiss with them goes to the log."""
    census = Census.of(training.records, set(wanted_classes(recipe, training)), recipe.small_box)
    recipe = recipe.suited(census)
    report(training, label_warnings(training))
    log.info(
        "Working at a long side of %d pixels. %.1f%% of the boxes are too small to find there "
        "(under %d pixels).",
        recipe.image_size, 100 * census.share_too_small(recipe.image_size), FINDABLE_BOX,
    )  # fmt: skip
    return recipe


def _detect(shop: Workshop, pictures: Sequence[TrainingImage]) -> dict[str, Found]:
    groups = shop.batches(pictures)
    shop.detect("Detecting", groups)
    images = [
        rescaled_detections(detections, picture.size, picture.original_size)
        for batch in groups
        for picture, detections in zip(batch.pictures, batch.detections(), strict=True)
    ]
    return by_class(images, shop.cascade.classes)


def _cut_short(shop: Workshop, rescorers: int) -> dict[str, Workshop]:
    """For each classifier, or for a proposer that no stage follows, the cascade that ends there.

    The rescorers stay, but for those that have learned: they do not suit another's detections.
    """
    steps = shop.cascade.steps
    stages = len(steps) - rescorers
    closing = tuple(
        step
        for step in steps[stages:]
        if isinstance(step, TrainedRescorer) and not step.state.shared
    )
    if rescorers and stages == 1:
        return {steps[0].title: shop.with_cascade(steps=steps[:1] + closing)}
    return {
        f"stage {index}: {step.component.kernel.name}": shop.with_cascade(
            steps=steps[: index + 1] + closing
        )
        for index, step in enumerate(steps)
        if isinstance(step, TrainedClassifier) and (closing or not rescorers)
    }
