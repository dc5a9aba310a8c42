import dataclasses

import numpy as np

from mkframe.api import boxes_of
from mkframe.ops import box_iou
from mkframe.pipeline.cascade import NOTHING
from mkframe.runtime.cache import Cache
from mkframe.training.batch import Batch, TrainingImage


def views_of(run):
    pictures = [
        TrainingImage(record, run.model.cascade.scaling) for record in run.outcome.test.records
    ]
    return Batch(pictures, run.model.cascade, Cache.default()).views()


def test_narrowing_keeps_the_best_ten_boxes_of_an_object(tiny_run):
    proposer, stage = tiny_run.model.cascade.steps[:2]
    thorough = dataclasses.replace(
        stage, component=stage.component.model_copy(update={"narrow": False})
    )
    dropped = 0
    for view in views_of(tiny_run):
        for label in {item.label for item in view.objects} & set(stage.states):
            boxes = proposer.apply(view, {label: NOTHING})[label]
            narrowed, exact = (step.score(view, label, boxes) for step in (stage, thorough))
            np.testing.assert_array_equal(narrowed.best(10).scores, exact.best(10).scores)
            dropped += np.count_nonzero(narrowed.scores != exact.scores)
    assert dropped > 0


def test_the_floor_spares_most_boxes_and_loses_no_hit(tiny_run):
    cascade = tiny_run.model.cascade
    proposer, first, second, suppression = cascade.steps
    floorless = dataclasses.replace(second, floors={})
    admitted, offered, hits = 0, 0, np.zeros(2)
    for view in views_of(tiny_run):
        boxes = first.apply(view, proposer.apply(view, dict.fromkeys(cascade.classes, NOTHING)))
        admitted += sum(len(second.admitted(label, found)) for label, found in boxes.items())
        offered += sum(map(len, boxes.values()))
        for place, stage in enumerate((second, floorless)):
            for label, found in suppression.apply(view, stage.apply(view, boxes)).items():
                nearest = box_iou(boxes_of(view.objects, label), found.boxes).max(axis=1, initial=0)
                hits[place] += np.count_nonzero(nearest >= 0.5)
    assert admitted < offered / 2
    assert hits[0] == hits[1] > 0
