"""Retrains a model as labels come in, at the cost of what has changed.

Thresholds and the AP need detections in images that the model has not learned from. Cross-fitting
gives them at several times the cost of the model itself. Here they are free: each new image is one
that the last model has not seen, so that model serves as its fold (prequential evaluation).
"""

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
from mkframe.runtime.cache import Cache, key_of
from mkframe.runtime.workers import Workers
from mkframe.training.batch import steps_key
from mkframe.training.images import labelled_key
from mkframe.training.outcome import prepared, suited
from mkframe.training.runner import Fold, Runner
from mkframe.training.steps import Trained
from mkframe.training.tiles import TiledSplit, with_tiles
from mkframe.training.train import retrain_cascade, train_cascade, wanted_classes

ENOUGH_FOR_CHANNELS = 3
"""Channels that have seen fewer images are learned anew once there are four times as many."""
FIRST_EFFORT = 1 / 3
"""The user is waiting for the first image's model, and the next image will improve it."""
SAME_SCALE = 1.3
"""The scale stays until the boxes ask for one that differs by this factor."""
FEWEST_HELD_OUT, USUAL_HELD_OUT, MOST_HELD_OUT = 3, 10, 60
"""The latest third of the images is held out, within these bounds. With fewer than the fewest,
thresholds come from training images."""


class Learned(NamedTuple):
    model: Model
    images: int
    ap: dict[str, float]
    """By class, the AP50 on the complete images that are held out. Empty if there are too few."""


@dataclass
class Learner:
    recipe: Recipe
    cache: Cache
    workers: Workers
    _prepared: Recipe | None = None
    """None before a training anew."""
    _trained: Trained | None = None
    _held_out: list[Fold] = field(default_factory=list)
    """The newest first."""
    _tiles: Resolution | None = None
    _images_at_start: int = 0
    _boxes_measured: int = 0
    _checked: dict[str, tuple[Record, Record]] = field(default_factory=dict)

    def learn(self, records: Sequence[Record]) -> Learned:
        """Continue from the last model, unless the labels have outgrown its channels or scale."""
        whole = Split(WHOLE, Path(), self._repaired(records))
        recipe, split = self._prepare(whole)
        previous, options = self._trained, recipe.training
        # A set that comes with its labels has no earlier models, so it is cross-fitted once.
        if previous or len(whole.records) < USUAL_HELD_OUT:
            options = options.model_copy(update={"folds": 1, "held_out_images": USUAL_HELD_OUT})
        folded = recipe.model_copy(update={"training": options})
        if previous:
            trained = retrain_cascade(previous, folded, split)
        else:
            effort = FIRST_EFFORT if len(whole.records) == 1 else 1
            trained = train_cascade(
                folded, split, self.cache, self.workers, cross_fit_all=True, effort=effort
            )
        self._trained, self._held_out = trained, self._latest_folds(trained, previous)
        ap = {}
        if sum(len(fold.held_out) for fold in self._held_out) >= FEWEST_HELD_OUT:
            trained = _calibrated(trained, self._held_out, recipe)
            ap = _ap(trained)
        cascade = trained.runner.cascade
        cascade = dataclasses.replace(cascade, resolution=self._tiles or cascade.resolution)
        digests = tuple(record.digest for record in whole.records)
        return Learned(Model(cascade, digests, recipe.rename), len(digests), ap)

    def _repaired(self, records: Sequence[Record]) -> tuple[Record, ...]:
        """Only an image whose labels have changed is read again."""
        if changed := {x.id: x for x in records if self._checked.get(x.id, (None,))[0] != x}:
            split = Split(WHOLE, Path(), tuple(changed.values()))
            for record in repaired(split, need_images=True, rename=self.recipe.rename).records:
                self._checked[record.id] = changed[record.id], record
        return tuple(self._checked[x.id][1] for x in records if x.id in self._checked)

    def _prepare(self, split: Split) -> tuple[Recipe, Split]:
        """The recipe and the images or tiles. They follow the boxes whenever those have doubled."""
        images, classes = len(split.records), wanted_classes(self.recipe, split)
        boxes = sum(len(record.objects or ()) for record in split.records)
        is_due, recipe = boxes >= 2 * self._boxes_measured, self._prepared
        # More images are to come, so the first is not cut into tiles for being the only one.
        coming = dataclasses.replace(split.records[0], objects=None, digest="")
        scaled = with_tiles(self.recipe, [*split.records, coming], classes)
        start = self._images_at_start
        if (
            recipe is None
            or (start < ENOUGH_FOR_CHANNELS and images >= 4 * start)
            or (is_due and not _same_scale(recipe, suited(scaled, split)))
        ):
            recipe, is_due, self._images_at_start = scaled, True, images
            self._prepared = self._trained = None
            groups = map(str, picture_groups(split.records))
            grouped = (dataclasses.replace(x, group=next(groups)) for x in split.records)
            split = dataclasses.replace(split, records=tuple(grouped))
        if is_due:  # not more often, since another resolution cuts tiles that have no cached maps
            zoom, self._boxes_measured = recipe.tile_zoom, boxes
            self._tiles = Resolution.of(split.records, classes, zoom) if zoom else None
        if self._tiles:
            split = TiledSplit.of(split, recipe, self._tiles, self.cache, self.workers).tiles
        if self._prepared is None:
            recipe = prepared(recipe, split, self.cache, self.workers)
        elif is_due:  # mirroring is decided again, but not which channels are useful
            options = prepared(scaled.without(()), split, self.cache, self.workers).training
            recipe = recipe.model_copy(update={"training": options})
        self._prepared = recipe
        return recipe, split

    def _latest_folds(self, trained: Trained, previous: Trained | None) -> list[Fold]:
        """Each with its images' labels as they are now."""
        if len(trained.folds) > 1:
            return list(trained.folds)
        if not previous or previous.runner.cascade.classes != trained.runner.cascade.classes:
            return []
        images = {image.key: image for image in trained.images}
        seen = {image.key for image in previous.images}
        # A tile that is cut anew shows pixels that the last model has seen.
        is_recut = self._tiles and not seen <= images.keys()
        new = Fold(previous.runner, [x for x in trained.images if not (x.key in seen or is_recut)])
        wanted, folds = min(max(len(images) // 3, USUAL_HELD_OUT), MOST_HELD_OUT), []
        for runner, held_out in (new, *self._held_out):
            if wanted > 0 and (own := [images[x.key] for x in held_out if x.key in images]):
                folds.append(Fold(runner, own))
                wanted -= len(own)
        return folds


def _same_scale(first: Recipe, second: Recipe) -> bool:
    a, b = (x.tile_zoom or x.image_size for x in (first, second))
    return bool(first.tile_zoom) == bool(second.tile_zoom) and max(a / b, b / a) < SAME_SCALE


def _calibrated(trained: Trained, folds: Sequence[Fold], recipe: Recipe) -> Trained:
    """The cascade with its closing steps, those that learn from detections, fitted to the folds."""
    steps = recipe.steps
    start = next((n for n, step in enumerate(steps) if step.learns_from_detections), len(steps))

    def cut(runner: Runner) -> Runner:
        return runner.with_cascade(steps=runner.cascade.steps[:start])

    folds = [Fold(cut(runner), images) for runner, images in folds]
    key = key_of([(steps_key(x.cascade.steps), labelled_key(images)) for x, images in folds])
    images = [image for fold in folds for image in fold.held_out]
    closed = Trained(cut(trained.runner), images, folds, recipe.training, key)
    for step in steps[start:]:
        closed = closed.with_step(step, (), cross_fit=False)
    return closed


def _ap(trained: Trained) -> dict[str, float]:
    held_out = {x: own for x, own in trained.out_of_fold().items() if not x.record.partial}
    if not held_out:
        return {}
    found = [rescaled_detections(own, x.size, x.original_size) for x, own in held_out.items()]
    classes = trained.runner.cascade.classes
    return score(by_class(found, classes), [x.record for x in held_out], "area").ap
