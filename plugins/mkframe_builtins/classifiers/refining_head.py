"""The box head after per-class classifiers, whose mistakes it learns to correct."""

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from mkframe.api import Detections, ScoredBoxes, State, View
from mkframe_builtins.classifiers.box_head import BoxHead

DISTINCT_IOU = 0.7
"""Boxes that overlap more would be moved to the same place."""
IOU_POWER = 5


class RefiningHead(BoxHead):
    """Moves each class's boxes, and adds its own opinion to their scores. They keep their class."""

    name = "refining-head"
    steps_factor = 65

    channels: tuple[str, ...] = Field(default=("hog", "color-names", "patch-filters"), min_length=1)
    carry: float = Field(default=6.0, ge=0)
    """The weight of the score that a box came with, beside the log of the head's probability.
    The default suits an SVM's margin."""
    keep: PositiveInt | None = 20
    enough_images: NonNegativeInt = 0
    """It takes no augmented copies by default, since each needs a pass of the whole cascade."""

    def apply(self, view: View, detections: Detections, state: State) -> Detections:
        numbers = {label: state["classes"].index(label) for label in detections}
        parts = [self.select(found.suppressed(DISTINCT_IOU)) for found in detections.values()]
        owners = np.repeat(list(numbers.values()), [len(part) for part in parts])
        if not len(owners):
            return detections
        boxes = np.concatenate([part.boxes for part in parts])
        scores = self.carry * np.concatenate([part.scores for part in parts])
        for mirrored in (False, state["flip"]):
            boxes, chances, ious = self.look(view, boxes, state, mirrored=mirrored)
            own = chances[np.arange(len(owners)), owners]
            scores += (np.log(own + 1e-9) + IOU_POWER * np.log(ious[:, 0] + 1e-9)) / 2
        found = ScoredBoxes(boxes, scores)
        return {label: found[owners == number].best() for label, number in numbers.items()}
