"""A head that all classes share: each box is pooled once, then classified and moved."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.api import (
    Census,
    Detections,
    Floats,
    Head,
    Pyramid,
    ScoredBoxes,
    State,
    TrainingSet,
    View,
    boxes_of,
    in_parts,
)
from mkframe.learning import Samples, jitter_boxes, may_be_negative, train_mlp
from mkframe.ops import all_boxes, apply_offsets, region_features
from mkframe.runtime import seeded_rng

RAMP = (0.35, 0.65)
SPREAD = 0.2


class RegionNetwork(Head):
    """An MLP moves the boxes of all classes, and classifies them."""

    name = "region-network"
    min_score = -7.0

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
    keep: PositiveInt | None = 100

    def suited(self, census: Census) -> dict[str, Any]:
        samples = min(max(30 * len(census.sides), 20_000), self.most_samples)
        per_image = int(np.clip(samples / census.images, 12, 1000))
        return super().suited(census) | {"per_image": per_image}

    def fit(self, training: TrainingSet) -> State:
        classes = list(training.classes)
        parts = training.map_candidates(functools.partial(self._samples, classes, training.seed))
        samples = Samples.join(list(parts))
        return {
            "network": train_mlp(
                training.map, samples, len(classes), self.width, self.epochs, training.seed
            )
        }

    def predict(self, view: View, candidates: ScoredBoxes, state: State) -> tuple[Floats, Floats]:
        describe = functools.partial(region_features, view, self.blocks, self.margin)
        boxes = candidates.boxes
        for move in range(self.moves + 1):
            outputs = [state["network"](describe(part)) for part in in_parts(boxes)]
            scores, offsets = map(np.concatenate, zip(*outputs, strict=True))
            if move < self.moves:
                # The best box always goes on, so that there is one to score.
                likely = scores.max(axis=1) >= min(self.min_score, scores.max())
                boxes = apply_offsets(boxes[likely], offsets[likely], view.size)
        return boxes, scores

    def _samples(
        self, classes: Sequence[str], seed: int, view: View, detections: Detections
    ) -> Samples:
        """Boxes around the objects, and candidates: the more often, the better their rank."""
        rng = seeded_rng(seed, view.size, boxes_of(view.objects).tolist())
        objects = [item for item in view.objects if item.label in classes]
        count = min(self.per_image * 2 // 5, 24 * len(objects) + self.per_image // 8)
        near = jitter_boxes(objects, count, SPREAD, view.size, rng)
        found = all_boxes(detections)
        likely = view.partial & (found.scores > 0)
        candidates = found.boxes[may_be_negative(found.boxes, objects, likely=likely)]
        turns = rng.exponential(size=len(candidates)) * np.sqrt(np.arange(len(candidates)) + 10)
        boxes = np.vstack([near, candidates[np.argsort(turns)[: self.per_image - len(near)]]])
        describe = functools.partial(region_features, view, self.blocks, self.margin)
        return Samples.of(boxes, describe, objects, classes, RAMP)
