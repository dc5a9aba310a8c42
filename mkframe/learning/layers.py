"""Layers with named weights. A network is a function of them, and its state a dict of arrays."""

import math
from dataclasses import dataclass, field

import numpy as np

from mkframe.learning.autograd import Tensor
from mkframe.learning.convolution import Size
from mkframe.ops.arrays import Floats, as_float32


@dataclass
class Layers:
    """For one pass. With an `rng` it is a pass in training, which also draws any missing weight."""

    weights: dict[str, Floats]
    rng: np.random.Generator | None = None
    used: dict[str, Tensor] = field(default_factory=dict)

    def weight(self, name: str, shape: tuple[int, ...], deviation: float = 0.0) -> Tensor:
        if self.rng and name not in self.weights:
            self.weights[name] = as_float32(self.rng.normal(0, deviation, shape))
        if self.weights[name].shape != shape:
            raise ValueError(f"'{name}' has the shape {self.weights[name].shape}, not {shape}")
        return self.used.setdefault(name, Tensor(self.weights[name], learned=bool(self.rng)))

    def linear(self, name: str, inputs: Tensor, width: int, gain: float = 1.0) -> Tensor:
        """On the last axis. At first, the outputs are `gain` times as large as the inputs."""
        length = inputs.shape[-1]
        outputs = inputs @ self.weight(name, (length, width), gain / length**0.5)
        return outputs + self.weight(f"{name}.bias", (width,))

    def convolution(
        self, name: str, maps: Tensor, width: int, size: Size, dilation: int = 1, gain: float = 1.0
    ) -> Tensor:
        window = (*size, maps.shape[-1])
        filters = self.weight(name, (*window, width), gain / math.prod(window) ** 0.5)
        return maps.convolve(filters, dilation) + self.weight(f"{name}.bias", (width,))

    def residual_blocks(self, maps: Tensor, dilations: tuple[int, ...]) -> Tensor:
        """A rectified 3 × 3 convolution is added to the maps, once for each dilation."""
        for number, dilation in enumerate(dilations):
            change = self.convolution(f"block{number}", maps, maps.shape[-1], (3, 3), dilation, 0.7)
            maps += change.relu()
        return maps

    def dropout(self, inputs: Tensor, share: float) -> Tensor:
        """In training, it zeroes that share of each sample's features, at all positions alike."""
        if not self.rng:
            return inputs
        shape = (inputs.shape[0], *[1] * (len(inputs.shape) - 2), inputs.shape[-1])
        return inputs * Tensor((self.rng.random(shape) >= share) / np.float32(1 - share))
