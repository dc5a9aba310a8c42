"""Trains a recipe's cascade, step by step. Whatever the store holds is not done again."""

import logging
from collections import Counter
from collections.abc import Sequence

from mkframe.data.annotations import Split
from mkframe.data.repairs import class_key
from mkframe.detection.cascade import Cascade, TrainedProposer, TrainedRescorer, TrainedStep
from mkframe.errors import MkframeError, some, suggest
from mkframe.plugin.steps import Classifier, Proposer, Rescorer, Step
from mkframe.recipe.schema import Recipe
from mkframe.training.batch import Picture, labelled_key, steps_key
from mkframe.training.bootstrapping import Bootstrapping
from mkframe.training.channels import train_channels
from mkframe.training.memory import GB, plan
from mkframe.training.mining import is_positive
from mkframe.training.subsets import balanced_subsets, shuffled
from mkframe.training.training_set import StoredTrainingSet
from mkframe.training.workshop import Workshop
from mkframe.work.accounting import charged_to
from mkframe.work.fingerprint import source_digest
from mkframe.work.store import Store, key_of
from mkframe.work.workers import Workers

log = logging.getLogger(__name__)

FEWEST_EXAMPLES = 2


def train_cascade(recipe: Recipe, split: Split, store: Store, workers: Workers) -> Workshop:
    """The workshop with the whole cascade in it."""
    if not split.is_annotated:
        raise MkframeError(f"The split '{split.name}' has no annotations to learn from.")
    pictures = shuffled(
        [Picture(record, recipe.image_size) for record in split.records], recipe.seed
    )
    held_out: list[Picture] = []
    if any(isinstance(step, Rescorer) and step.learns_from_detections for step in recipe.steps):
        share = recipe.training.held_out
        pictures, held_out = balanced_subsets(pictures, [1 - share, share])
    classes = _learnable_classes(recipe, split, pictures)
    _announce_memory(recipe, workers)

    base_key = key_of(source_digest(__name__), source_digest("mkframe.api"), recipe.seed)
    shop = Workshop(
        Cascade(classes, recipe.image_size, {}, ()), store, workers, base_key, recipe.seed
    )
    shop = train_channels(shop, recipe.used_channels, pictures)
    data_key = key_of(labelled_key(pictures), classes, recipe.training.flip)
    for step in recipe.steps:
        trained = _train_step(shop, step, recipe, (pictures, held_out), data_key)
        shop = shop.with_cascade(steps=(*shop.cascade.steps, trained))
    return shop


def _train_step(
    shop: Workshop,
    step: Step,
    recipe: Recipe,
    images: tuple[Sequence[Picture], Sequence[Picture]],
    data_key: str,
) -> TrainedStep:
    cascade, training = shop.cascade, recipe.training
    channels = [cascade.channels[name] for name in step.channels or ()]
    key = key_of(
        shop.base_key,
        data_key,
        step.identity(),
        [channel.state.path.stem for channel in channels],
        steps_key(cascade.steps),
    )
    if isinstance(step, Classifier):
        budget = plan(training, len(step.blocks), shop.workers.count)
        rules = training.model_dump(exclude={"memory", "working_set", "held_out"})
        key = key_of(key, rules, budget.working_set)
        name = f"Stage {len(cascade.steps)} ({step.name}, {step.kernel.name})"
        return Bootstrapping(shop, step, images[0], training, budget, key, name).run()
    assert isinstance(step, Proposer | Rescorer)
    entry = shop.store.entry(key)
    with shop.store.scratch(key) as scratch:
        if not entry.is_whole():
            training_set = StoredTrainingSet(shop, *images, training.flip, step.name, scratch)
            with charged_to(step.name, "the training images"):
                entry.write(step.fit(training_set))
    return (
        TrainedProposer(step, entry) if isinstance(step, Proposer) else TrainedRescorer(step, entry)
    )


def _learnable_classes(
    recipe: Recipe, split: Split, pictures: Sequence[Picture]
) -> tuple[str, ...]:
    known = {class_key(label): label for label in split.classes}
    wanted = split.classes
    if recipe.classes != ("all",):
        for label in recipe.classes:
            if class_key(label) not in known:
                raise MkframeError(
                    f"The training data has no class '{label}'. {suggest(label, wanted)}"
                )
        wanted = sorted({known[class_key(label)] for label in recipe.classes})
    objects = [item for picture in pictures for item in picture.record.objects or ()]
    examples = Counter(item.label for item in objects if is_positive(item, recipe.training))
    classes = tuple(label for label in wanted if examples[label] >= FEWEST_EXAMPLES)
    if not classes:
        raise MkframeError(f"No class has {FEWEST_EXAMPLES} usable objects. Label more images.")
    if len(classes) < len(wanted):
        left_out = some(label for label in wanted if label not in classes)
        log.warning("Left out, with fewer than %d usable objects: %s", FEWEST_EXAMPLES, left_out)
    return classes


def _announce_memory(recipe: Recipe, workers: Workers) -> None:
    blocks = max((len(s.blocks) for s in recipe.steps if isinstance(s, Classifier)), default=0)
    budget = plan(recipe.training, blocks, workers.count)
    log.info(
        "Expecting to need up to %.1f of %g GB (training.memory): %d regions a fit, %d at once",
        budget.expected_bytes / GB, recipe.training.memory, budget.working_set, budget.fits_at_once,
    )  # fmt: skip
