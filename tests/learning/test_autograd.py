import numpy as np
import pytest

from mkframe.learning import Layers, Tensor, concatenate, train_network
from mkframe.learning.autograd import backward
from mkframe.learning.optimizer import orthogonalised


def network(layers, grids):
    """It uses every operation."""
    maps = layers.convolution("input", Tensor(grids), 32, (1, 1)) + layers.weight("at", (4, 32), 1)
    maps = layers.residual_blocks(maps * layers.weight("gate", (3, 1, 1, 32), 1), (1, 2))
    pooled = concatenate([maps.mean(1), maps.max(2)]).swapaxes(1, 2).reshape(3, -1)
    return layers.linear("output", pooled.relu(), 5)


def test_gradients_agree_with_finite_differences(rng):
    grids, direction = rng.normal(size=(3, 4, 4, 6)).astype("f"), rng.normal(size=(3, 5))
    layers = Layers({}, rng)
    gradients = backward({network(layers, grids): direction.astype("f")})
    assert len(gradients) == len(layers.weights) == 10
    for name, tensor in layers.used.items():
        length = np.linalg.norm(gradients[tensor])
        step = 2e-3 * gradients[tensor] / length
        above, below = (
            network(Layers(layers.weights | {name: tensor.value + x}), grids).value
            for x in (step, -step)
        )
        assert np.vdot(above - below, direction) / 4e-3 == pytest.approx(length, rel=0.03), name


@pytest.mark.parametrize("shape", [(200, 32), (16, 90)])
def test_orthogonalising_evens_the_singular_values_and_keeps_the_directions(rng, shape):
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    matrix = (left * np.geomspace(1e-3, 5e-5, min(shape)) @ right).astype("f")
    values = left.T @ orthogonalised(matrix) @ right.T
    np.testing.assert_allclose(values, 0.93 * np.eye(min(shape)), atol=0.3)


def test_training_learns_xor_and_leaves_its_start_alone(rng):
    inputs = rng.normal(size=(256, 2)).astype("f")
    wanted = np.sign(inputs.prod(axis=1, keepdims=True))

    def forward(layers):
        return layers.linear("output", layers.linear("hidden", Tensor(inputs), 32).relu(), 1)

    def batch(layers):
        outputs = forward(layers)
        return {outputs: (outputs.value - wanted) / len(inputs)}

    weights = train_network([batch] * 300, 300, rng, {})
    assert (np.sign(forward(Layers(weights)).value) == wanted).mean() > 0.9
    before = weights["hidden"].copy()
    further = train_network([batch] * 5, 5, rng, weights)
    np.testing.assert_array_equal(weights["hidden"], before)
    assert 0 < np.abs(further["hidden"] - before).max() < 0.05
