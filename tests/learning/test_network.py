import numpy as np
import pytest
from scipy.special import huber, log_softmax

from mkframe.api import Object
from mkframe.learning import Network, Samples, train_mlp
from mkframe.learning import network as learning
from mkframe.ops import apply_offsets, box_offsets
from mkframe.testing.scenes import SceneSet


def test_gradients_are_those_of_the_loss(rng):
    inputs, kept = rng.normal(size=(9, 5)), rng.random((9, 6))
    quality = rng.random(9) * (np.arange(9) % 3 > 0)
    batch = Samples(inputs, rng.integers(2, size=9), quality, rng.normal(0, 0.2, (9, 4)))
    layers = [rng.normal(size=(6, 6)), rng.normal(size=(7, 7)) / 3]

    def loss():
        hidden = np.maximum(inputs @ layers[0][:-1] + layers[0][-1], 0) * kept
        outputs = hidden @ layers[1][:-1] + layers[1][-1]
        logs = log_softmax(outputs[:, :3], axis=1)
        entropy = -(1 - quality) * logs[:, 0] - quality * logs[np.arange(9), batch.classes + 1]
        misses = huber(0.5, outputs[:, 3:] - batch.offsets / learning.OFFSET_UNIT).sum(axis=1)
        return (entropy + misses * (quality > 0)).mean()

    gradients = learning.loss_gradients(Network(*layers), inputs, kept, batch)
    for layer, gradient in zip(layers, gradients, strict=True):
        for place in np.ndindex(layer.shape):
            before = loss()
            layer[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-4)


@pytest.mark.usefixtures("every_build")
def test_it_learns_what_no_line_can_separate(rng):
    points = rng.uniform(-2, 2, (3000, 2))
    on_object, second = points.prod(axis=1) > 0, points[:, 0] > 0
    offsets = np.tile(points / 10, 2)
    samples = Samples(np.rint(16 * points).astype(np.int8), second * 1, on_object * 1.0, offsets)
    network = train_mlp(SceneSet({}).map, samples, 2, 64, 70)
    odds, found = network(points.astype(np.float32))
    expected = np.column_stack([on_object & ~second, on_object & second])
    assert ((odds > 0) == expected).mean() > 0.97
    assert np.abs(found - offsets)[on_object].mean() < 0.02


def test_it_follows_the_seed(rng):
    codes = rng.integers(-9, 9, (50, 3), np.int8)
    samples = Samples(codes, np.zeros(50, int), rng.random(50), np.zeros((50, 4)))
    first, again, other = (train_mlp(SceneSet({}).map, samples, 1, 4, 1, x) for x in (0, 0, 1))
    assert (first.hidden == again.hidden).all()
    assert (first.hidden != other.hidden).all()


def test_offsets_lead_to_their_target():
    boxes, targets = np.array([[10.0, 20, 50, 40]]), np.array([[15.0, 10, 45, 60]])
    np.testing.assert_allclose(
        apply_offsets(boxes, box_offsets(targets, boxes), (99, 99)), targets, 1e-5
    )


def test_samples_grade_boxes_and_avoid_difficult_objects_and_crowds():
    objects = [
        Object("b", (0, 0, 10, 10)),
        Object("a", (20, 0, 30, 10), difficult=True),
        Object("a", (40, 0, 90, 50), difficult=True, crowd=True),
    ]
    boxes = np.array(
        [(0, 0, 10, 10), (0, 0, 10, 5), (20, 0, 30, 10), (50, 0, 55, 5), (0, 60, 9, 69)]
    )
    samples = Samples.of(boxes * 1.0, lambda x: x[:, 3:] / 16, objects, ["a", "b"], (0.4, 0.6))
    assert samples.codes.ravel().tolist() == [10, 5, 69]
    assert samples.quality.tolist() == [1, 0.5, 0]
    assert samples.classes[:2].tolist() == [1, 1]
