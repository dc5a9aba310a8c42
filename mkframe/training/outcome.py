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
from mkframe.pipeline.model import Model
from mkframe.recipe.schema import Recipe
from mkframe.recipe.splits import read_splits
from mkframe.runtime.accounting import Phase, new_account
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training.diagnosis import Diagnosis, diagnose
from mkframe.training.images import TrainingImage
from mkframe.training.mirroring import may_mirror
from mkframe.training.runner import Runner
from mkframe.training.train import train_cascade, wanted_classes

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
    """What the cascade would score if it ended after each stage."""
    diagnosis: Diagnosis | None
    core_seconds: dict[str, float]
    """By component. Work that the cache already held costs nothing."""
    seconds: float
    phases: Sequence[Phase]


def run_experiment(recipe: Recipe, cache: Cache, workers: Workers) -> Outcome:
    if recipe.data is None or recipe.proposer is None:
        raise MkframeError(
            "The recipe names no data. Give it a data set with --data."
            if recipe.proposer
            else "The recipe has no proposer, so it is one for `mkframe rescore fit`."
        )
    start = time.monotonic()
    with new_account() as account:
        training, test = read_splits(recipe.data.train, recipe.data.test, rename=recipe.rename)
        if recipe.suit_data and "flip" not in recipe.training.model_fields_set:
            flip = may_mirror(training.records, wanted_classes(recipe, training), cache, workers)
            recipe = recipe.model_copy(update={"training": recipe.training.filled({"flip": flip})})
        recipe = suited(recipe, training)
        digests = tuple(record.digest for record in training.records)
        runner = train_cascade(recipe, training, cache, workers).runner
        images = [TrainingImage(record, recipe.scaling) for record in test.records]
        log.info("Detecting in %d test images", len(images))
        found = _detect(runner, images)
        scores, stage_scores, diagnosis = None, {}, None
        if test.is_annotated:
            metric = recipe.metric or test.metric
            scores = score(found, test.records, metric)
            for title, shorter in _cut_short(runner, len(recipe.stages)).items():
                whole = shorter.cascade.steps == runner.cascade.steps
                stage_scores[title] = (
                    scores if whole else score(_detect(shorter, images), test.records, metric)
                )
            diagnosis = diagnose(runner, images)
    model = Model(runner.cascade, digests, recipe.rename)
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


def _detect(runner: Runner, images: Sequence[TrainingImage]) -> dict[str, Found]:
    found = [
        rescaled_detections(detections, image.size, image.original_size)
        for image, detections in zip(images, runner.detect("Detecting", images), strict=True)
    ]
    return by_class(found, runner.cascade.classes)


def _cut_short(runner: Runner, stages: int) -> dict[str, Runner]:
    """For each stage, or for a proposer that no stage follows, the cascade that ends there.

    Its closing steps, such as NMS, stay, but for those that are fitted to the last stage's scores.
    """
    steps = runner.cascade.steps
    closing = tuple(
        step
        for step in steps[stages + 1 :]
        if step.component.suits_any_stage or not step.state.shared
    )
    ends = {f"stage {n}: {steps[n].component.stage_title}": n for n in range(1, stages + 1)}
    return {
        title: runner.with_cascade(steps=steps[: end + 1] + closing)
        for title, end in (ends or {steps[0].title: 0}).items()
    }
