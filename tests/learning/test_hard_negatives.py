import numpy as np

from mkframe.api import Object
from mkframe.learning import fit_with_mining, may_be_negative

OBJECTS = [
    Object("a", (0, 0, 10, 10)),
    Object("a", (20, 0, 30, 10), difficult=True),
    Object("a", (40, 0, 90, 50), difficult=True, crowd=True),
    Object("b", (0, 60, 10, 70)),
]
BOXES = np.array([(0, 0, 10, 4), (20, 0, 30, 6), (50, 0, 55, 5), (0, 60, 10, 70), (0, 80, 9, 89.0)])


def test_a_negative_avoids_its_classs_objects_ignored_ones_and_crowds():
    assert may_be_negative(BOXES, OBJECTS, "a", 0.3).tolist() == [0, 0, 0, 1, 1]
    assert may_be_negative(BOXES, OBJECTS, "a", 0.9).tolist() == [1, 0, 0, 1, 1]
    assert may_be_negative(BOXES, OBJECTS, "b", 0.3).tolist() == [1, 1, 1, 0, 1]
    assert may_be_negative(BOXES, OBJECTS, None, 0.3).tolist() == [0, 0, 0, 0, 1]
    assert may_be_negative(BOXES, []).all()


def test_mining_finds_the_negative_that_a_sample_misses():
    negatives = np.arange(100.0)

    def mine(limit, number):
        return negatives[:3] if limit is None else negatives[negatives > limit][-1:]

    def fit(mined, previous):
        return (np.concatenate(mined).max() + 100) / 2

    assert fit_with_mining(mine, fit, range(1)) == 51
    assert fit_with_mining(mine, fit, range(3)) == 99.5
