"""Trains a recipe's cascade, step by step. Whatever the store holds is not done again."""

import logging
from collections import Counter
from collections.abc import Sequence

from mkframe.data.annotations import Split
from mkframe.data.repairs import class_key
from mkframe.errors import MkframeError, abridged, did_you_mean
from mkframe.ops.boxes import Detections, rescaled_detections
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.steps import Classifier
from mkframe.recipe.schema import Recipe
from mkframe.runtime.cache import Cache, key_of
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.pruning import GB
from mkframe.runtime.workers import Workers
from mkframe.training.batch import TrainingImage, boxes_key, labelled_key
from mkframe.training.channels import train_channels
from mkframe.training.memory import plan
from mkframe.training.mining import is_positive
from mkframe.training.steps import StepTrainer
from mkframe.training.subsets import shuffled
from mkframe.training.workshop import Workshop

log = logging.getLogger(__name__)

FEWEST_EXAMPLES = 2
PUBLIC_MODULES = [f"mkframe.{x}" for x in ("api", "data", "evaluation", "learning", "ops")]
"""What plugins may call, so that cached results depend on its source."""


def train_cascade(
    recipe: Recipe,
    split: Split,
    store: Cache,
    workers: Workers,
    given: Sequence[Detections] = (),
) -> Workshop:
    """The workshop with the whole cascade in it.

    A recipe without a proposer learns from `given`: each record's boxes from another detector.
    """
    listed = [TrainingImage(record, recipe.scaling) for record in split.records]
    pictures = shuffled(listed, recipe.seed)
    classes = tuple(given[0]) if given else learnable_classes(recipe, split)
    starts = {
        picture: rescaled_detections(found, picture.original_size, picture.size)
        for picture, found in zip(listed, given, strict=False)
    }
    _announce_memory(recipe, workers)

    sources = [source_digest(module) for module in (__name__, *PUBLIC_MODULES)]
    base_key = key_of(*sources, recipe.seed, recipe.enlarge)
    cascade = Cascade(classes, recipe.scaling, {}, ())
    shop = Workshop(cascade, store, workers, base_key, recipe.seed, starts)
    shop = train_channels(shop, recipe.used_channels, pictures)
    data_key = key_of(labelled_key(pictures), classes, recipe.training.flip, *boxes_key(given))
    return StepTrainer(recipe.training, pictures, data_key).train_all(shop, recipe.steps)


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


def _announce_memory(recipe: Recipe, workers: Workers) -> None:
    blocks = max((len(s.blocks) for s in recipe.steps if isinstance(s, Classifier)), default=0)
    if not blocks:
        return
    budget = plan(recipe.training, blocks, workers.count)
    log.info(
        "Expecting to need up to %.1f of %g GB (training.memory): %d regions a fit, %d at once",
        budget.expected_bytes / GB, recipe.training.memory, budget.working_set, budget.fits_at_once,
    )  # fmt: skip
