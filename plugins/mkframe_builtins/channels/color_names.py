"""Colour names that are learned from the training images, so that they suit blood or sea water."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import Field

from mkframe.api import Channel, DenseMap, Floats, Object, Pixels, State
from mkframe.ops import Vocabulary, as_float32
from mkframe_builtins.channels.cells import drawn_points, in_8_bits, whole_cells

SAMPLES = 20_000
LIGHTNESS = 0.6
"""Its weight beside the hue, since light changes it more."""


class ColorNames(Channel):
    """How near each cell's mean colour is to each of a few learned colours."""

    name = "color-names"

    colors: int = Field(default=16, ge=2, le=256)
    """The number of colours."""
    step: int = Field(default=4, ge=1, le=64)
    """The side of a cell, in pixels."""

    def images_to_sample(self) -> int:
        return 64

    def sample(
        self, image: Pixels, objects: Sequence[Object], images: int, rng: np.random.Generator
    ) -> State:
        x, y = drawn_points(image, objects, SAMPLES // images + 1, rng).T // self.step
        return {"colours": self._colours(image)[y, x]}

    def learn(self, samples: Sequence[State], rng: np.random.Generator) -> State:
        colours = np.concatenate([sample["colours"] for sample in samples])
        vocabulary = Vocabulary.learn(colours, self.colors, None, rng)
        errors = colours - vocabulary.centres[vocabulary.nearest(colours)]
        return {"centres": vocabulary.centres, "spread": np.square(errors).sum(axis=1).mean() + 1}

    def extract(self, image: Pixels, state: State) -> DenseMap:
        colours, centres = self._colours(image), state["centres"]
        flat = colours.reshape(-1, 3)
        # Colours run along the first axis, where NumPy's sums over them are fast.
        distances = np.square(centres).sum(axis=1, keepdims=True) - 2 * centres @ flat.T
        distances -= distances.min(axis=0)
        shares = np.exp(np.maximum(distances / np.float32(-2 * state["spread"]), -30))
        shares /= shares.sum(axis=0)
        return in_8_bits(as_float32(shares.T).reshape(*colours.shape[:2], -1), self.step)

    def _colours(self, image: Pixels) -> Floats:
        image, grid = whole_cells(image, self.step)
        means = cv2.resize(image, (grid.columns, grid.rows), interpolation=cv2.INTER_AREA)
        return (as_float32(cv2.cvtColor(means, cv2.COLOR_RGB2LAB)) - 128) * as_float32(
            [LIGHTNESS / 2, 1, 1]
        )
