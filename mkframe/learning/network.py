"""An MLP with one hidden layer, which classifies a box and gives the offsets that improve it."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.learning.autograd import softmax
from mkframe.learning.samples import Samples
from mkframe.ops.arrays import Floats, as_float32
from mkframe.runtime.compiled import load_loops
from mkframe.runtime.statefile import State, storable

_loops = load_loops(__name__)

MEMBERS = 2
BATCH = 256
FEWEST_STEPS = 100
RATE = 3e-3
DECAY = 0.05
DROPOUT = 0.2
OFFSET_UNIT = 0.2
"""A typical offset. The loss on one is quadratic up to half of this, and linear beyond."""
_MOMENTUM, _MEMORY = 0.9, 0.99


@storable
@dataclass(frozen=True)
class Network:
    """Each layer's last row is its bias. The outputs are the background, the classes, 4 offsets."""

    hidden: Floats
    output: Floats

    @classmethod
    def mean(cls, networks: Sequence[Network]) -> Network:
        """One wide network that gives the mean of their outputs."""
        bias = sum(network.output[-1:] for network in networks)
        output = np.vstack([*(network.output[:-1] for network in networks), bias])
        return cls(np.hstack([x.hidden for x in networks]), as_float32(output / len(networks)))

    def __call__(self, features: Floats) -> tuple[Floats, Floats]:
        """For (n, length) features: (n, classes) log-odds, and (n, 4) offsets."""
        outputs = _layer(np.maximum(_layer(features, self.hidden), 0), self.output)
        logits, offsets = outputs[:, :-4], outputs[:, -4:] * OFFSET_UNIT
        if logits.shape[1] == 2:
            return logits[:, 1:] - logits[:, :1], offsets
        shares = softmax(logits.astype(np.float64))[:, 1:]
        return as_float32(np.log((shares + 1e-30) / (1 - shares + 1e-15))), offsets


def train_mlp(
    run: Callable[..., Iterable[Network]],
    samples: Samples,
    classes: int,
    width: int,
    epochs: float,
    seed: int = 0,
) -> Network:
    """The mean of a few narrow networks, which `run` trains as `TrainingSet.map` would."""
    steps = max(round(epochs * len(samples) / BATCH), FEWEST_STEPS)
    train = functools.partial(_train_member, classes, -(-width // MEMBERS), steps, seed)
    return Network.mean(list(run(train, range(MEMBERS), {"samples": samples})))


def _train_member(
    classes: int, width: int, steps: int, seed: int, common: State, number: int
) -> Network:
    """By AdamW on standardised features, at a rate that rises briefly and then falls to 0."""
    samples, rng = common["samples"], np.random.default_rng([number, seed % 2**32])
    count, length = samples.codes.shape
    some = as_float32(samples.codes[:: max(1, count // 4000)])
    mean, spread = some.mean(axis=0), some.std(axis=0)
    gain = 1 / (spread + 0.3 * spread.mean() + 1e-6)
    layers = [
        as_float32(rng.normal(0, length**-0.5, (length + 1, width))),
        np.zeros((width + 1, classes + 5), np.float32),
    ]
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
    order = np.concatenate([rng.permutation(count) for _ in range(-(-steps * BATCH // count))])
    # A wide input adds up the steps of many weights.
    rates = RATE * min(1, (400 / length) ** 0.5), RATE
    inputs = np.empty((BATCH, length), np.float32)
    for step, rows in enumerate(order[: steps * BATCH].reshape(steps, BATCH), 1):
        batch = samples[rows]
        _loops.standardise(batch.codes, mean, gain, inputs)
        kept = (rng.random((BATCH, width), np.float32) > DROPOUT) / np.float32(1 - DROPOUT)
        pace = min(step / 30, 1) * (1 + np.cos(np.pi * step / steps)) / 2
        gradients = loss_gradients(Network(*layers), inputs, kept, batch)
        for layer, gradient, moment, rate in zip(layers, gradients, moments, rates, strict=True):
            _adam_step(layer, gradient, *moment, float(rate * pace), step)
    weights = layers[0][:-1] * gain[:, None]
    hidden = np.vstack([weights * samples.CODES_IN_ONE, layers[0][-1] - mean @ weights])
    return Network(as_float32(hidden), layers[1])


def loss_gradients(network: Network, inputs: Floats, kept: Floats, batch: Samples) -> list[Floats]:
    """Of the mean cross-entropy, plus a Huber loss on the offsets of the boxes on an object."""
    gate = kept * ((hidden := _layer(inputs, network.hidden)) > 0)
    hidden *= gate
    errors = _layer(hidden, network.output)
    errors[:, :-4] = softmax(errors[:, :-4])
    errors[:, 0] -= 1 - batch.quality
    errors[np.arange(len(errors)), batch.classes + 1] -= batch.quality
    errors[:, -4:] = np.clip(errors[:, -4:] - batch.offsets / OFFSET_UNIT, -0.5, 0.5)
    errors[:, -4:] *= batch.quality[:, None] > 0
    errors /= len(errors)
    before = (errors @ network.output[:-1].T) * gate
    return [_layer_gradient(inputs, before), _layer_gradient(hidden, errors)]


def _layer(inputs: Floats, layer: Floats) -> Floats:
    outputs = inputs @ layer[:-1]
    outputs += layer[-1]
    return outputs


def _layer_gradient(inputs: Floats, errors: Floats) -> Floats:
    gradient = np.empty((inputs.shape[1] + 1, errors.shape[1]), errors.dtype)
    np.matmul(inputs.T, errors, out=gradient[:-1])
    gradient[-1] = errors.sum(axis=0)
    return gradient


def _adam_step(
    layer: Floats, gradient: Floats, first: Floats, second: Floats, rate: float, step: int
) -> None:
    scale = rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
    arrays = (array.reshape(-1) for array in (layer, gradient, first, second))
    _loops.adam_step(*arrays, _MOMENTUM, _MEMORY, scale, 1 - rate * DECAY)
