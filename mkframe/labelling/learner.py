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
from mkframe.pipeline.resolution import Resolution
from mkframe.recipe.schema import Recipe
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training.outcome import prepared, suited
from mkframe.training.steps import Trained
from mkframe.training.tiles import TiledSplit, with_tiles
from mkframe.training.train import train_cascade, wanted_classes

ENOUGH_FOR_CHANNELS = 8
"""Channels that have seen fewer images are learned anew once there are four times as many."""
SAME_SCALE = 1.3
"""The scale stays until the boxes ask for one that differs by this factor."""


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
    _prepared: Recipe | None = None
    """As it suited the labels at the last training anew."""
    _images_at_start: int = 0
    _tiles: Resolution | None = None
    _boxes_measured: int = 0
    _checked: dict[str, tuple[Record, Record]] = field(default_factory=dict)

    def learn(self, records: Sequence[Record]) -> Learned:
        """Continue from the last model, unless the labels have outgrown its channels or scale."""
        whole = split = Split(WHOLE, Path(), self._repaired(records))
        images, classes = len(split.records), wanted_classes(self.recipe, split)
        boxes = sum(len(record.objects or ()) for record in split.records)
        is_due = boxes >= 2 * self._boxes_measured
        recipe, previous = self._prepared, self._trained
        if (
            recipe is None
            or (self._images_at_start < ENOUGH_FOR_CHANNELS and images >= 4 * self._images_at_start)
            or (is_due and not _same_scale(recipe, suited(self._scaled(split, classes), split)))
        ):
            recipe, previous = self._scaled(split, classes), None
            groups = map(str, picture_groups(split.records))
            grouped = (dataclasses.replace(x, group=next(groups)) for x in split.records)
            split = dataclasses.replace(split, records=tuple(grouped))
        if is_due or not previous:  # another resolution cuts other tiles, whose maps are not cached
            zoom, self._boxes_measured = recipe.tile_zoom, boxes
            self._tiles = Resolution.of(split.records, classes, zoom) if zoom else None
        if self._tiles:
            split = TiledSplit.of(split, recipe, self._tiles, self.cache, self.workers).tiles
        if not previous:
            self._prepared, self._images_at_start = None, images
            recipe = prepared(recipe, split, self.cache, self.workers)
        trained = train_cascade(
            recipe, split, self.cache, self.workers, cross_fit_all=True, previous=previous
        )
        self._prepared, self._trained = recipe, trained
        cascade = trained.runner.cascade
        cascade = dataclasses.replace(cascade, resolution=self._tiles or cascade.resolution)
        digests = tuple(record.digest for record in whole.records)
        return Learned(Model(cascade, digests, recipe.rename), images, _ap(trained))

    def _scaled(self, split: Split, classes: Sequence[str]) -> Recipe:
        """More images are to come, so the first is not cut into tiles for being the only one."""
        coming = dataclasses.replace(split.records[0], objects=None, digest="")
        return with_tiles(self.recipe, [*split.records, coming], classes)

    def _repaired(self, records: Sequence[Record]) -> tuple[Record, ...]:
        """Only an image whose labels have changed is read again."""
        known = {x.id: x for x in records if self._checked.get(x.id, (None,))[0] == x}
        if changed := {x.id: x for x in records if x.id not in known}:
            split = Split(WHOLE, Path(), tuple(changed.values()))
            for record in repaired(split, need_images=True, rename=self.recipe.rename).records:
                self._checked[record.id] = changed[record.id], record
        return tuple(self._checked[x.id][1] for x in records if x.id in self._checked)


def _same_scale(first: Recipe, second: Recipe) -> bool:
    a, b = (x.tile_zoom or x.image_size for x in (first, second))
    return bool(first.tile_zoom) == bool(second.tile_zoom) and max(a / b, b / a) < SAME_SCALE


def _ap(trained: Trained) -> dict[str, float]:
    if len(trained.folds) < 2:
        return {}
    held_out = {x: own for x, own in trained.out_of_fold().items() if not x.record.partial}
    if not held_out:
        return {}
    found = [rescaled_detections(own, x.size, x.original_size) for x, own in held_out.items()]
    classes = trained.runner.cascade.classes
    return score(by_class(found, classes), [x.record for x in held_out], "area").ap
