import numpy as np
import pytest

import mkframe
from mkframe.api import ScoredBoxes, boxes_of
from mkframe.learning import jitter_boxes
from mkframe.ops import box_iou
from mkframe.pipeline.cascade import NOTHING
from mkframe.runtime.cache import Cache
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage


@pytest.fixture(scope="module")
def refined(tiny, tmp_path_factory):
    """The head, and a function that gives it one class's boxes in a test image."""
    settings = ["stages+={use: refining-head, steps: 150}"]
    run = mkframe.run(tiny, out=tmp_path_factory.mktemp("refined"), settings=settings, workers=1)
    cascade = run.model.cascade
    images = [TrainingImage(x, cascade.scaling) for x in run.outcome.test.records]

    def refine(view, label, boxes, scores):
        given = dict.fromkeys(cascade.classes, NOTHING) | {label: ScoredBoxes(boxes, scores)}
        return cascade.steps[3].apply(view, given)

    views = Batch(images, cascade, Cache.default()).views()
    return refine, [(x, y) for x in views for y in x.objects if y.label in cascade.classes]


def test_it_tightens_loose_boxes(refined, rng):
    (refine, objects), gains = refined, []
    for view, item in objects:
        for box in jitter_boxes([item], 4, 0.25, view.size, rng)[:, None]:
            placed = refine(view, item.label, box, [0])[item.label].boxes
            gains.append(np.diff(box_iou(boxes_of([item]), np.vstack([box, placed]))))
    assert np.mean(gains) > 0.08


def test_a_box_keeps_its_class_and_scores_less_in_the_wrong_one(refined):
    (refine, objects), right = refined, []
    for view, item in objects:
        other = {"ball": "star", "star": "ball"}[item.label]
        own, wrong = (refine(view, label, [item.box], [0]) for label in (item.label, other))
        assert (len(wrong[other]), len(wrong[item.label])) == (1, 0)
        right.append(own[item.label].scores[0] > wrong[other].scores[0])
    assert np.mean(right) > 0.9


def test_the_earlier_margin_is_carried(refined):
    refine, ((view, item), *_) = refined
    high, low = (refine(view, item.label, [item.box], [x])[item.label].scores for x in (1, 0.5))
    assert high - low == pytest.approx(3, abs=1e-4)
