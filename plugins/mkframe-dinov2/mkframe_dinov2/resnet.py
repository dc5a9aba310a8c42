"""ResNet-18 up to its second stage, as a graph that is built from its weights."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from mkframe.api import Floats, Pixels
from mkframe.ops import as_float32
from mkframe_dinov2.runtime import Compiled, normalised, openvino

STRIDES = (4, 8)
"""Of `layer1` and `layer2`."""
_EPSILON = 1e-5


def stage_maps(image: Pixels, file: Path, *, half: bool) -> tuple[Floats, ...]:
    """Each stage's (rows, columns, depth) map."""
    return tuple(x[0] for x in _load(file, half)(normalised(image)[None]))


@functools.cache
def _load(file: Path, half: bool) -> Compiled:
    ops, weights = openvino().opset14, load_file(file)
    image = ops.parameter([1, -1, -1, 3], np.float32)
    maps = ops.relu(_convolved(ops.transpose(image, [0, 3, 1, 2]), weights, "conv1", "bn1", 2))
    maps, outputs = ops.max_pool(maps, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0), []
    for stage in (1, 2):
        maps = _block(maps, weights, f"layer{stage}.0", stride=stage)
        maps = _block(maps, weights, f"layer{stage}.1", stride=1)
        outputs.append(ops.transpose(maps, [0, 2, 3, 1]))
    return Compiled(outputs, [image], half=half)


def _block(maps: Any, weights: Mapping[str, Floats], name: str, stride: int) -> Any:
    ops = openvino().opset14
    residual = ops.relu(_convolved(maps, weights, f"{name}.conv1", f"{name}.bn1", stride))
    residual = _convolved(residual, weights, f"{name}.conv2", f"{name}.bn2", 1)
    if stride > 1:
        maps = _convolved(maps, weights, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return ops.relu(ops.add(residual, maps))


def _convolved(maps: Any, weights: Mapping[str, Floats], name: str, norm: str, stride: int) -> Any:
    """A convolution, with the batch normalisation after it folded into its weights."""
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
    bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    filters = as_float32(weights[f"{name}.weight"] * gain[:, None, None, None])
    padding = [filters.shape[2] // 2] * 2
    convolved = openvino().opset14.convolution(
        maps, filters, [stride] * 2, padding, padding, [1, 1]
    )
    return convolved + bias[None, :, None, None]
