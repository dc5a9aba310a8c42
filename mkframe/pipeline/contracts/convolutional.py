"""What the steps share that train a small convolutional network on their channels' maps."""

import functools
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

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

FEWEST_STEPS = 250
FEWEST_FURTHER_STEPS = 60
"""After the weights of a previous model."""
_SAMPLED_IMAGES = 32


class Convolutional(Step):
    """A step whose state holds its `inputs`, and `weights` whose first layer is named `input`."""

    trains_folds_at_once = True
    steps_factor: ClassVar[float] = 40

    width: int = Field(default=32, ge=DEPTH_STEP, le=512, multiple_of=DEPTH_STEP)
    """The depth of its convolutions."""
    steps: PositiveInt | None = None
    """The number of training steps. By default it grows with the root of the number of objects."""

    def training_steps(self, training: TrainingSet) -> int:
        objects = sum(len(examples(own, training.classes)) for own in training.objects)
        steps = self.steps or max(self.steps_factor * objects**0.5, FEWEST_STEPS)
        # A fold's model that is too short-trained would calibrate the scores wrongly.
        fewest = FEWEST_FURTHER_STEPS if training.previous else FEWEST_STEPS
        return round(max(steps * training.effort, min(steps, fewest)))

    def starting_state(self, training: TrainingSet) -> State:
        """The `inputs`, and the `weights` to start from: none, or those of the previous model."""
        if previous := training.previous:
            return {"inputs": previous["inputs"], "weights": previous["weights"]}
        sample = functools.partial(self._some_cells, training.seed)
        first = range(min(len(training.sizes), _SAMPLED_IMAGES))
        cells = list(training.map_images(sample, images=first))
        inputs = [Standardiser.fit(x, np.concatenate([own[x] for own in cells])) for x in cells[0]]
        return {"inputs": inputs, "weights": {}}

    def tables(self, state: State) -> Tables:
        """Each channel's share of the first layer's squared weights."""
        squares = np.square(state["weights"]["input"]).sum(axis=(0, 1, 3))[:-1]
        starts = np.cumsum([0, *(len(x.mean) for x in state["inputs"][:-1])])
        shares = np.add.reduceat(squares, starts) / squares.sum()
        names = [x.channel for x in state["inputs"]]
        return {"Channel weights": dict(zip(names, shares.tolist(), strict=True))}

    def _some_cells(self, seed: int, view: View) -> dict[str, Array]:
        boxes, rng = boxes_of(view.objects), seeded_rng(seed, view.size)
        return {x: view.dense(x).some_cells(boxes, 100, rng) for x in self.channels or ()}
