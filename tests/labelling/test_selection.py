import numpy as np

from mkframe import Detection
from mkframe.api import Object
from mkframe.labelling.selection import doubt, most_useful
from mkframe.labelling.suggestions import new_among, with_confidence

BOX = (0, 0, 10, 10)


def test_each_kind_of_image_comes_once_before_any_comes_twice(rng):
    kinds = np.repeat(np.arange(4), [30, 3, 3, 3])
    looks = np.eye(4)[kinds] + rng.normal(0, 0.01, (len(kinds), 4))
    assert sorted(kinds[most_useful(looks, 4)]) == [0, 1, 2, 3]
    assert sorted(kinds[most_useful(looks, 3, known=1)]) == [1, 2, 3]


def test_doubt_decides_among_equals_and_near_duplicates_come_last():
    doubts, groups = np.array([0, 1, 3, 2, 9, 2.5]), np.array([0, 1, 2, 3, 0, 2])
    assert most_useful(np.eye(6), 9, 1, doubts, groups) == [2, 3, 1, 4, 5]


def test_an_image_is_in_doubt_if_its_scores_are_near_their_thresholds_or_it_has_none():
    def of(*scores):
        return doubt(with_confidence([Detection("a", x, BOX) for x in scores], {"a": 0.2}))

    assert of(0.21, 0.19) > of(0.5, 0.5) > of(0.99, 0.99, 0.001)
    assert of() > of(0.99)


def test_no_suggestion_repeats_a_box_or_a_better_suggestion():
    found = [
        Detection("a", 0.9, (0, 0, 10, 16)),
        Detection("b", 0.8, (0, 0, 10, 11)),
        Detection("b", 0.7, (0, 0, 10, 17)),
        Detection("a", 0.5, (50, 0, 60, 10)),
        Detection("b", 0.6, (50, 0, 60, 11)),
    ]
    assert new_among(found, [Object("a", BOX)]) == [found[2], found[4]]
