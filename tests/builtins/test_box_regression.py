import numpy as np

import mkframe
from mkframe.api import ScoredBoxes, boxes_of
from mkframe.learning import jitter_boxes
from mkframe.ops import box_iou
from mkframe.testing.scenes import CLASSES, SceneSet, learned, scenes
from mkframe_builtins.channels.color_names import ColorNames
from mkframe_builtins.channels.hog import Hog
from mkframe_builtins.rescorers.box_regression import BoxRegression


def test_boxes_in_a_new_image_move_onto_their_objects_and_keep_their_scores(rng):
    training = SceneSet({x.name: (x, learned(x)) for x in (Hog(), ColorNames())})
    regression = BoxRegression(pyramid=(4,))
    state = regression.fit(training)
    image, objects = scenes()[3]
    view, shift = training.view(np.roll(image, 7, axis=1)), np.array([7, 0, 7, 0])
    for item in objects:
        truth = boxes_of([item]) + shift
        boxes = jitter_boxes([item._replace(box=tuple(truth[0]))], 50, 0.25, view.size, rng)
        given = ScoredBoxes(boxes, rng.random(50))
        found = regression.rescore(view, {item.label: given}, state)[item.label]
        assert box_iou(found.boxes, truth).mean() > box_iou(boxes, truth).mean() + 0.15
        assert (found.scores == given.scores).all()
    assert set(state) == set(CLASSES)


def test_before_a_stage_it_tightens_the_candidates(tiny, tmp_path):
    settings = [
        "proposer={use: sliding-window, step: 0.4, shapes: 2, keep: 40, rounds: 0}",
        "stages=[{use: box-regression, samples: 3000}, svm]",
    ]
    run = mkframe.run(tiny, settings=settings, out=tmp_path, workers=1)
    best = np.concatenate(list(run.outcome.diagnosis.by_step.values())).mean(axis=0)
    assert best[1] > best[0] + 0.03
    assert run.map > 0.6
