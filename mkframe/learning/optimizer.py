"""Trains a network by Muon (Jordan et al., 2024), with Adam for biases and output layers.

Muon steps along the nearest orthogonal matrix to a layer's momentum, so weak directions are learned
as fast as strong ones. Our networks then need neither batch normalisation nor whitened inputs.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from mkframe.learning.autograd import Tensor, backward
from mkframe.learning.layers import Layers
from mkframe.ops.arrays import Floats, as_float32

type LossGradients = Callable[[Layers], dict[Tensor, Floats]]
"""Runs a network on one batch, and gives the loss's gradient for each of its outputs."""

RATE = 6e-3
WEIGHT_DECAY = 0.1
WARM_UP_STEPS = 20
COOL_DOWN = 0.7
"""The share of the steps, at the end, over which the rate falls to 0."""
BY_ADAM = ("output", "position")
"""Matrices whose names begin so are no hidden layers."""
_MOMENTUM, _MEMORY = 0.9, 0.99
_NEGLIGIBLE = 1e-12


def train_network(
    batches: Iterable[LossGradients],
    steps: int,
    rng: np.random.Generator,
    start: Mapping[str, Floats],
) -> dict[str, Floats]:
    """The weights after one step on each of the first `steps` batches.

    Those that `start` lacks are drawn at random.
    """
    weights = {name: weight.copy() for name, weight in start.items()}
    moments: dict[str, Floats] = {}
    for step, loss_gradients in zip(range(1, steps + 1), batches, strict=False):
        layers = Layers(weights, rng)
        # Products of tiny gradients would be subnormal numbers, which are slow.
        outputs = {x: g * (np.abs(g) > _NEGLIGIBLE) for x, g in loss_gradients(layers).items()}
        gradients = backward({x: as_float32(g) for x, g in outputs.items()})
        rate = RATE * min(step / WARM_UP_STEPS, 1, (steps + 1 - step) / (COOL_DOWN * steps))
        for name, tensor in layers.used.items():
            weight, gradient = weights[name], gradients[tensor]
            if name not in moments:
                moments[name] = np.zeros((2, *weight.shape), np.float32)
            mean, square = moments[name]
            mean += (1 - _MOMENTUM) * (gradient + _NEGLIGIBLE - mean)
            if weight.ndim > 1 and not name.startswith(BY_ADAM):
                matrix = (mean + (1 - _MOMENTUM) * (gradient - mean)).reshape(-1, weight.shape[-1])
                # The factor gives it the size of Adam's step.
                change = orthogonalised(matrix).reshape(weight.shape) * max(matrix.shape) ** 0.5 / 5
            else:
                square += (1 - _MEMORY) * (gradient**2 + _NEGLIGIBLE**2 - square)
                change = mean / (1 - _MOMENTUM**step)
                change /= np.sqrt(square / (1 - _MEMORY**step)) + 1e-8
            weight -= rate * (change + WEIGHT_DECAY * weight if weight.ndim > 1 else change)
    return weights


def orthogonalised(matrix: Floats) -> Floats:
    """The matrix with its singular values brought near 1, by Newton-Schulz iterations."""
    if len(matrix) < matrix.shape[1]:
        return orthogonalised(matrix.T).T
    # Each iteration multiplies by a polynomial in the Gram matrix, so only that need be followed.
    gram = matrix.T @ matrix
    norm = float(np.trace(gram)) + 1e-30
    gram, identity = gram / norm, np.eye(len(gram), dtype=matrix.dtype)
    product = identity / norm**0.5
    for _ in range(4):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        gram, product = factor @ gram @ factor, product @ factor
    return matrix @ product
