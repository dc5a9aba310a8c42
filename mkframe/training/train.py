"""Trains a recipe's cascade, step by step. Whatever the cache holds is not done again."""

import dataclasses
import logging
import sys
from collections import Counter
from collections.abc import Sequence

from mkframe.data.annotations import Split
from mkframe.data.repairs import class_key
from mkframe.errors import MkframeError, TooFewExamplesError, abridged, did_you_mean
from mkframe.ops.boxes import Detections, rescaled_detections
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.steps import Step
from mkframe.pipeline.resolution import Resolution
from mkframe.recipe.schema import Recipe
from mkframe.runtime.cache import Cache, key_of
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.workers import Workers
from mkframe.training.channels import train_channels
from mkframe.training.images import (
    TrainingImage,
    balanced_subsets,
    extended_subsets,
    shuffled,
)
from mkframe.training.pseudo_labels import pseudo_labelled
from mkframe.training.runner import Runner
from mkframe.training.steps import Trained
from mkframe.training.working_set import is_positive

log = logging.getLogger(__name__)

FEWEST_EXAMPLES = 2
FEWEST_PSEUDO_LABELLED = 5
"""Fewer partly labelled images are not worth the time of a second training."""
TRIAL_EFFORT = 0.2
PUBLIC_MODULES = [f"mkframe.{x}" for x in ("api", "data", "evaluation", "learning", "ops")]
"""What plugins may call, so that cached results depend on its source."""


def train_cascade(
    recipe: Recipe,
    split: Split,
    cache: Cache,
    workers: Workers,
    given: Sequence[Detections] = (),
    *,
    cross_fit_all: bool = False,
    effort: float = 1.0,
) -> Trained:
    """Train the channels, then each step.

    Steps are cross-fitted as far as a later one learns from their detections. With
    `cross_fit_all` all are, so that `out_of_fold` gives the whole cascade's detections.

    A recipe without a proposer learns from `given`: each record's boxes from another detector.

    Where images are partly labelled, a first model gives them pseudo-labels.
    """
    runner, images = _untrained(recipe, split, cache, workers, given)
    runner = train_channels(runner, recipe.used_channels, images)
    if recipe.stages and sum(x.record.partial for x in images) >= FEWEST_PSEUDO_LABELLED:
        first = _with_steps(Trained.start(runner, images, recipe.training), _detector(recipe))
        images = pseudo_labelled(first.runner, images)
    start = dataclasses.replace(Trained.start(runner, images, recipe.training), effort=effort)
    return _with_steps(start, recipe.steps, cross_fit_all=cross_fit_all)


def retrain_cascade(previous: Trained, recipe: Recipe, split: Split) -> Trained:
    """Continue from a cascade that the same recipe trained, at the same size, on earlier labels.

    Its channels and folds stay, and with them the cached maps, and each step may start from its
    last state. All steps are cross-fitted.
    """
    runner, images = _untrained(recipe, split, previous.runner.cache, previous.runner.workers)
    runner = runner.with_cascade(channels=previous.runner.cascade.channels)
    parts = balanced_subsets(images, recipe.training.folds)
    if same_folds := len(previous.folds) == len(parts):
        parts = extended_subsets([fold.held_out for fold in previous.folds], images)
    trained = Trained.start(runner, images, recipe.training, parts)
    for number, step in enumerate(recipe.steps):
        states = previous.states(number)[: None if same_folds else 1]
        trained = trained.with_step(step, states, cross_fit=True)
    return trained


def train_trial(recipe: Recipe, split: Split, cache: Cache, workers: Workers) -> Runner:
    """Train briefly, only up to the last stage, and as if the images were many."""
    runner, images = _untrained(recipe, split, cache, workers)
    runner = train_channels(runner, recipe.used_channels, images)
    start = Trained.start(runner, images, recipe.training)
    start = dataclasses.replace(start, effort=TRIAL_EFFORT, stands_for=sys.maxsize)
    return _with_steps(start, _detector(recipe)).runner


def _untrained(
    recipe: Recipe, split: Split, cache: Cache, workers: Workers, given: Sequence[Detections] = ()
) -> tuple[Runner, list[TrainingImage]]:
    """A cascade without channels or steps, and the images in their order for training."""
    images = [TrainingImage(record, recipe.scaling) for record in split.records]
    classes = tuple(given[0]) if given else learnable_classes(recipe, split)
    starts = {
        image: rescaled_detections(found, image.original_size, image.size)
        for image, found in zip(images, given, strict=False)
    }
    for step in recipe.steps:  # options that a step cannot train with are refused before any work
        step.training_inputs(recipe.training)
    sources = [source_digest(module) for module in (__name__, *PUBLIC_MODULES)]
    base_key = key_of(*sources, recipe.seed, recipe.enlarge)
    resolution = Resolution.of(split.records, classes, recipe.scaling)
    cascade = Cascade(classes, recipe.scaling, {}, (), resolution)
    runner = Runner(cascade, cache, workers, base_key, recipe.seed, starts)
    return runner, shuffled(images, recipe.seed)


def _detector(recipe: Recipe) -> Sequence[Step]:
    return recipe.steps[: 1 + len(recipe.stages)]


def _with_steps(trained: Trained, steps: Sequence[Step], *, cross_fit_all: bool = False) -> Trained:
    learners = [step for step in steps if step.learns_from_detections]
    # A learner that is itself cross-fitted needs the detections of all the other folds.
    if not cross_fit_all and not any(step.memorises for step in learners[:-1]):
        trained = trained.with_fewest_folds()
    for done, step in enumerate(steps, 1):
        needed = any(later.learns_from_detections for later in steps[done:])
        trained = trained.with_step(step, (), cross_fit=needed or cross_fit_all)
    return trained


def wanted_classes(recipe: Recipe, split: Split) -> list[str]:
    """The recipe's classes, as the split spells them."""
    if not split.is_annotated:
        raise MkframeError(f"The split '{split.name}' has no annotations to learn from.")
    known = {class_key(label): label for label in split.classes}
    wanted = split.classes
    if recipe.classes != ("all",):
        for label in recipe.classes:
            if class_key(label) not in known:
                raise MkframeError(
                    f"The training data has no class '{label}'. {did_you_mean(label, wanted)}"
                )
        wanted = sorted({known[class_key(label)] for label in recipe.classes})
    return wanted


def learnable_classes(recipe: Recipe, split: Split) -> tuple[str, ...]:
    wanted = wanted_classes(recipe, split)
    objects = [item for record in split.records for item in record.objects or ()]
    examples = Counter(item.label for item in objects if is_positive(item, recipe.training))
    classes = tuple(label for label in wanted if examples[label] >= FEWEST_EXAMPLES)
    if not classes:
        raise TooFewExamplesError(
            f"No class has {FEWEST_EXAMPLES} usable objects. Label more images."
        )
    if len(classes) < len(wanted):
        left_out = abridged(label for label in wanted if label not in classes)
        log.warning("Left out, with fewer than %d usable objects: %s", FEWEST_EXAMPLES, left_out)
    return classes
