"""Reverse-mode differentiation of the few operations that small convolutional heads need."""

from collections.abc import Callable, Sequence

import numpy as np

from mkframe.learning import convolution
from mkframe.ops.arrays import Floats

type Rule = Callable[[Floats], Floats]
"""Turns the gradient of an operation's result into that of one of its inputs."""


class Tensor:
    """An array and, if it depends on a weight that is being learned, how it was computed."""

    def __init__(self, value: Floats, *inputs: tuple[Tensor, Rule], learned: bool = False):
        self.value = value
        self.inputs = [(tensor, rule) for tensor, rule in inputs if tensor.learned]
        self.learned: bool = learned or bool(self.inputs)
        self.depth: int = max((tensor.depth + 1 for tensor, _ in self.inputs), default=0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def __add__(self, other: Tensor) -> Tensor:
        return Tensor(self.value + other.value, (self, self._summed), (other, other._summed))

    def __mul__(self, other: Tensor) -> Tensor:
        return Tensor(
            self.value * other.value,
            (self, lambda g: self._summed(g * other.value)),
            (other, lambda g: other._summed(g * self.value)),
        )

    def __matmul__(self, matrix: Tensor) -> Tensor:
        rows = self.value.reshape(-1, self.shape[-1])
        return Tensor(
            (rows @ matrix.value).reshape(*self.shape[:-1], -1),
            (self, lambda g: (g.reshape(len(rows), -1) @ matrix.value.T).reshape(self.shape)),
            (matrix, lambda g: rows.T @ g.reshape(len(rows), -1)),
        )

    def convolve(self, filters: Tensor, dilation: int = 1) -> Tensor:
        maps, size = self.value, filters.shape[:2]
        return Tensor(
            convolution.convolve(maps, filters.value, dilation),
            (self, lambda g: convolution.map_gradient(filters.value, g, dilation)),
            (filters, lambda g: convolution.filter_gradient(maps, g, size, dilation)),
        )

    def relu(self) -> Tensor:
        return Tensor(np.maximum(self.value, 0), (self, lambda g: g * (self.value > 0)))

    def mean(self, axis: int) -> Tensor:
        def rule(gradient: Floats) -> Floats:
            return np.broadcast_to(np.expand_dims(gradient / self.shape[axis], axis), self.shape)

        return Tensor(self.value.mean(axis), (self, rule))

    def max(self, axis: int) -> Tensor:
        top = self.value.max(axis, keepdims=True)
        return Tensor(
            top.squeeze(axis), (self, lambda g: np.expand_dims(g, axis) * (self.value == top))
        )

    def reshape(self, *shape: int) -> Tensor:
        return Tensor(self.value.reshape(shape), (self, lambda g: g.reshape(self.shape)))

    def swapaxes(self, first: int, second: int) -> Tensor:
        return Tensor(
            self.value.swapaxes(first, second), (self, lambda g: g.swapaxes(first, second))
        )

    def _summed(self, gradient: Floats) -> Floats:
        """Over the axes along which this tensor was broadcast."""
        if extra := gradient.ndim - self.value.ndim:
            rows = gradient.reshape(-1, int(np.prod(gradient.shape[extra:])))
            gradient = (np.ones(len(rows), rows.dtype) @ rows).reshape(gradient.shape[extra:])
        axes = tuple(i for i, size in enumerate(self.shape) if size < gradient.shape[i])
        return gradient.sum(axes, keepdims=True) if axes else gradient


def concatenate(tensors: Sequence[Tensor]) -> Tensor:
    """Along the last axis."""
    ends = np.cumsum([tensor.shape[-1] for tensor in tensors])
    parts = [np.s_[..., end - x.shape[-1] : end] for x, end in zip(tensors, ends, strict=True)]
    return Tensor(
        np.concatenate([tensor.value for tensor in tensors], axis=-1),
        *((x, lambda g, part=part: g[part]) for x, part in zip(tensors, parts, strict=True)),
    )


def backward(gradients: dict[Tensor, Floats]) -> dict[Tensor, Floats]:
    """From a loss's gradients for some results, its gradients for the weights behind them."""
    pending = dict(gradients)
    while (tensor := max(pending, key=lambda x: x.depth)).inputs:
        gradient = pending.pop(tensor)
        for source, rule in tensor.inputs:
            own = rule(gradient)
            pending[source] = pending[source] + own if source in pending else own
    return pending


def sigmoid(log_odds: Floats) -> Floats:
    """Probabilities from log-odds, without overflow."""
    return np.exp(-np.logaddexp(0, -log_odds))


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    powers = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -60))
    return powers / powers.sum(axis=-1, keepdims=True)
