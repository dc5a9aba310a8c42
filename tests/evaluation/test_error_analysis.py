import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mkframe.api import Object, Record
from mkframe.evaluation import Found
from mkframe.evaluation.error_analysis import KINDS, analyse_errors
from mkframe.evaluation.precision_recall import score
from mkframe.ops import box_iou


def at(x):
    return (x, 0, x + 10, 10)


OBJECTS = [Object("cat", at(x)) for x in (0, 100, 200, 300, 600)] + [Object("dog", at(400))]
DETECTIONS = {
    "hit": ("cat", 0.9, at(0)),
    "duplicate": ("cat", 0.8, at(1)),
    "background": ("cat", 0.7, at(50)),
    "localisation": ("cat", 0.6, at(106)),
    "class": ("dog", 0.5, at(200)),
    "weak hit": ("dog", 0.4, at(400)),
    "weaker hit": ("cat", 0.3, at(600)),
}
MISSED = OBJECTS[3]


def scored(detections, objects=OBJECTS, metric="area"):
    found = {
        label: Found.from_rows([(0, s, *box) for x, s, box in detections if x == label])
        for label in ("cat", "dog")
    }
    return score(found, [Record("a", None, tuple(objects))], metric)


def test_each_detection_gets_its_kind_and_only_those_over_the_threshold_are_counted():
    analysis = analyse_errors(scored(DETECTIONS.values()), {"cat": 0.35, "dog": 0.35})
    assert analysis.kinds.tolist() == [name.split()[-1] for name in DETECTIONS]
    assert {kind: analysis.count(kind) for kind in KINDS} == dict.fromkeys(KINDS, 1) | {"miss": 2}
    assert analysis.confusion().tolist() == [[1, 1, 3], [0, 1, 0], [3, 0, 0]]


@pytest.mark.parametrize("metric", ["area", "11-point", "coco"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_gain_is_that_of_correcting_the_error_and_scoring_again(kind, metric):
    corrected = {"localisation": ("cat", 0.6, at(100)), "class": ("cat", 0.5, at(200))}
    detections = [x for x in (DETECTIONS | {kind: corrected.get(kind)}).values() if x]
    objects = [item for item in OBJECTS if kind != "miss" or item != MISSED]
    before, after = scored(DETECTIONS.values(), metric=metric), scored(detections, objects, metric)
    gain = np.mean([after.ap50[x] - before.ap50[x] for x in before.ap50])
    assert gain > 0
    assert analyse_errors(before, {}).gain(kind) == pytest.approx(gain)


def test_the_kinds_are_those_that_all_pairs_of_boxes_give(rng):
    def boxes(count):
        corners = rng.uniform(0, 200, (count, 2))
        return np.hstack([corners, corners + rng.uniform(5, 80, (count, 2))])

    names = ["cat", "dog"]
    objects = [Object(rng.choice(names), tuple(box)) for box in boxes(12)]
    detections = [(rng.choice(names), rng.random(), box) for box in boxes(2000)]
    analysis = analyse_errors(scored(detections, objects), {})
    ious = box_iou(analysis.found.boxes, analysis.truth.boxes)
    same = analysis.labels[:, None] == analysis.truth_labels
    own, other = (ious * same).max(axis=1), (ious * ~same).max(axis=1)
    tests = {"duplicate": own >= 0.5, "class": other >= 0.5, "localisation": own >= 0.1}
    expected = np.select(list(tests.values()), list(tests), "background")
    assert set(analysis.kinds) == {"hit", "background", *tests}
    assert np.char.replace(analysis.kinds, "hit", "duplicate").tolist() == expected.tolist()


def test_a_class_without_a_threshold_takes_that_of_its_best_f1():
    detections = [DETECTIONS[x] for x in ("hit", "background", "class", "weak hit")]
    assert analyse_errors(scored(detections), {}).passed.tolist() == [True, False, True, True]


LABELS, PLACES = st.sampled_from(["cat", "dog"]), st.integers(0, 30).map(at)


@given(
    st.lists(st.tuples(LABELS, st.floats(0, 1), PLACES), max_size=12),
    st.lists(st.builds(Object, LABELS, PLACES, st.booleans()), max_size=6),
)
def test_the_confusion_matrix_holds_each_object_and_each_detection_once(detections, objects):
    scores = scored(detections, objects)
    analysis = analyse_errors(scores, {"cat": 0.3, "dog": 0.3})
    matrix = analysis.confusion()
    for number, matches in enumerate(scores.matches.values()):
        passed = matches.found.scores >= 0.3
        assert matrix[number].sum() == matches.objects
        assert matrix[:, number].sum() == passed.sum()
        assert matrix[number, number] == (passed & matches.hit).sum()
    assert min(map(analysis.gain, KINDS)) > -1e-9
