import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from mkframe_builtins.proposers.best_rectangle import best_rectangles

SHAPES = arrays.array_shapes(min_dims=2, max_dims=2, max_side=7)


def exhaustive(values):
    rows, columns = (itertools.combinations(range(size + 1), 2) for size in values.shape)
    sums = [
        (-values[top:bottom, left:right].sum(), top, bottom, right, -left)
        for (top, bottom), (left, right) in itertools.product(rows, columns)
    ]
    total, top, bottom, right, left = min(sums)
    return -left, top, right, bottom, -total


@settings(max_examples=300)
@given(
    arrays.arrays(float, SHAPES, elements=st.integers(-2, 2), fill=st.nothing()),
    st.sampled_from([0, -3, 2]),
)
def test_it_equals_exhaustive_search_with_ties_and_without_a_positive_value(values, shift):
    assert best_rectangles(values + shift, 1) == [exhaustive(values + shift)]


@pytest.mark.usefixtures("every_build")
def test_each_next_best_is_the_best_once_the_earlier_ones_are_gone(rng):
    values = rng.normal(-0.3, 1, (9, 12))
    found = best_rectangles(values, 1000)
    assert len(found) > 5
    for rectangle in found:
        assert rectangle == pytest.approx(exhaustive(values))
        left, top, right, bottom, _ = rectangle
        values[top:bottom, left:right] = np.minimum(values[top:bottom, left:right], 0)
    assert values.max() <= 0
