"""What the steps share that train a small convolutional network on their channels' maps."""

import functools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from mkframe.data.annotations import boxes_of
from mkframe.learning.convolution import DEPTH_STEP
from mkframe.learning.image_pool import examples
from mkframe.ops.arrays import Array
from mkframe.ops.resampling import Standardiser
from mkframe.ops.view import View
from mkframe.pipeline.contracts.steps import Step, Tables
from mkframe.pipeline.contracts.training import TrainingSet
from mkframe.runtime.cache import seeded_rng
from mkframe.runtime.statefile import State

FEWEST_STEPS = 200
FEWEST_EASY_STEPS = 60
"""After the weights of a previous model, or from a single image."""
MOST_COPIES = 8
"""Of one image."""
_SAMPLED_IMAGES = 32


class Convolutional(Step):
    """A step whose state holds its `inputs`, and `weights` whose first layer is named `input`."""

    trains_folds_at_once = True
    steps_factor: ClassVar[float] = 40
    class_outputs: ClassVar[tuple[str, int]]
    """The layer that has an output for each class, and the place of the first."""

    width: int = Field(default=32, ge=DEPTH_STEP, le=512, multiple_of=DEPTH_STEP)
    """The depth of its convolutions."""
    steps: PositiveInt | None = None
    """The number of training steps. By default it grows with the objects and the classes."""
    enough_images: NonNegativeInt = 96
    """With fewer training images, it guards against overfitting, as by augmented copies."""

    def scarcity(self, training: TrainingSet) -> float:
        """From 0 with enough images, to 1 with none."""
        return max(self.enough_images - training.all_images, 0) / max(self.enough_images, 1)

    def with_copies(self, training: TrainingSet) -> TrainingSet:
        """The images to learn from: with their copies, at most `enough_images`."""
        copies = self.enough_images // training.all_images - 1
        return training.augmented(min(max(copies, 0), MOST_COPIES))

    def training_steps(self, training: TrainingSet) -> int:
        # The objects in one image are alike, so they count as fewer.
        distinct = sum(len(examples(own, training.classes)) ** 0.5 for own in training.objects)
        variety = max(len(training.classes) / 3, 1) ** 0.25
        steps = self.steps or max(self.steps_factor * distinct**0.5 * variety, FEWEST_STEPS)
        # A fold's model that is too short-trained would calibrate the scores wrongly.
        learns_soon = training.previous or training.all_images == 1
        fewest = FEWEST_EASY_STEPS if learns_soon else FEWEST_STEPS
        return round(max(steps * training.effort, min(steps, fewest)))

    def starting_state(self, training: TrainingSet) -> State:
        """The `classes`, the `inputs` and the `weights` to start from: none, or previous ones."""
        classes = list(training.classes)
        if previous := training.previous:
            weights = self._for_classes(previous["weights"], previous["classes"], classes)
            return {"classes": classes, "inputs": previous["inputs"], "weights": weights}
        sample = functools.partial(self._some_cells, training.seed)
        first = range(min(len(training.sizes), _SAMPLED_IMAGES))
        cells = list(training.map_images(sample, images=first))
        inputs = [Standardiser.fit(x, np.concatenate([own[x] for own in cells])) for x in cells[0]]
        return {"classes": classes, "inputs": inputs, "weights": {}}

    def tables(self, state: State) -> Tables:
        """Each channel's share of the first layer's squared weights."""
        squares = np.square(state["weights"]["input"]).sum(axis=(0, 1, 3))[:-1]
        starts = np.cumsum([0, *(len(x.mean) for x in state["inputs"][:-1])])
        shares = np.add.reduceat(squares, starts) / squares.sum()
        names = [x.channel for x in state["inputs"]]
        return {"Channel weights": dict(zip(names, shares.tolist(), strict=True))}

    def _for_classes(self, weights: State, old: Sequence[str], new: Sequence[str]) -> State:
        """The weights with an output for each new class. One that is not old starts from 0."""
        (layer, first), changed = self.class_outputs, dict(weights)
        for name in (layer, f"{layer}.bias"):
            before, own, after = np.split(weights[name], [first, first + len(old)], axis=-1)
            own = np.concatenate([own, np.zeros_like(own[..., :1])], axis=-1)
            own = own[..., [old.index(label) if label in old else -1 for label in new]]
            changed[name] = np.concatenate([before, own, after], axis=-1)
        return changed

    def _some_cells(self, seed: int, view: View) -> dict[str, Array]:
        boxes, rng = boxes_of(view.objects), seeded_rng(seed, view.size)
        return {x: view.dense(x).some_cells(boxes, 100, rng) for x in self.channels or ()}
