"""A convolutional head that all classes share: it places a box's sides, and classifies it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from mkframe.api import (
    Convolutional,
    Floats,
    Head,
    Mask,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
    in_parts,
)
from mkframe.learning import (
    Labelled,
    Layers,
    Pool,
    Tensor,
    examples,
    may_be_negative,
    pools,
    sigmoid,
    softmax,
    train_network,
)
from mkframe.ops import (
    Standardiser,
    clip_boxes,
    expand_boxes,
    paired_iou,
    roi_align,
)
from mkframe.runtime import seeded_rng
from mkframe_builtins.classifiers import box_network as network
from mkframe_builtins.classifiers import discriminant
from mkframe_builtins.classifiers.box_network import CONTEXT, GRID
from mkframe_builtins.classifiers.candidates import judged_candidates, weighted_candidates

OBJECTS, CANDIDATES = 18, 14
"""The boxes of either kind in a batch."""
JITTER = 0.16
"""The largest deviation with which an object's sides are moved, as a share of its size."""
SAME_BOX_IOU = 0.8
LEAST_CHANCE = 0.002
"""Only distinct boxes that score more get a second look."""
DISCRIMINANT_SHARE = 0.9
"""Of the class logits, with the fewest images."""
_BOXES_AT_ONCE = 16


class Look(NamedTuple):
    boxes: Floats
    """(n, 4)"""
    chances: Floats
    """(n, classes): each class's probability."""
    ious: Floats
    """(n, 1) as predicted."""


class BoxHead(Convolutional, Head):
    """A small convolutional network places each side of a box, predicts its IoU and its class."""

    name = "box-head"
    min_score = -7.0
    class_outputs = "output.class", 1

    carry: float = Field(default=0.7, ge=0, le=4)
    """The score that a box came with counts as a probability, to this power."""

    def fit(self, training: TrainingSet) -> State:
        start = self.starting_state(training)
        scarcity, training = self.scarcity(training), self.with_copies(training)
        if scarcity:
            start["discriminant"] = _discriminant(training, start["inputs"])
            start["discriminant_share"] = DISCRIMINANT_SHARE * scarcity
        images = list(training.map_candidates(judged_candidates, flipped=False))
        candidates = weighted_candidates(images, training.objects)
        trainer = _Trainer(start["classes"], start["inputs"], self.width, training.flip)
        train = functools.partial(trainer.train, self.training_steps(training), training.seed)
        (weights,) = training.map_with_images(train, [[start["weights"], candidates]])
        return start | {"weights": weights, "flip": training.flip}

    def predict(self, view: View, candidates: ScoredBoxes, state: State) -> tuple[Floats, Floats]:
        """It looks at each box, then at the mirror image of the box that it got, and averages."""
        carried = sigmoid(candidates.scores)[:, None] ** self.carry
        # With few images, the predicted IoU is a better guide than the class's probability.
        power = 2 + 2 * state.get("discriminant_share", 0)
        first = self.look(view, candidates.boxes, state, mirrored=False)
        chances = first.chances * first.ious**power
        best = (carried * chances).max(axis=1)
        kept = ScoredBoxes(first.boxes, best).survivors(SAME_BOX_IOU)
        kept = kept[best[kept] >= min(LEAST_CHANCE, best.max())]
        second = self.look(view, first.boxes[kept], state, mirrored=state["flip"])
        chances = carried[kept] * np.sqrt(chances[kept] * (second.chances * second.ious**power))
        return (first.boxes[kept] + second.boxes) / 2, np.log(
            (chances + 1e-9) / (1.000001 - chances)
        )

    def look(self, view: View, boxes: Floats, state: State, *, mirrored: bool) -> Look:
        looks = []
        for part in in_parts(boxes, _BOXES_AT_ONCE):
            regions = _regions(part, mirrored)
            grids = roi_align(view, state["inputs"], regions, GRID, GRID)
            out = network.forward(
                Layers(state["weights"]), grids, len(state["classes"]), self.width
            )
            corners, sizes = regions[:, None, :2], (regions[:, 2:] - regions[:, :2])[:, None]
            placed = np.sort(corners + sizes * out.sides.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
            chances = _class_chances(out.class_logits.value, grids, state)
            ious = sigmoid(out.iou_logits.value)
            looks.append(Look(clip_boxes(placed, view.size), chances, ious))
        return Look(*map(np.concatenate, zip(*looks, strict=True)))


def _regions(boxes: Floats, mirrored: Mask | bool) -> Floats:
    """What the grids cover. A mirrored one runs from right to left."""
    regions = expand_boxes(boxes, CONTEXT)
    return np.where(np.reshape(mirrored, (-1, 1)), regions[:, [2, 1, 0, 3]], regions)


def _class_chances(logits: Floats, grids: Floats, state: State) -> Floats:
    """(n, classes), from the network's logits and, if it had few images, the discriminant's."""
    chances = softmax(logits)[:, 1:]
    if not (share := state.get("discriminant_share")):
        return chances
    other = share * discriminant.logits(network.centre_features(grids), state["discriminant"])
    by_class = softmax((1 - share) * logits[:, 1:] + other)
    return chances.sum(axis=1, keepdims=True) * by_class * np.exp(np.minimum(other, 0) / 2)


def _discriminant(training: TrainingSet, inputs: Sequence[Standardiser]) -> Floats:
    classes = list(training.classes)
    features = list(training.map_images(functools.partial(_object_features, classes, inputs)))
    numbers = [classes.index(x.label) for own in training.objects for x in examples(own, classes)]
    return discriminant.fit(np.concatenate(features), np.array(numbers, np.intp), len(classes))


def _object_features(classes: Sequence[str], inputs: Sequence[Standardiser], view: View) -> Floats:
    regions = _regions(boxes_of(examples(view.objects, classes)), False)
    grids = (roi_align(view, inputs, x, GRID, GRID) for x in in_parts(regions, _BOXES_AT_ONCE))
    return np.concatenate([network.centre_features(x) for x in grids])


@dataclass(frozen=True)
class _Trainer:
    classes: Sequence[str]
    inputs: Sequence[Standardiser]
    width: int
    flip: bool

    def train(self, steps: int, seed: int, views: Sequence[View], given: Sequence[Any]) -> State:
        (weights, candidates), rng = given, seeded_rng(seed, BoxHead.name)
        gradients = functools.partial(self._gradients, candidates)
        batches = (functools.partial(gradients, x) for x in pools(views, self.classes, rng))
        return train_network(batches, steps, rng, weights)

    def _gradients(
        self, candidates: Sequence[ScoredBoxes], pool: Pool, layers: Layers
    ) -> dict[Tensor, Floats]:
        images, boxes = self._boxes(candidates, pool)
        regions = _regions(boxes, self.flip & (pool.rng.random(len(boxes)) < 0.5))
        # A box in an image without objects is nearest to one that it cannot meet.
        nearest = np.tile([-2.0, -2.0, -1.0, -1.0], (len(boxes), 1))
        grids, classes, negative = [], np.zeros(len(boxes), np.intp), np.ones(len(boxes), bool)
        for number, image in enumerate(images):
            own = np.s_[number : number + 1]
            grids.append(roi_align(image.view, self.inputs, regions[own], GRID, GRID))
            if len(image.boxes):
                row = paired_iou(boxes[own], image.boxes).argmax()
                nearest[own], classes[own] = image.boxes[row], image.classes[row]
            if any(item.difficult for item in image.view.objects):
                negative[own] = may_be_negative(boxes[own], image.view.objects)
        corners, sizes = regions[:, None, :2], (regions[:, 2:] - regions[:, :2])[:, None]
        sides = np.sort((nearest.reshape(-1, 2, 2) - corners) / sizes, axis=1).reshape(-1, 4)
        outputs = network.forward(layers, np.concatenate(grids), len(self.classes), self.width)
        return network.loss_gradients(outputs, sides, classes, negative)

    def _boxes(
        self, candidates: Sequence[ScoredBoxes], pool: Pool
    ) -> tuple[list[Labelled], Floats]:
        """Objects with their sides moved at random, and candidates that are moved a little."""
        rng, found = pool.rng, [candidates[image.number] for image in pool.images]
        objects = pool.some_objects(OBJECTS)
        proposed = pool.weighted([own.scores for own in found], CANDIDATES)
        drawn = [(image, image.boxes[row], rng.uniform(0.2, 1)) for image, row in objects]
        drawn += [(pool.images[i], found[i].boxes[row], 0.25) for i, row in proposed]
        drawn = drawn or [(pool.images[0], np.array([0, 0, *pool.images[0].view.size]), 1)]
        images, boxes = [x[0] for x in drawn], np.array([x[1] for x in drawn], np.float64)
        deviations = JITTER * np.array([x[2] for x in drawn])
        moves = np.clip(rng.normal(size=boxes.shape) * deviations[:, None], -0.4, 0.4)
        boxes += moves * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        return images, np.clip(boxes, 0, np.tile([image.view.size for image in images], 2))
