"""Leaves out a recipe's `optional_channels` where a short trial shows that they earn nothing."""

import dataclasses
import logging
from collections.abc import Sequence

from mkframe.data.annotations import Split
from mkframe.errors import TooFewExamplesError
from mkframe.evaluation.matching import MATCH_IOU, by_class
from mkframe.evaluation.precision_recall import score
from mkframe.ops.boxes import map_boxes, rescaled_detections
from mkframe.recipe.schema import Recipe
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training.images import TrainingImage, shuffled
from mkframe.training.train import train_trial

log = logging.getLogger(__name__)

LEARNED, SCORED = 64, 48
"""The images of a trial. With under twice as many in all, it would cost more than it saves."""
EASY_AP50 = 0.9
"""Under this, a trial is too noisy to show that the channels add nothing, and they mostly do."""
LEAST_GAIN = 0.01
"""In the mean of AP50 and AP50-95."""


def with_useful_channels(recipe: Recipe, split: Split, cache: Cache, workers: Workers) -> Recipe:
    optional = [name for name in recipe.optional_channels if name in recipe.used_channels]
    whole, lean = recipe.without(()), recipe.without(optional)
    # The first images are those that channels learn from, so the trial's maps serve again.
    images = shuffled([TrainingImage(x, recipe.scaling) for x in split.records], recipe.seed)
    seen = {image.record.group for image in images[:LEARNED]}
    unseen = [x for x in images[LEARNED:] if x.record.group not in seen and not x.record.partial]
    pairs = zip(whole.steps, lean.steps, strict=True)
    needed = any(before.channels and not after.channels for before, after in pairs)
    if not optional or needed or len(images) < 2 * (LEARNED + SCORED) or len(unseen) < SCORED:
        return whole

    def trial(tried: Recipe) -> tuple[float, float]:
        learned = dataclasses.replace(split, records=tuple(x.record for x in images[:LEARNED]))
        return _trial(tried, learned, unseen[:SCORED], cache, workers)

    names = ", ".join(optional)
    log.info("Trying on %d images whether %s can be left out", LEARNED, names)
    without = trial(lean)
    if without[0] < EASY_AP50 or (sum(trial(whole)) - sum(without)) / 2 >= LEAST_GAIN:
        return whole
    log.info("Leaving out %s, which gains nothing. `--set optional_channels=[]` keeps it.", names)
    return lean


def _trial(
    recipe: Recipe, learned: Split, scored: Sequence[TrainingImage], cache: Cache, workers: Workers
) -> tuple[float, float]:
    """AP50 and AP50-95; 0 if so few images cannot be learned from."""
    try:
        runner = train_trial(recipe, learned, cache, workers)
    except TooFewExamplesError:
        return 0, 0
    found = [
        rescaled_detections(
            map_boxes(lambda x: x.suppressed(MATCH_IOU), own), x.size, x.original_size
        )
        for x, own in zip(scored, runner.detect("Detecting", scored), strict=True)
    ]
    scores = score(by_class(found, runner.cascade.classes), [x.record for x in scored], "area")
    return scores.map or 0, scores.map50_95 or 0
