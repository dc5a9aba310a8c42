"""Trains a recipe, detects in its test images, and scores every step."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from mkframe.data.annotations import Split
from mkframe.data.census import Census
from mkframe.data.label_checks import label_warnings
from mkframe.data.repairs import report
from mkframe.data.results.found import Found
from mkframe.errors import MkframeError
from mkframe.evaluation.precision_recall import Scores, score
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.model import Model
from mkframe.pipeline.resolution import Resolution
from mkframe.recipe.schema import Recipe
from mkframe.recipe.splits import read_splits
from mkframe.runtime.accounting import Phase, new_account
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training.channel_selection import with_useful_channels
from mkframe.training.diagnosis import Diagnosis, diagnose
from mkframe.training.held_out import HeldOut
from mkframe.training.images import TrainingImage
from mkframe.training.mirroring import may_mirror
from mkframe.training.partial_labels import all_partial, warn_if_partial
from mkframe.training.runner import Fold
from mkframe.training.steps import Trained
from mkframe.training.tiles import TiledSplit, with_tiles
from mkframe.training.train import train_cascade, wanted_classes

log = logging.getLogger(__name__)

SCORED_FOLDS = 5
"""Where figures are out of fold, each fold's model should be nearly as good as the whole."""
OUT_OF_FOLD = "out-of-fold"
"""The name of the test split, where that is the training images."""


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
        out_of_fold = recipe.data.test is None
        if recipe.partial:
            training = all_partial(training)
        if out_of_fold:
            test = training
            options = recipe.training.filled({"folds": SCORED_FOLDS})
            recipe = recipe.model_copy(update={"training": options})
        recipe, trained, tiled = _trained(recipe, training, cache, workers, out_of_fold)
        if out_of_fold and len(trained.folds) == 1:
            log.warning("One image cannot be both learned from and scored, so there is no AP.")
            unscored = [dataclasses.replace(x, objects=None) for x in test.records]
            test = dataclasses.replace(test, records=tuple(unscored))
        runner = trained.runner
        if out_of_fold and test.is_annotated:
            test = dataclasses.replace(test, name=OUT_OF_FOLD)
            held_out = HeldOut(runner, test, trained.folds, tiled)
        else:
            held_out = HeldOut.of_test(runner, test)
        log.info("Detecting in %d images of '%s'", len(test.records), test.name)
        found = held_out.found(range(len(recipe.steps)))
        scores, stage_scores, diagnosis = None, {}, None
        if test.is_annotated:
            metric = recipe.metric or test.metric
            scores = score(found, test.records, metric)
            for title, numbers in _cut_short(runner.cascade, len(recipe.stages)).items():
                whole = len(numbers) == len(recipe.steps)
                stage_scores[title] = (
                    scores if whole else score(held_out.found(numbers), test.records, metric)
                )
            diagnosis = diagnose(_diagnosed(held_out, recipe))
    model = Model(runner.cascade, tuple(x.digest for x in training.records), recipe.rename)
    costs = dict(sorted(account.seconds.items(), key=lambda item: -item[1]))
    seconds = time.monotonic() - start
    return Outcome(
        recipe, model, test, found, scores, stage_scores, diagnosis, costs, seconds, account.phases
    )


def prepared(recipe: Recipe, training: Split, cache: Cache, workers: Workers) -> Recipe:
    """The recipe with all that it leaves to the data decided: mirroring, sizes and limits."""
    if recipe.suit_data and "flip" not in recipe.training.model_fields_set:
        flip = may_mirror(training.records, wanted_classes(recipe, training), cache, workers)
        recipe = recipe.model_copy(update={"training": recipe.training.filled({"flip": flip})})
    return with_useful_channels(suited(recipe, training), training, cache, workers)


def suited(recipe: Recipe, training: Split) -> Recipe:
    """The recipe as it suits the training boxes."""
    classes = set(wanted_classes(recipe, training))
    return recipe.suited(Census.of(training.records, classes, recipe.small_box))


def _trained(
    recipe: Recipe, training: Split, cache: Cache, workers: Workers, out_of_fold: bool
) -> tuple[Recipe, Trained, TiledSplit | None]:
    """On whole images, or on their tiles."""
    classes = wanted_classes(recipe, training)
    recipe = with_tiles(recipe, training.records, classes)
    report(training, label_warnings(training))
    tiled = None
    if recipe.tile_zoom:
        resolution = Resolution.of(training.records, classes, recipe.tile_zoom)
        tiled = TiledSplit.of(training, recipe, resolution, cache, workers)
        training = tiled.tiles
        log.info(
            "Working on %d tiles of up to %d pixels, cut from the images at %g times their size.",
            len(training.records), recipe.image_size, recipe.tile_zoom,
        )  # fmt: skip
    recipe = prepared(recipe, training, cache, workers)
    if not tiled:
        log.info("Working at a long side of %d pixels.", recipe.image_size)
    trained = train_cascade(recipe, training, cache, workers, cross_fit_all=out_of_fold)
    warn_if_partial(trained)
    if tiled:
        trained = dataclasses.replace(
            trained, runner=trained.runner.with_cascade(resolution=resolution)
        )
    return recipe, trained, tiled


def _diagnosed(held_out: HeldOut, recipe: Recipe) -> Sequence[Fold]:
    """The folds or, if no test image was seen whole, the test images' tiles."""
    if any(fold.held_out for fold in held_out.folds):
        return held_out.folds
    runner, split = held_out.runner, held_out.split
    if recipe.tile_zoom:
        split = TiledSplit.of(
            split, recipe, runner.cascade.learned, runner.cache, runner.workers
        ).tiles
    return [Fold(runner, [TrainingImage(record, recipe.scaling) for record in split.records])]


def _cut_short(cascade: Cascade, stages: int) -> dict[str, list[int]]:
    """For each stage, or for a proposer that no stage follows, the steps that end there.

    The closing steps, such as NMS, stay, but for those that are fitted to the last stage's scores.
    """
    steps = cascade.steps
    closing = [
        number
        for number, step in enumerate(steps)
        if number > stages and (step.component.suits_any_stage or not step.state.shared)
    ]
    ends = {f"stage {n}: {steps[n].component.stage_title}": n for n in range(1, stages + 1)}
    return {x: [*range(end + 1), *closing] for x, end in (ends or {steps[0].title: 0}).items()}
