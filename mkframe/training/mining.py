"""Chooses the regions that join the working sets: the positives, and each round's negatives."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from mkframe.data.annotations import Object, boxes_of, in_crowd
from mkframe.errors import MkframeError
from mkframe.learning.samples import jitter_boxes
from mkframe.ops.boxes import Detections, ScoredBoxes
from mkframe.pipeline.cascade import NOTHING, TrainedClassifier, TrainedProposer
from mkframe.recipe.schema import Training
from mkframe.runtime.cache import Cache, seeded_rng
from mkframe.runtime.statefile import State
from mkframe.runtime.workers import batches
from mkframe.training.batch import Batch, TrainingImage, packed, unpacked
from mkframe.training.workshop import Workshop

MARGIN = -1.0
"""A negative that scores lower would not change the SVM."""
HARD = -0.5
"""A class stops mining once its round is full of negatives that score higher."""
FEWEST_NEGATIVES = 200
"""A first fit gets this many, if need be from boxes that are no candidates."""
WAVE = 16
"""Batches that are mined between two looks at which classes are full."""


class Region(NamedTuple):
    picture: TrainingImage
    box: Sequence[float]
    positive: bool


Chosen: TypeAlias = dict[str, list[Region]]


def is_positive(item: Object, training: Training) -> bool:
    return not item.difficult and (training.truncated or not item.truncated)


def positives(
    pictures: Sequence[TrainingImage], classes: Sequence[str], training: Training, room: int
) -> Chosen:
    """Up to `room` for each class. The images' order is random, so the first are a fair sample."""
    chosen: Chosen = {label: [] for label in classes}
    for picture in pictures:
        sides = (picture, picture.mirror()) if training.flip else (picture,)
        for item_on_each_side in zip(*(side.objects for side in sides), strict=True):
            for side, item in zip(sides, item_on_each_side, strict=True):
                if item.label in chosen and is_positive(item, training):
                    chosen[item.label].append(Region(side, item.box, True))
    return {label: regions[:room] for label, regions in chosen.items()}


@dataclass(frozen=True)
class Miner:
    """Finds one round's negatives. Until the stage has states, it takes the first that come."""

    stage: TrainedClassifier
    training: Training
    room: int
    seed: int

    def negatives(
        self, shop: Workshop, groups: Sequence[Batch], scratch: Cache, title: str
    ) -> Chosen:
        found: dict[str, list[tuple[float, Region]]] = defaultdict(list)
        wanted = list(shop.cascade.classes)
        trained = bool(self.stage.states)
        with shop.workers.one_bar(title, len(groups)) as workers:
            for number, wave in enumerate(batches(groups, WAVE)):
                tasks = {
                    scratch.entry("mined", number, place): functools.partial(self._mine, b, wanted)
                    for place, b in enumerate(wave)
                }
                for batch, entry in zip(wave, workers.fill(title, tasks), strict=True):
                    images = unpacked(entry.read(), wanted)
                    for picture, errors in zip(batch.pictures, images, strict=True):
                        for label, boxes in errors.items():
                            regions = (Region(picture, box, False) for box in boxes.boxes.tolist())
                            found[label] += zip(boxes.scores.tolist(), regions, strict=True)
                hard = HARD if trained else -np.inf
                wanted = [x for x in wanted if sum(s > hard for s, _ in found[x]) < self.room]
                if not wanted:
                    break
        for label in () if trained else shop.cascade.classes:
            pictures = (picture for batch in groups for picture in batch.pictures)
            lacking = max(min(FEWEST_NEGATIVES, self.room) - len(found[label]), 0)
            found[label] += itertools.islice(self._made_up(pictures, label), lacking)
            if not found[label]:
                raise MkframeError(
                    f"No box is a negative for '{label}': all overlap its objects. "
                    "Add images with some background, or raise training.negatives.overlap."
                )
        return {
            label: [region for _, region in sorted(pairs, key=lambda pair: -pair[0])[: self.room]]
            for label, pairs in found.items()
        }

    def _made_up(
        self, pictures: Iterable[TrainingImage], label: str
    ) -> Iterator[tuple[float, Region]]:
        """Badly placed boxes and other classes' objects, for a class with few errors so far."""
        rule = self.training.negatives
        for picture in pictures:
            rng, objects = seeded_rng(self.seed, picture.key, label), picture.objects
            boxes = np.vstack(
                [jitter_boxes(objects, 20, 1.0, picture.size, rng), boxes_of(objects)]
            )
            boxes = boxes[~in_crowd(boxes, objects, label)]
            errors = rule.errors(
                ScoredBoxes(boxes, rng.random(len(boxes))), boxes_of(objects, label)
            )
            for box in rule.hardest(errors).boxes.tolist():
                yield -np.inf, Region(picture, box, False)

    def _mine(self, batch: Batch, classes: Sequence[str]) -> State:
        earlier, rule = batch.cascade.steps[-1], self.training.negatives
        stored = None if isinstance(earlier, TrainedProposer) else batch.detections()
        errors: list[Detections] = []
        for index, picture in enumerate(batch.pictures):
            view, objects = batch.view(picture, labelled=False), picture.objects
            if stored is None:
                candidates = earlier.apply(view, dict.fromkeys(classes, NOTHING))
            else:
                candidates = stored[index]
            errors.append({})
            for label in classes:
                boxes = rule.errors(candidates[label], boxes_of(objects, label))
                if any(item.crowd for item in objects):
                    boxes = boxes[~in_crowd(boxes.boxes, objects, label)]
                if self.stage.states:
                    boxes = self.stage.score(view, label, self.stage.admitted(label, boxes))
                    boxes = boxes[boxes.scores > MARGIN]
                elif stored is None:  # a proposer's favourites would all be alike
                    rng = seeded_rng(self.seed, picture.key, label)
                    boxes = ScoredBoxes(boxes.boxes, rng.random(len(boxes)))
                errors[-1][label] = rule.hardest(boxes)
        return packed(errors)
