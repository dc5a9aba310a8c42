import dataclasses

import numpy as np

from mkframe.api import ScoredBoxes, boxes_of
from mkframe.ops import box_iou
from mkframe.pipeline.cascade import NOTHING
from mkframe.runtime.cache import Cache
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage
from mkframe.training.rejection import admitted


def views_of(run):
    images = [
        TrainingImage(record, run.model.cascade.scaling) for record in run.outcome.test.records
    ]
    return Batch(images, run.model.cascade, Cache.default()).views()


def test_narrowing_keeps_the_best_ten_boxes_of_an_object(tiny_run):
    proposer, stage = tiny_run.model.cascade.steps[:2]
    thorough = dataclasses.replace(
        stage, component=stage.component.model_copy(update={"narrow": False})
    )
    dropped = 0
    for view in views_of(tiny_run):
        for label in {item.label for item in view.objects} & set(tiny_run.model.classes):
            boxes = proposer.apply(view, {label: NOTHING})[label].boxes
            narrowed, exact = (
                ScoredBoxes(boxes, x.scores(view, label, boxes)) for x in (stage, thorough)
            )
            np.testing.assert_array_equal(narrowed.best(10).scores, exact.best(10).scores)
            dropped += np.count_nonzero(narrowed.scores != exact.scores)
    assert dropped > 0


def test_the_rejection_threshold_spares_most_boxes_and_loses_no_hit(tiny_run):
    cascade = tiny_run.model.cascade
    proposer, first, second, suppression = cascade.steps
    state = second.state.shared
    passed, offered, hits = 0, 0, np.zeros(2)
    for view in views_of(tiny_run):
        boxes = first.apply(view, proposer.apply(view, dict.fromkeys(cascade.classes, NOTHING)))
        passed += sum(len(admitted(boxes[x], state["rejection_thresholds"][x])) for x in boxes)
        offered += sum(map(len, boxes.values()))
        for place, own in enumerate((state, state | {"rejection_thresholds": {}})):
            scored = second.component.apply(view, boxes, own)
            for label, found in suppression.apply(view, scored).items():
                nearest = box_iou(boxes_of(view.objects, label), found.boxes).max(axis=1, initial=0)
                hits[place] += np.count_nonzero(nearest >= 0.5)
    assert passed < offered / 2
    assert hits[0] == hits[1] > 0
