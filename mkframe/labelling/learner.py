"""Retrains a model as labels come in, at the cost of what has changed."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mkframe.data.annotations import WHOLE, Record, Split
from mkframe.data.repairs import repaired
from mkframe.evaluation.matching import by_class
from mkframe.evaluation.precision_recall import score
from mkframe.labelling.selection import picture_groups
from mkframe.ops.boxes import rescaled_detections
from mkframe.pipeline.model import Model
from mkframe.recipe.schema import Recipe
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training.outcome import prepared
from mkframe.training.steps import Trained
from mkframe.training.train import train_cascade

ENOUGH_FOR_CHANNELS = 8
"""Channels that have seen fewer images are learned anew once there are four times as many."""
SAME_SIZE = 1.3
"""The working size stays until the boxes ask for one that differs by this factor."""


class Learned(NamedTuple):
    model: Model
    images: int
    ap: dict[str, float]
    """By class, the out-of-fold AP50 on the complete images. Empty while there are too few."""


@dataclass
class Learner:
    recipe: Recipe
    cache: Cache
    workers: Workers
    _trained: Trained | None = None
    _suited: Recipe | None = None
    _boxes_suited: int = 0
    _channel_images: int = 0
    _checked: dict[str, tuple[Record, Record]] = field(default_factory=dict)

    def learn(self, records: Sequence[Record]) -> Learned:
        """Continue from the last model, unless the labels have outgrown its channels or size."""
        split = Split(WHOLE, Path(), self._repaired(records))
        images = len(split.records)
        if self._channel_images < ENOUGH_FOR_CHANNELS and images >= 4 * self._channel_images:
            self._trained = None
        recipe = self._recipe_for(split)
        if self._trained is None:
            self._channel_images = images
            groups = map(str, picture_groups(split.records))
            grouped = (dataclasses.replace(x, group=next(groups)) for x in split.records)
            split = dataclasses.replace(split, records=tuple(grouped))
        self._trained = trained = train_cascade(
            recipe, split, self.cache, self.workers, cross_fit_all=True, previous=self._trained
        )
        digests = tuple(record.digest for record in split.records)
        return Learned(Model(trained.runner.cascade, digests, recipe.rename), images, _ap(trained))

    def _repaired(self, records: Sequence[Record]) -> tuple[Record, ...]:
        """Only an image whose labels have changed is read again."""
        known = {x.id: x for x in records if self._checked.get(x.id, (None,))[0] == x}
        if changed := {x.id: x for x in records if x.id not in known}:
            split = Split(WHOLE, Path(), tuple(changed.values()))
            for record in repaired(split, need_images=True, rename=self.recipe.rename).records:
                self._checked[record.id] = changed[record.id], record
        return tuple(self._checked[x.id][1] for x in records if x.id in self._checked)

    def _recipe_for(self, split: Split) -> Recipe:
        """Its options follow the boxes each time that their number has doubled."""
        boxes = sum(len(record.objects or ()) for record in split.records)
        if self._suited and self._trained and boxes < 2 * self._boxes_suited:
            return self._suited
        recipe = prepared(self.recipe, split, self.cache, self.workers)
        if self._suited and self._trained and recipe.image_size != self._suited.image_size:
            if 1 / SAME_SIZE < recipe.image_size / self._suited.image_size < SAME_SIZE:
                sized = self.recipe.filled({"image_size": self._suited.image_size})
                recipe = prepared(sized, split, self.cache, self.workers)
            else:
                self._trained = None
        self._suited, self._boxes_suited = recipe, boxes
        return recipe


def _ap(trained: Trained) -> dict[str, float]:
    if len(trained.folds) < 2:
        return {}
    held_out = {x: own for x, own in trained.out_of_fold().items() if not x.record.partial}
    if not held_out:
        return {}
    found = [rescaled_detections(own, x.size, x.original_size) for x, own in held_out.items()]
    classes = trained.runner.cascade.classes
    return score(by_class(found, classes), [x.record for x in held_out], "area").ap
