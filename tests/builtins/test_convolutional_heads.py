import numpy as np
import pytest

import mkframe
from mkframe.api import ScoredBoxes, boxes_of
from mkframe.learning import jitter_boxes
from mkframe.ops import box_iou
from mkframe.runtime.cache import Cache
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage
from mkframe_builtins.classifiers.box_head import BoxHead
from mkframe_builtins.proposers.dense_network import Targets


@pytest.fixture(scope="module")
def views(trained):
    cascade = trained.model.cascade
    images = [TrainingImage(x, cascade.scaling) for x in trained.outcome.test.records]
    return [x for x in Batch(images, cascade, Cache.default()).views() if x.objects]


def best_ious(view, boxes):
    return box_iou(boxes_of(view.objects), boxes).max(axis=1)


def test_the_dense_head_covers_the_objects_with_few_boxes(trained, views):
    step = trained.model.cascade.steps[0]
    found = [step.component.propose(x, ["a"], 10, step.state.shared)["a"][:10] for x in views]
    assert min(best_ious(x, own.boxes).min() for x, own in zip(views, found, strict=True)) > 0.5


def test_the_box_head_tightens_loose_boxes_and_ranks_the_tight_ones_first(trained, views, rng):
    step, gains, results = trained.model.cascade.steps[1], [], []
    for view in views:
        for box in jitter_boxes(view.objects, 8, 0.25, view.size, rng)[:, None]:
            placed, scores = step.component.predict(view, ScoredBoxes(box, [3]), step.state.shared)
            results.append((best_ious(view, placed).max(), scores.max()))
            gains.append(results[-1][0] - best_ious(view, box).max())
    assert np.mean(gains) > 0.1
    assert np.corrcoef(np.transpose(results))[0, 1] > 0.4


def test_the_box_head_carries_the_proposers_score(trained, views):
    step, box = trained.model.cascade.steps[1], boxes_of(views[0].objects)[:1]
    sure, unsure = (
        step.component.predict(views[0], ScoredBoxes(box, [x]), step.state.shared)[1].max()
        for x in (3, -3)
    )
    assert sure > unsure + 1


def test_a_channel_of_words_serves_both_heads(own_data, quick, tmp_path):
    settings = [*quick, "channels=[{use: phow-color, words: 40, samples: 4000}]", "rescorers=[nms]"]
    assert mkframe.train(own_data, tmp_path, settings=settings, workers=1).map > 0.5


def test_a_grid_answers_for_objects_of_its_size_near_their_centres():
    boxes = np.array([(1, 1, 5, 5), (0, 0, 16, 16), (12, 11, 11, 12), (40, 40, 44, 44)], float)
    coarse, finest = (Targets.of(boxes, np.arange(4), 16, finest=x) for x in (False, True))
    assert sorted(zip(coarse.rows, coarse.columns, strict=True)) == [(2, 2), (2, 3), (3, 2), (3, 3)]
    assert (set(coarse.classes), set(finest.classes)) == ({0}, {0, 2})
    assert finest.boxes[-1].tolist() == [11, 11, 12, 12]


@pytest.mark.parametrize(("enough", "images"), [(96, 27), (7, 6), (3, 3), (0, 3)])
def test_few_images_get_copies_up_to_enough(enough, images):
    class Three:
        all_images = 3

        def augmented(self, copies):
            return 3 * (1 + copies)

    head = BoxHead(enough_images=enough)
    assert head.with_copies(Three()) == images
    assert head.scarcity(Three()) == pytest.approx(1 - 3 / enough if enough else 0)


def test_the_discriminant_alone_names_the_classes(own_data, quick, views, tmp_path):
    settings = [*quick, "stages.0.enough_images=49", "rescorers=[nms]"]
    step = mkframe.train(own_data, tmp_path, settings=settings, workers=1).model.cascade.steps[1]
    state, right = step.state.shared | {"discriminant_share": 1.0}, []
    for view in views:
        for item in view.objects:
            _, scores = step.component.predict(view, ScoredBoxes([item.box], [3]), state)
            right.append(state["classes"][scores.argmax()] == item.label)
    assert np.mean(right) > 0.8
