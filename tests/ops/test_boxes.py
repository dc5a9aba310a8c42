import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mkframe.ops.boxes import ScoredBoxes, box_iou, in_parts, mirrored, ranking


def test_overlap_is_the_share_of_common_pixels():
    boxes = np.array([[0, 0, 10, 10], [5, 0, 15, 10], [10, 0, 20, 10], [3, 3, 3, 3]], float)
    np.testing.assert_allclose(box_iou(boxes[:1], boxes), [[1, 1 / 3, 0, 0]])


def test_mirroring_keeps_the_corners_in_order():
    assert mirrored(np.array([[0.0, 1, 4, 5]]), 10).tolist() == [[6, 1, 10, 5]]


@given(
    st.lists(st.sampled_from([-2.5, -0.0, 0.0, 1e-30, 1.0]) | st.floats(allow_nan=False, width=32))
)
def test_ranking_is_a_stable_descending_sort(scores):
    scores = np.array(scores, np.float32)
    assert ranking(scores).tolist() == np.argsort(-scores, kind="stable").tolist()


def test_suppression_equals_the_greedy_definition(every_build, rng):
    corners = rng.uniform(0, 80, (300, 2))
    found = ScoredBoxes(
        np.hstack([corners, corners + rng.uniform(5, 40, (300, 2))]), rng.random(300)
    )
    kept = []
    for i in np.argsort(-found.scores):
        if not (box_iou(found.boxes[[i]], found.boxes[kept]) > 0.4).any():
            kept.append(i)
    assert 64 < len(kept) < 250
    for keep in (10, 1000):
        np.testing.assert_array_equal(found.suppressed(0.4, keep).boxes, found.boxes[kept[:keep]])


@given(st.integers(0, 40), st.integers(1, 12))
def test_parts_hold_every_box_in_order_and_none_is_too_large(count, most):
    boxes = np.arange(4.0 * count).reshape(count, 4)
    parts = in_parts(boxes, most)
    assert np.concatenate(parts).tolist() == boxes.tolist()
    assert max(map(len, parts)) <= most


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("iou", [0, 0.3, 0.7])
def test_nms_of_many_boxes_keeps_what_comparing_all_pairs_keeps(rng, monkeypatch, iou):
    near = rng.integers(-50, 900, (5000, 2))
    sizes = rng.choice([0, 8, 20, 30, 400], (5000, 2), p=[0.01, 0.3, 0.3, 0.38, 0.01])
    found = ScoredBoxes(np.hstack([near, near + sizes]), rng.random(5000))
    in_grid = found.survivors(iou)
    monkeypatch.setattr("mkframe.ops.boxes._MANY_BOXES", 5000)
    assert in_grid.tolist() == found.survivors(iou).tolist()


def test_past_the_head_only_likely_local_maxima_stay():
    found = ScoredBoxes([(x, 0, x + 10, 10) for x in (0, 1, 2, 50, 51, 90)], [5, 4, 3, 2, 1, -1])
    assert found.head_and_peaks(2, 0).scores.tolist() == [5, 4, 2]
