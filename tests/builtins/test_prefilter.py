import numpy as np
import pytest

from mkframe.api import Classifier, Grid, Packed, Regions, View, Words
from mkframe.ops import areas, as_float32, ranking
from mkframe.runtime.threads import one_thread
from mkframe_builtins.classifiers.prefilter import estimate

SIZE, GRID, WORDS = (300, 200), Grid(40, 60, 5), 40


def patchy(rng, layers):
    """Words that repeat among neighbours, as in a photograph."""
    patches = rng.integers(WORDS, size=(8, 12)).repeat(5, axis=0).repeat(5, axis=1)
    noise = rng.integers(WORDS, size=(layers, *patches.shape))
    return np.where(rng.random(noise.shape) < 0.4, patches, noise)


def view_of(rng, scattered=False):
    at = GRID.points if scattered else GRID
    maps = {"one": Words(patchy(rng, 1), WORDS, at), "three": Words(patchy(rng, 3), WORDS, GRID)}
    return View("", SIZE, maps.get)


def some_boxes(rng, count):
    sides = np.exp(rng.uniform(np.log(25), np.log(190), (count, 2)))
    corners = rng.random((count, 2)) * (SIZE - sides)
    return as_float32(np.hstack([corners, corners + sides]))


@pytest.fixture
def fitted(registry, rng):
    svm = Classifier.model_validate({"use": "svm", "keep": 20, "cost": 1}, context=registry)
    svm = svm.model_copy(update={"channels": ("one", "three"), "pyramid": (1, 2, 4)})
    boxes = some_boxes(rng, 600)
    pooled = [view_of(rng).pool(box[None], svm.blocks) for box in boxes]
    blocks = [Packed.of(np.concatenate(rows)) for rows in zip(*pooled, strict=True)]
    with one_thread():
        return svm, svm.fit(Regions(blocks, np.arange(600) < 200, boxes=boxes), None).state


def test_the_estimate_is_the_weights_times_the_pooled_histograms(every_build, fitted, rng):
    prefilter, view, boxes = fitted[1]["prefilter"], view_of(rng), some_boxes(rng, 100)
    by_size = sum(
        np.einsum(
            "ncw,wsc->ns",
            view.integral(name).pool(boxes, 4, "l1").reshape(100, 16, WORDS),
            own["weights"].reshape(WORDS, 3, 16),
        )
        for name, own in prefilter["channels"].items()
    )
    pairs = zip(np.log(areas(boxes)), by_size, strict=True)
    expected = [np.interp(area, prefilter["sizes"], row) for area, row in pairs]
    np.testing.assert_allclose(estimate(view, boxes, prefilter), expected, atol=1e-3)


def test_the_estimate_follows_the_svm_and_passes_its_best_boxes(fitted, rng):
    (svm, state), view, boxes = fitted, view_of(rng), some_boxes(rng, 1000)
    exact = svm.model_copy(update={"narrow": False}).score(view, boxes, state)
    assert np.corrcoef(estimate(view, boxes, state["prefilter"]), exact)[0, 1] > 0.8
    passed = svm.score(view, boxes, state) > -1500
    assert passed.sum() == 79
    assert passed[ranking(exact)[:5]].all()


def test_an_svm_that_rests_on_scattered_words_has_no_estimate(fitted, rng):
    view = view_of(rng, scattered=True)
    assert estimate(view, some_boxes(rng, 10), fitted[1]["prefilter"]) is None
