"""A dense map of DINOv2's patch tokens (Oquab et al., 2023), in their principal components.

Each component gives two values, one for either sign. So the map is a histogram like any other
channel's, and opposite tokens in one cell do not cancel.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import Field

from mkframe.api import (
    Census,
    Channel,
    DenseMap,
    Floats,
    MkframeError,
    Object,
    Pixels,
    State,
    boxes_of,
)
from mkframe.ops import as_float32
from mkframe_dinov2.network import PATCH, patch_tokens
from mkframe_dinov2.weights import weights

SAMPLED_IMAGES = 64
SAMPLES = 20_000
TYPICAL_CODE = 32
"""The root mean square of a component, out of 255."""


class Dinov2(Channel):
    """Patch tokens of the frozen facebook/dinov2-small."""

    name = "dinov2"
    exact_options: ClassVar = {"half": False}

    patches: int = Field(default=34, ge=2, le=100)
    """The number of patches along the image's long side. The network sees 14 pixels of each."""
    dimensions: int = Field(default=64, ge=1, le=384)
    """The number of principal components that are kept."""
    half: bool = True
    """Compute in bfloat16 on a processor or GPU that has instructions for it."""

    def suited(self, census: Census) -> dict[str, Any]:
        return {"patches": int(np.clip(census.image_size / PATCH, 24, 46))}

    def identity(self) -> list[Any]:
        return [*super().identity(), weights().digest]

    def images_to_sample(self) -> int:
        return SAMPLED_IMAGES

    def sample(
        self, image: Pixels, objects: Sequence[Object], images: int, rng: np.random.Generator
    ) -> State:
        tokens = DenseMap(*self._tokens(image))
        return {"tokens": tokens.some_cells(boxes_of(objects), SAMPLES // 2 // images, rng)}

    def learn(self, samples: Sequence[State], rng: np.random.Generator) -> State:
        tokens = np.concatenate([sample["tokens"] for sample in samples])
        variances, axes = np.linalg.eigh(np.cov(tokens.T))
        kept = slice(-self.dimensions, None)
        # Half whitened: the first components would otherwise drown the rest.
        spreads = np.sqrt(np.abs(variances[kept]) + 1e-6)
        projection = axes[:, kept] * TYPICAL_CODE / np.sqrt(spreads * spreads.mean())
        return {
            "mean": tokens.mean(axis=0),
            "projection": as_float32(projection),
            "weights": weights().digest,
        }

    def extract(self, image: Pixels, state: State) -> DenseMap:
        if state["weights"] != weights().digest:
            raise MkframeError(
                f"The model was trained with other weights than those in {weights().folder}. "
                "Set MKFRAME_DINOV2 as it was then, or train again."
            )
        tokens, stride = self._tokens(image)
        components = (tokens - state["mean"]) @ state["projection"]
        both = np.concatenate([components, -components], axis=2)
        return DenseMap(np.clip(np.rint(both), 0, 255).astype(np.uint8), stride)

    def _tokens(self, image: Pixels) -> tuple[Floats, float]:
        """The tokens, and the side of a patch in the image's own pixels."""
        zoom = PATCH * self.patches / max(image.shape[:2])
        width, height = (max(1, round(side * zoom)) for side in image.shape[1::-1])
        how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        scaled = np.asarray(cv2.resize(image, (width, height), interpolation=how), np.uint8)
        padded = np.pad(scaled, ((0, -height % PATCH), (0, -width % PATCH), (0, 0)), "edge")
        return patch_tokens(padded, weights().folder, half=self.half), PATCH / zoom
