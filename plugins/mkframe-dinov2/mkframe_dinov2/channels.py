"""DINOv2's tokens (Oquab et al., 2023) say what an object is. ResNet-18's early stages (He et al.,
2016) say where it ends, and show fine texture.
"""

import threading
from typing import Annotated, Any, ClassVar

import cv2
import numpy as np
from pydantic import Field

from mkframe.api import Census, DenseMap, Pixels
from mkframe_dinov2 import gpu, resnet, vit
from mkframe_dinov2.pretrained import Pretrained
from mkframe_dinov2.vit import PATCH
from mkframe_dinov2.weights import DINOV2, RESNET18

_LAST_PASS = threading.local()


class Dinov2(Pretrained):
    """Patch tokens of the frozen facebook/dinov2-small."""

    name = "dinov2"
    hub = DINOV2
    is_local = False

    patches: int = Field(default=34, ge=2, le=100)
    """The number of patches along the image's long side. The network sees 14 pixels of each."""
    side: int | None = Field(default=None, ge=32, le=2000)
    """The length in pixels that those patches span, if not each image's long side. With it, tiles
    of any size are seen at one scale."""
    layers: tuple[Annotated[int, Field(ge=1, le=vit.LAYERS)], ...] = Field((12,), min_length=1)
    """The layers whose tokens are joined. The middle ones keep more of the image's detail."""

    def suited(self, census: Census) -> dict[str, Any]:
        side = census.image_size
        return {"patches": int(np.clip(side / PATCH, 24, 46)), "side": side}

    def features(self, image: Pixels) -> DenseMap:
        zoom = PATCH * self.patches / (self.side or max(image.shape[:2]))
        width, height = (max(1, round(side * zoom)) for side in image.shape[1::-1])
        how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        scaled = np.asarray(cv2.resize(image, (width, height), interpolation=how), np.uint8)
        padded = np.pad(scaled, ((0, -height % PATCH), (0, -width % PATCH), (0, 0)), "edge")
        run = gpu.patch_tokens if gpu.is_available() else vit.patch_tokens
        return DenseMap(
            run(padded, DINOV2.weights().file, self.layers, half=self.half), PATCH / zoom
        )


class _ResnetStage(Pretrained):
    hub = RESNET18
    stage: ClassVar[int]

    def features(self, image: Pixels) -> DenseMap:
        # The stages of one image share a pass of the network.
        file = RESNET18.weights().file
        key = file, self.half, image.shape, image.tobytes()
        if getattr(_LAST_PASS, "key", None) != key:
            _LAST_PASS.maps, _LAST_PASS.key = resnet.stage_maps(image, file, half=self.half), key
        return DenseMap(np.sqrt(_LAST_PASS.maps[self.stage]), resnet.STRIDES[self.stage])


class ResnetLayer1(_ResnetStage):
    """`layer1` of the frozen timm/resnet18.a1_in1k: 64 values for every 4 pixels."""

    name = "resnet18-layer1"
    stage = 0


class ResnetLayer2(_ResnetStage):
    """`layer2` of the frozen timm/resnet18.a1_in1k: 128 values for every 8 pixels."""

    name = "resnet18-layer2"
    stage = 1
