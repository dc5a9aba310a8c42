"""Each built-in step, on data where it must help."""

from types import SimpleNamespace

import numpy as np
import pytest

from mkframe.api import Object, ScoredBoxes, View, boxes_of
from mkframe.learning import jitter_boxes
from mkframe.ops import box_iou
from mkframe.testing.scenes import CLASSES, SceneSet, learned, scenes
from mkframe_builtins.channels.color_names import ColorNames
from mkframe_builtins.channels.hog import Hog
from mkframe_builtins.classifiers import RegionNetwork, Svm
from mkframe_builtins.proposers import AnchorBoxes
from mkframe_builtins.rescorers import Calibration, Suppression, TunedSuppression

BLANK = View("blank", (5000, 5000), {}.__getitem__)
CHANNELS = ("hog", "color-names")


def box(x, y=0):
    return (x, y, x + 100, y + 100)


def fitted(step, images):
    """From pairs of an image's objects and its out-of-fold detections."""

    def map_detections(function):
        return (function(View("", BLANK.size, BLANK.source, tuple(x)), y) for x, y in images)

    return step.fit(SimpleNamespace(classes=list(images[0][1]), map_detections=map_detections))


def after_tuned_nms(objects, detections):
    state = fitted(TunedSuppression(), [(objects, detections)] * 5)
    return TunedSuppression().rescore(BLANK, detections, state)


def test_nms_keeps_the_best_of_each_cluster():
    found = {"a": ScoredBoxes([box(0), box(10), box(300), box(600)], [1, 2, 0, -1])}
    assert Suppression(keep=2).rescore(BLANK, found, {})["a"].scores.tolist() == [2, 0]


def test_tuned_nms_spares_objects_that_overlap_and_drops_duplicates_as_close():
    found = {"a": ScoredBoxes([box(0), box(38), box(500)], [3, 2, 1])}  # an IoU of 0.45
    crowded = after_tuned_nms([Object("a", box(x)) for x in (0, 38, 500)], found)
    assert crowded["a"].scores.tolist() == [3, 2, 1]
    found = {"a": ScoredBoxes([box(0), box(70), box(500)], [3, 2, 1])}  # and of 0.18
    apart = after_tuned_nms([Object("a", box(x)) for x in (0, 500)], found)
    assert apart["a"].scores.tolist() == [3, 1]


@pytest.mark.parametrize("both_are_there", [True, False])
def test_tuned_nms_lets_two_classes_share_a_place_only_if_they_do(both_are_there):
    found = {"a": ScoredBoxes([box(0)], [3]), "b": ScoredBoxes([box(2), box(500)], [2, 1])}
    objects = [Object("a", box(0)), Object("b", box(500)), *[Object("b", box(2))] * both_are_there]
    assert len(after_tuned_nms(objects, found)["b"]) == 1 + both_are_there


@pytest.mark.parametrize("count", [1, 300])
def test_tuned_nms_moves_a_box_that_misses_to_the_mean_of_its_neighbours(count):
    truth = np.array([box(200 * (n % 20) + 50, 200 * (n // 20)) for n in range(count)])
    shifts = np.multiply.outer([40, 16, 16, 16], [1, 0, 1, 0])
    scores = np.repeat([1.01, 1, 1, 1], count)
    found = {"a": ScoredBoxes(shifts[:, None] + truth, scores)}
    step = TunedSuppression(keep=None)
    state = fitted(step, [([Object("a", tuple(x)) for x in truth], found)])
    voted = step.rescore(BLANK, found, state)["a"].boxes
    assert voted == pytest.approx(truth + shifts.mean(axis=0), abs=0.5)


def scored_images(**classes):
    """For each class, an object under each hit's score, and a false positive under each other."""
    objects, found = [], {}
    for row, (label, (hits, false_positives, missed)) in enumerate(classes.items()):
        boxes = [box(110 * n, 110 * row) for n in range(len(hits) + len(false_positives))]
        objects += [Object(label, x) for x in boxes[: len(hits)] + [box(0, 4000)] * missed]
        found[label] = ScoredBoxes(boxes, np.concatenate([hits, false_positives]))
    return [(objects, found)]


def passed(images, label):
    """The scores, before calibration, of the detections over the class's threshold."""
    state, before = fitted(Calibration(), images), images[0][1]
    after = Calibration().rescore(BLANK, before, state)[label].scores
    return before[label].scores[after >= Calibration().thresholds(state)[label]]


def test_calibration_gives_each_score_its_share_of_hits(rng):
    scores = rng.normal(5, 2, 1500)
    chances = 1 / (1 + np.exp(-1.5 * (scores - 6)))
    hit = rng.random(1500) < chances
    images = scored_images(a=(scores[hit], scores[~hit], 0))
    after = Calibration().rescore(BLANK, images[0][1], fitted(Calibration(), images))["a"].scores
    assert after == pytest.approx(np.append(chances[hit], chances[~hit]), abs=0.06)


def test_a_weak_class_gets_the_threshold_of_its_best_f1(rng):
    hits, false_positives = rng.normal(1, 1, 200), rng.normal(-0.6, 1, 2000)

    def f1(least):
        return 2 * (hits >= least).sum() / (200 + (np.append(hits, false_positives) >= least).sum())

    least = passed(scored_images(a=(hits, false_positives, 0)), "a").min()
    assert f1(least) > max(map(f1, hits)) - 0.025


@pytest.mark.parametrize(
    "rare",
    [([-3.0, -3.1], -4.0, 2), ([-1.0], -1.0, 3), ([], -4.0, 3)],
    ids=["low", "buried", "unseen"],
)
def test_a_class_with_few_objects_passes_about_as_many_boxes(rng, rare):
    hits, level, missed = rare
    common = rng.normal(3, 1, 100), rng.normal(-3, 1, 300), 0
    images = scored_images(common=common, rare=(hits, rng.normal(level, 0.2, 200), missed))
    assert 2 <= len(passed(images, "rare")) <= 6


def test_carry_adds_the_earlier_score(monkeypatch):
    monkeypatch.setattr(Svm, "score", lambda self, view, boxes, state: np.array([1.0, 0.9]))
    found = {"a": ScoredBoxes([box(0), box(200)], [0, 2])}
    state = {"classes": {"a": {}}, "rejection_thresholds": {}}
    for carry, first, scores in ((0, 0, [1, 0.9]), (0.5, 200, [1.9, 1])):
        after = Svm.model_construct(carry=carry).apply(BLANK, found, state)["a"]
        assert (after.boxes[0, 0], after.scores) == (first, pytest.approx(scores))


@pytest.fixture(scope="module")
def training():
    return SceneSet({x.name: (x, learned(x)) for x in (Hog(), ColorNames())})


@pytest.fixture(scope="module")
def new_image(training):
    image, objects = scenes()[3]
    return training.view(np.roll(image, 7, axis=1)), boxes_of(objects) + np.array([7, 0, 7, 0])


def test_the_region_network_names_and_tightens_rough_boxes(training, new_image, rng):
    (view, truth), head = new_image, RegionNetwork(channels=CHANNELS, per_image=200, epochs=30)
    state = head.train(training)
    for label, own in zip(CLASSES, truth, strict=True):
        rough = jitter_boxes([Object(label, tuple(own))], 200, 0.3, view.size, rng)
        rough = rough[abs(box_iou(rough, own[None])[:, 0] - 0.5) < 0.1]
        given = dict.fromkeys(CLASSES, ScoredBoxes(rough, np.zeros(len(rough))))
        found = head.apply(view, given, state)
        assert box_iou(found[label].boxes, own[None]).mean() > 0.7
        assert [x for x in CLASSES if (found[x].scores > 0).any()] == [label]


def test_anchor_boxes_put_the_objects_first_and_follow_the_seed(training, new_image):
    (view, truth), proposer = new_image, AnchorBoxes(channels=CHANNELS, samples=4000, keep=6)
    first, second = (
        proposer.apply(view, dict.fromkeys(CLASSES), proposer.train(own))
        for own in (training, SceneSet(training.channels, seed=1))
    )
    assert first[CLASSES[0]] is first[CLASSES[1]]
    assert box_iou(truth, first[CLASSES[0]].boxes).max(axis=1).min() > 0.65
    assert (first[CLASSES[0]].scores != second[CLASSES[0]].scores).all()
