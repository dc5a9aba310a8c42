"""A stage that all classes share: each box is pooled once, then classified and moved."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import (
    Census,
    Detections,
    Floats,
    Pyramid,
    Rescorer,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
    in_parts,
)
from mkframe.learning import Samples, jitter_boxes, train_mlp
from mkframe.ops import apply_offsets
from mkframe.runtime import seeded_rng
from mkframe_builtins.rescorers.region_features import described

RAMP = (0.35, 0.65)
SPREAD = 0.2
LEAST_LOG_ODDS = -7.0


class RegionNetwork(Rescorer):
    """A network with one hidden layer moves the boxes of all classes, and classifies them."""

    name = "region-network"

    pyramid: Pyramid = (1, 5)
    """The levels on which a box and its ring are pooled."""
    margin: float = Field(default=0.15, ge=0, le=2)
    """The width of the ring, as a share of the box's size."""
    moves: int = Field(default=2, ge=0, le=10)
    """How often a box is moved and looked at again."""
    width: PositiveInt = 192
    """The number of hidden units."""
    per_image: PositiveInt = 64
    """The boxes that it learns from in each image and in its mirror image."""
    most_samples: PositiveInt = 130_000
    """With `suit_data`, `per_image` gives about this many boxes in all, at most."""
    epochs: PositiveFloat = 4.0
    """How often its fit goes over those boxes."""
    keep: PositiveInt = 100
    """The number of boxes that it passes on for each class in an image."""

    def suited(self, census: Census) -> dict[str, Any]:
        samples = min(max(30 * len(census.sides), 20_000), self.most_samples)
        return {
            "per_image": int(np.clip(samples / census.images, 12, 1000)),
            "keep": max(100, 15 * census.objects_of_class),
        }

    def fit(self, training: TrainingSet) -> State:
        classes = list(training.classes)
        parts = training.map_candidates(functools.partial(self._samples, classes))
        samples = Samples.join(list(parts))
        network = train_mlp(training.map, samples, len(classes), self.width, self.epochs)
        return {"classes": classes, "network": network}

    def rescore(self, view: View, detections: Detections, state: State) -> Detections:
        boxes = _all_boxes(detections)
        if not len(boxes):
            return detections
        describe = functools.partial(described, view, self.blocks, self.margin)
        for move in range(self.moves + 1):
            outputs = [state["network"](describe(part)) for part in in_parts(boxes)]
            scores, offsets = map(np.concatenate, zip(*outputs, strict=True))
            if move < self.moves:
                # The best box always goes on, so that there is one to score.
                hopeful = scores.max(axis=1) >= min(LEAST_LOG_ODDS, scores.max())
                boxes = apply_offsets(boxes[hopeful], offsets[hopeful], view.size)
        return {
            label: ScoredBoxes(boxes, own)[own >= LEAST_LOG_ODDS].best(self.keep)
            for label, own in zip(state["classes"], scores.T, strict=True)
        }

    def _samples(self, classes: Sequence[str], view: View, detections: Detections) -> Samples:
        """Boxes around the objects, and candidates: the more often, the better their rank."""
        rng = seeded_rng(view.size, boxes_of(view.objects).tolist())
        objects = [item for item in view.objects if item.label in classes]
        count = min(self.per_image * 2 // 5, 24 * len(objects) + self.per_image // 8)
        near = jitter_boxes(objects, count, SPREAD, view.size, rng)
        candidates = _all_boxes(detections)
        turns = rng.exponential(size=len(candidates)) * np.sqrt(np.arange(len(candidates)) + 10)
        boxes = np.vstack([near, candidates[np.argsort(turns)[: self.per_image - len(near)]]])
        describe = functools.partial(described, view, self.blocks, self.margin)
        return Samples.of(boxes, describe, objects, classes, RAMP)


def _all_boxes(detections: Detections) -> Floats:
    """The best first. Classes that share their boxes give them once."""
    distinct = {found.boxes.tobytes(): found for found in detections.values()}.values()
    boxes, scores = zip(*((found.boxes, found.scores) for found in distinct), strict=True)
    return ScoredBoxes(np.concatenate(boxes), np.concatenate(scores)).best().boxes
