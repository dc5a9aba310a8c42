from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import mkframe
from mkframe.api import NegativeRule, Object, Record, ScoredBoxes, boxes_of
from mkframe.data.images import Scaling
from mkframe.pipeline.contracts.training import Training
from mkframe.recipe.schema import load_recipe
from mkframe.recipe.splits import read_split
from mkframe.runtime.cache import Cache
from mkframe.runtime.workers import Workers
from mkframe.training.batch import packed, unpacked
from mkframe.training.images import TrainingImage, balanced_subsets
from mkframe.training.memory import GB, plan
from mkframe.training.mining import positives
from mkframe.training.train import train_cascade
from mkframe_builtins.classifiers import Svm
from mkframe_builtins.rescorers import Calibration


def labelled(*objects):
    return TrainingImage(Record("a", Path(), objects, (1000, 400)), Scaling(500))


def test_positives_are_scaled_and_flipped_and_neither_truncated_nor_difficult():
    box = (0, 20, 100, 60)
    image = labelled(
        Object("a", box), Object("a", box, difficult=True), Object("a", box, truncated=True)
    )
    regions = positives([image], ["a"], Training(truncated=False), 100)["a"]
    assert [(r.image.flipped, r.box) for r in regions] == [
        (False, (0, 10, 50, 30)),
        (True, (450, 10, 500, 30)),
    ]
    assert len(positives([image], ["a"], Training(flip=False), 100)["a"]) == 2


def test_mirror_images_get_only_the_room_that_the_objects_leave():
    images = [labelled(Object("a", (x, 0, 100, 60))) for x in range(3)]
    regions = positives(images, ["a"], Training(), 4)["a"]
    assert [r.image.flipped for r in regions] == [False, False, False, True]


def test_mining_narrows_further_than_detection(tiny, tmp_path, monkeypatch):
    score, seen = Svm.score, set()

    def watched(self, view, boxes, state):
        seen.add(self.keep)
        return score(self, view, boxes, state)

    monkeypatch.setattr(Svm, "score", watched)
    settings = ["stages=1", "stages.0.keep=70", "training.negatives.per_image=2"]
    mkframe.run(tiny, settings=settings, out=tmp_path, workers=1)
    assert seen == {20, 70}


def test_hard_negatives_avoid_objects_and_each_other():
    starts = np.array([0, 6, 7, 8, 30, 50, 70])  # IoUs with the object: 1, 0.25, 0.18, ...
    candidates = ScoredBoxes([(x, 0, x + 10, 10) for x in starts], -starts)
    allowed = NegativeRule().allowed(candidates, [Object("a", (0, 0, 10, 10))], "a")
    assert NegativeRule().hardest(allowed).boxes[:, 0].tolist() == [7, 30, 50]


def test_subsets_have_like_shares_of_every_class(rng):
    labels = rng.choice(["common", "rare", "middling"], 301, p=[0.8, 0.04, 0.16])
    halves = balanced_subsets([labelled(Object(x, (0, 0, 9, 9))) for x in labels], 2)
    first, second = (Counter(p.record.objects[0].label for p in half) for half in halves)
    assert first + second == Counter(labels)
    assert all(abs(first[label] - second[label]) <= 1 for label in first)


@pytest.mark.parametrize("memory", [1, 2, 8, 64])
def test_the_plan_stays_under_the_budget_with_one_working_set_for_any_workers(memory):
    plans = [plan(Training(memory=memory), 18, workers) for workers in (1, 2, 16, 128)]
    assert all(budget.expected_bytes <= memory * GB for budget in plans)
    assert len({budget.working_set for budget in plans}) == 1


def test_the_working_set_is_bounded_and_keeps_its_positives(tiny, tmp_path, monkeypatch):
    fit, seen = Svm.fit, []

    def watched(self, regions, previous):
        seen.append((len(regions.positive), int(regions.positive.sum())))
        return fit(self, regions, previous)

    monkeypatch.setattr(Svm, "fit", watched)
    mkframe.run(
        tiny, settings=["training.working_set=33", "training.visits=2"], out=tmp_path, workers=1
    )
    sizes, kept_positives = zip(*seen, strict=True)
    assert len(seen) == 2 * 2 * 5  # classes, stages, rounds
    assert 22 < max(sizes) <= 33
    assert set(kept_positives) == {11}


def test_a_rescorer_learns_from_stages_that_have_not_seen_the_image(tiny, tmp_path, monkeypatch):
    """A narrow kernel scores its own training objects at the margin, and new ones lower."""
    best, fit = {}, Calibration.fit

    def watched(self, training):
        for kind in ("map_candidates", "map_detections"):
            scores = getattr(training, kind)(
                lambda view, found: (
                    found["ball"].scores[:1] if len(boxes_of(view.objects, "ball")) else []
                )
            )
            best[kind] = np.median(np.concatenate(list(scores)))
        return fit(self, training)

    monkeypatch.setattr(Calibration, "fit", watched)
    settings = [
        "stages=[{use: svm, kernel: {use: rbf-chi2, width: 0.3}}]",
        "rescorers=[nms, calibration]",
    ]
    mkframe.run(tiny, settings=settings, out=tmp_path, workers=1)
    assert 0 < best["map_detections"] < best["map_candidates"] - 0.05


@pytest.mark.parametrize(
    ("rescorers", "images", "folds"),
    [
        ("nms", 5, 0),
        ("calibration", 5, 1),
        ("calibration", 999, 3),
        ("joint-mkl, calibration", 5, 3),
    ],
)
def test_as_few_folds_as_are_needed_go_through_all_rounds(
    tiny, registry, tmp_path, monkeypatch, rescorers, images, folds
):
    fit, first_fits = Svm.fit, []

    def watched(self, regions, previous):
        first_fits.append(previous is None)
        return fit(self, regions, previous)

    monkeypatch.setattr(Svm, "fit", watched)
    settings = ["stages=[svm]", f"rescorers=[{rescorers}]", f"training.held_out_images={images}"]
    recipe = load_recipe(tiny, ["classes=[ball]", "training.visits=1", *settings], registry)
    split = read_split(recipe.data.train, need_images=True)
    trained = train_cascade(recipe, split, Cache(tmp_path), Workers())
    assert first_fits == [True, False, False] * (1 + folds)
    if folds:
        fitted = {image for fold in trained.folds[:folds] for image in fold.held_out}
        assert set(trained.out_of_fold()) == fitted


def test_boxes_that_classes_share_are_cached_once():
    shared, own = ScoredBoxes([(0, 0, 5, 5)] * 3, [3, 2, 1]), ScoredBoxes([(1, 1, 2, 2)], [7])
    arrays = packed([{"a": shared, "b": own, "c": shared}])
    (image,) = unpacked(arrays, "abc")
    assert len(arrays["boxes"]) == 4
    assert image["a"] is image["c"]
    assert [image[x].scores.tolist() for x in "ab"] == [[3, 2, 1], [7]]


def test_the_whole_cascade_gives_out_of_fold_detections(tiny, registry):
    recipe = load_recipe(
        tiny, ["stages=[{use: svm, kernel: {use: rbf-chi2, width: 0.3}}]"], registry
    )
    split = read_split(recipe.data.train, need_images=True)
    trained = train_cascade(recipe, split, Cache.default(), Workers(), cross_fit_all=True)
    images = [x for x in trained.images if len(boxes_of(x.objects, "ball"))]
    out_of_fold = trained.out_of_fold()
    unseen = np.median([out_of_fold[x]["ball"].scores[0] for x in images])
    seen = np.median([x["ball"].scores[0] for x in trained.runner.detect("", images)])
    assert set(out_of_fold) == set(trained.images)
    assert 0 < unseen < seen - 0.05
