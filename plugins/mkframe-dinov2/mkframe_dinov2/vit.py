"""DINOv2's vision transformer, as a graph that is built from its weights."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors.numpy import load_file

from mkframe.api import Floats, Pixels
from mkframe.ops import as_float32
from mkframe_dinov2.runtime import Compiled, normalised, openvino

PATCH = 14
LENGTH = 384
HEADS = 6
LAYERS = 12
_EPSILON = 1e-6


def patch_tokens(image: Pixels, file: Path, layers: tuple[int, ...], *, half: bool) -> Floats:
    """(rows, columns, layers × 384), for an image of whole patches. Layers count from 1.

    Each layer's tokens go through the network's last normalisation.
    """
    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    patches = normalised(image).reshape(rows, PATCH, columns, -1).swapaxes(1, 2)
    network, positions = _load(file, layers, half)
    down, across = (_cubic_weights(len(positions), size) for size in (rows, columns))
    positions = across @ np.tensordot(down, positions, 1)
    tokens = network(*(x.reshape(1, rows * columns, -1) for x in (patches, positions)))
    return np.concatenate(tokens, axis=2)[0, 1:].reshape(rows, columns, -1)


def _cubic_weights(size: int, new_size: int) -> Any:
    """(new_size, size): the matrix of bicubic interpolation along one axis."""
    identity = np.eye(size, dtype=np.float32)
    return cv2.resize(identity, (size, new_size), interpolation=cv2.INTER_CUBIC)


@functools.cache
def _load(file: Path, layers: tuple[int, ...], half: bool) -> tuple[Compiled, Any]:
    """The network, and the position embeddings of the grid that it was trained on."""
    ops, weights = openvino().opset14, load_file(file)
    patches, positions = (ops.parameter([1, -1, x], np.float32) for x in (3 * PATCH**2, LENGTH))
    embedding = "embeddings.patch_embeddings.projection"
    filters = weights[f"{embedding}.weight"].transpose(0, 2, 3, 1).reshape(LENGTH, -1)
    learned = weights["embeddings.position_embeddings"][0]
    class_token = ops.constant(weights["embeddings.cls_token"] + learned[0])
    tokens = _linear(patches, filters, weights[f"{embedding}.bias"]) + positions
    tokens, outputs = ops.concat([class_token, tokens], 1), []
    for layer in range(max(layers)):
        prefix = f"encoder.layer.{layer}."
        own = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
        tokens = _block(tokens, own)
        if layer + 1 in layers:
            outputs.append(_layer_norm(tokens, weights, "layernorm"))
    side = round(len(learned) ** 0.5)
    return Compiled(outputs, [patches, positions], half=half), learned[1:].reshape(side, side, -1)


def _block(tokens: Any, weights: Mapping[str, Floats]) -> Any:
    ops = openvino().opset14

    def linear(inputs: Any, name: str, scale: Any = 1.0) -> Any:
        matrix, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return _linear(inputs, (matrix.T * scale).T, bias * scale)

    def by_head(inputs: Any) -> Any:
        return ops.transpose(ops.reshape(inputs, [0, 0, HEADS, -1], True), [0, 2, 1, 3])

    inputs = _layer_norm(tokens, weights, "norm1")
    queries = by_head(linear(inputs, "attention.attention.query", (LENGTH // HEADS) ** -0.5))
    keys, values = (by_head(linear(inputs, f"attention.attention.{x}")) for x in ("key", "value"))
    attention = ops.softmax(ops.matmul(queries, keys, False, True), 3)
    mixed = ops.transpose(ops.matmul(attention, values, False, False), [0, 2, 1, 3])
    mixed = ops.reshape(mixed, [0, 0, LENGTH], True)
    tokens = tokens + linear(mixed, "attention.output.dense", weights["layer_scale1.lambda1"])
    hidden = ops.gelu(linear(_layer_norm(tokens, weights, "norm2"), "mlp.fc1"), "erf")
    return tokens + linear(hidden, "mlp.fc2", weights["layer_scale2.lambda1"])


def _linear(inputs: Any, matrix: Floats, bias: Floats) -> Any:
    return openvino().opset14.matmul(inputs, as_float32(matrix), False, True) + bias[None, None]


def _layer_norm(tokens: Any, weights: Mapping[str, Floats], name: str) -> Any:
    standard = openvino().opset14.mvn(tokens, [2], True, _EPSILON, "inside_sqrt")
    return standard * weights[f"{name}.weight"][None, None] + weights[f"{name}.bias"][None, None]
