"""A channel from a frozen network: its features, in their principal components and in 8 bits."""

import dataclasses
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from mkframe.api import Channel, DenseMap, MkframeError, Object, Pixels, State, boxes_of
from mkframe.ops import Pca, as_float32
from mkframe_dinov2.weights import HubModel

SAMPLED_IMAGES = 32
SAMPLES = 16_000
TYPICAL_CODE = 32
"""The root mean square of a component, out of 255."""


class Pretrained(Channel):
    hub: ClassVar[HubModel]
    exact_options: ClassVar = {"half": False}

    dimensions: int = Field(default=64, ge=1, le=384)
    """The number of principal components that are kept."""
    histogram: bool = True
    """Give two values for each component, one for either sign, so that every kernel can compare
    them and opposite ones do not cancel in a cell. Networks need only the signed components."""
    half: bool = True
    """Compute in bfloat16 on a processor or GPU that has instructions for it."""

    @abstractmethod
    def features(self, image: Pixels) -> DenseMap:
        """The network's own map."""

    @property
    def signed(self) -> bool:  # type: ignore[override]
        return not self.histogram

    def identity(self) -> list[Any]:
        return [*super().identity(), self.hub.weights().digest]

    def images_to_sample(self) -> int:
        return SAMPLED_IMAGES

    def sample(
        self, image: Pixels, objects: Sequence[Object], images: int, rng: np.random.Generator
    ) -> State:
        count = SAMPLES // 2 // images
        return {"cells": self.features(image).some_cells(boxes_of(objects), count, rng)}

    def learn(self, samples: Sequence[State], rng: np.random.Generator) -> State:
        pca = Pca.fit(np.concatenate([sample["cells"] for sample in samples]), self.dimensions)
        # Half whitened: the first components would otherwise drown the rest.
        deviations = np.sqrt(pca.variances + 1e-6)
        projection = pca.axes * TYPICAL_CODE / np.sqrt(deviations * deviations.mean())
        digest = self.hub.weights().digest
        return {"mean": pca.mean, "projection": as_float32(projection), "weights": digest}

    def extract(self, image: Pixels, state: State) -> DenseMap:
        if state["weights"] != self.hub.weights().digest:
            raise MkframeError(
                f"The model was trained with other weights than {self.hub.weights().file}. "
                f"Set {self.hub.variable} as it was then, or train again."
            )
        dense = self.features(image)
        cells = dense.values.reshape(-1, dense.values.shape[2])
        values = (cells - state["mean"]) @ state["projection"]
        if self.histogram:
            codes = np.clip(np.rint(np.hstack([values, -values])), 0, 255).astype(np.uint8)
        else:
            codes = np.clip(np.rint(values / 2), -127, 127).astype(np.int8)
        return dataclasses.replace(dense, values=codes.reshape(*dense.values.shape[:2], -1))
