import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mkframe.data.annotations import Object, Record, boxes_of
from mkframe.data.results.found import Found
from mkframe.evaluation.intervals import interval, resampled_aps
from mkframe.evaluation.precision_recall import average_precision, pr_curve, score
from mkframe.ops.boxes import box_iou

BOXES = st.tuples(*[st.integers(0, 2)] * 2, *[st.integers(3, 5)] * 2)
IMAGES = st.lists(
    st.lists(
        st.builds(Object, st.just("a"), BOXES, st.booleans(), crowd=st.just(False)), max_size=3
    ),
    min_size=3,
    max_size=3,
)
ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), BOXES), max_size=15)


def scored(images, rows, metric):
    records = [Record(str(n), None, tuple(objects)) for n, objects in enumerate(images)]
    return score({"a": Found.from_rows([(i, s, *box) for i, s, box in rows])}, records, metric)


def one_by_one(images, rows, metric):
    taken, hits, points = set(), 0, []
    objects = sum(not item.difficult for image in images for item in image)
    for image, _, box in sorted(rows, key=lambda row: -row[1]):
        overlap = box_iou(np.array([box], float), boxes_of(images[image]))[0]
        if overlap.max(initial=0) >= 0.5:
            if images[image][overlap.argmax()].difficult:
                continue
            hits += (image, overlap.argmax()) not in taken
            taken.add((image, overlap.argmax()))
        points.append((hits / objects, hits / (len(points) + 1)))
    levels = np.arange(11) / 10 if metric == "11-point" else np.arange(1, objects + 1) / objects
    return np.mean([max((p for r, p in points if r >= level), default=0) for level in levels])


@given(IMAGES, ROWS, st.sampled_from(["11-point", "area"]))
def test_ap_equals_the_devkits_procedure(images, rows, metric):
    scores = scored(images, rows, metric)
    if all(item.difficult for image in images for item in image):
        assert (scores.ap, scores.map) == ({}, None)
    else:
        assert scores.map == pytest.approx(one_by_one(images, rows, metric))


@given(IMAGES, ROWS)
def test_repeating_an_image_is_like_listing_it_twice(images, rows):
    rows = [(image, number, box) for number, (image, _, box) in enumerate(rows)]
    again = [(3, rank, box) for image, rank, box in rows if image == 0]
    listed = scored(
        [images[0], [], images[2], images[0]], [r for r in rows if r[0] != 1] + again, "area"
    )
    weighted = pr_curve(scored(images, rows, "area").matches["a"], np.array([2, 0, 1]))
    assert average_precision(*weighted, "area") == pytest.approx(listed.map or 0)


def test_an_interval_holds_a_known_difference():
    images = [[Object("a", (0, 0, 9, 9))]] * 400
    all_found, half_found = ([(n, 1, (0, 0, 9, 9)) for n in range(count)] for count in (400, 200))
    first, second = (
        resampled_aps(scored(images, rows, "area"), 400)["a"] for rows in (all_found, half_found)
    )
    low, high = interval((first - second)[None])
    assert (low, high) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.008)
