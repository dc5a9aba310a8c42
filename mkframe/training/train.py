"""Trains a recipe's cascade, step by step. Whatever the cache holds is not done again."""

import logging
from collections import Counter
from collections.abc import Sequence

from mkframe.data.annotations import Split
from mkframe.data.repairs import class_key
from mkframe.errors import MkframeError, abridged, did_you_mean
from mkframe.ops.boxes import Detections, rescaled_detections
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.steps import Step
from mkframe.pipeline.resolution import Resolution
from mkframe.recipe.schema import Recipe
from mkframe.runtime.cache import Cache, key_of
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.workers import Workers
from mkframe.training.batch import boxes_key
from mkframe.training.channels import train_channels
from mkframe.training.images import (
    TrainingImage,
    balanced_subsets,
    extended_subsets,
    labelled_key,
    shuffled,
)
from mkframe.training.pseudo_labels import pseudo_labelled
from mkframe.training.runner import Fold, Runner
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
    previous: Trained | None = None,
    trial: bool = False,
) -> Trained:
    """Train the channels, then each step.

    Steps are cross-fitted as far as a later one learns from their detections. With
    `cross_fit_all` all are, so that `out_of_fold` gives the whole cascade's detections.

    A recipe without a proposer learns from `given`: each record's boxes from another detector.

    `previous` was trained by the same recipe, at the same size, on earlier labels. Its channels
    and folds stay, and with them the cached maps, and each step may start from its last state.

    Where images are partly labelled, a first model gives them pseudo-labels.

    A `trial` is trained briefly, and only up to the last stage.
    """
    listed = [TrainingImage(record, recipe.scaling) for record in split.records]
    images = shuffled(listed, recipe.seed)
    classes = tuple(given[0]) if given else learnable_classes(recipe, split)
    starts = {
        image: rescaled_detections(found, image.original_size, image.size)
        for image, found in zip(listed, given, strict=False)
    }
    for step in recipe.steps:  # options that a step cannot train with are refused before any work
        step.training_inputs(recipe.training)

    sources = [source_digest(module) for module in (__name__, *PUBLIC_MODULES)]
    base_key = key_of(*sources, recipe.seed, recipe.enlarge)
    resolution = Resolution.of(split.records, classes, recipe.scaling)
    cascade = Cascade(classes, recipe.scaling, {}, (), resolution)
    runner = Runner(cascade, cache, workers, base_key, recipe.seed, starts)
    if previous:
        runner = runner.with_cascade(channels=previous.runner.cascade.channels)
    else:
        runner = train_channels(runner, recipe.used_channels, images)

    def train(
        images: Sequence[TrainingImage], steps: Sequence[Step], *, cross_fit_all: bool = False
    ) -> Trained:
        parts = balanced_subsets(images, recipe.training.folds)
        same_folds = previous is not None and len(previous.folds) == len(parts)
        if previous and same_folds:
            parts = extended_subsets([fold.held_out for fold in previous.folds], images)
        groups = [[image.key for image in part] for part in parts]
        key = key_of(labelled_key(images), groups, classes, recipe.training.flip, *boxes_key(given))
        folds, effort = [Fold(runner, part) for part in parts], TRIAL_EFFORT if trial else 1
        trained = Trained(runner, images, folds, recipe.training, key, effort)
        for done, step in enumerate(steps, 1):
            needed = any(later.learns_from_detections for later in steps[done:])
            states = previous.states(done - 1)[: None if same_folds else 1] if previous else ()
            trained = trained.with_step(step, states, cross_fit=needed or cross_fit_all)
        return trained

    detector = recipe.steps[: 1 + len(recipe.stages)]
    if trial:
        return train(images, detector)
    partial = sum(image.record.partial for image in images)
    if recipe.stages and not previous and partial >= FEWEST_PSEUDO_LABELLED:
        images = pseudo_labelled(train(images, detector).runner, images)
    return train(images, recipe.steps, cross_fit_all=cross_fit_all)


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
        raise MkframeError(f"No class has {FEWEST_EXAMPLES} usable objects. Label more images.")
    if len(classes) < len(wanted):
        left_out = abridged(label for label in wanted if label not in classes)
        log.warning("Left out, with fewer than %d usable objects: %s", FEWEST_EXAMPLES, left_out)
    return classes
