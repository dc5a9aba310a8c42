import numpy as np
import pytest

from mkframe.api import DenseMap, Words
from mkframe.ops import Standardiser, roi_align
from mkframe.ops.resampling import BLUR, OUTSIDE


def as_it_is(name, depth):
    return Standardiser(name, False, np.zeros(depth, "f"), 1.0)


def triangle_weights(start, end, steps, cells):
    step = (end - start) / steps
    centres = np.clip(start + step * np.arange(0.5, steps) - 0.5, 0, cells - 1)
    weights = np.maximum(max(abs(step) * BLUR, 1) - np.abs(np.arange(cells) - centres[:, None]), 0)
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float16, np.float64])
def test_it_equals_plain_numpy(every_build, rng, view_of, dtype):
    values = rng.integers(0, 100, (20, 30, 19)).astype(dtype)
    view = view_of((120, 80), a=DenseMap(values, 4))
    scale = Standardiser.fit("a", values.reshape(-1, 19))
    boxes = np.array([(0, 0, 120, 80), (10.5, 20, 19, 31.2), (100, 5, 30, 75)])
    for box, grid in zip(boxes, roi_align(view, [scale], boxes, 5, 6), strict=True):
        x1, y1, x2, y2 = box / 4
        down, across = triangle_weights(y1, y2, 5, 20), triangle_weights(x1, x2, 6, 30)
        means = np.einsum("yi,xj,ijc->yxc", down, across, values.astype(float))
        expected = (np.sqrt(means) - scale.mean) * scale.gain
        np.testing.assert_allclose(grid[..., :-1], expected, atol=0.01)


def test_channels_of_other_strides_line_up(view_of):
    def ramp(stride):
        centres = stride * np.arange(0.5, 200 / stride)
        return DenseMap(np.tile(centres[:, None], (200 // stride, 1, 1)), stride)

    view = view_of((200, 200), a=ramp(4), b=ramp(10))
    (grid,) = roi_align(view, [as_it_is("a", 1), as_it_is("b", 1)], [(40, 40, 56, 56)], 4, 4)
    np.testing.assert_allclose(grid[0, :, :2].T, [[42, 46, 50, 54]] * 2, atol=1e-3)


def test_what_lies_outside_the_image_is_marked(view_of):
    view = view_of((40, 40), a=DenseMap(np.ones((10, 10, 1)), 4))
    (grid,) = roi_align(view, [as_it_is("a", 1)], [(-15, 0, 25, 40)], 1, 4)
    np.testing.assert_allclose(grid[0], [(0, OUTSIDE), (0.5, OUTSIDE / 2), (1, 0), (1, 0)], 1e-5)


@pytest.mark.parametrize("corner", [np.nan, 1e30, -1e30, 0])
def test_wild_boxes_stay_within_the_map(every_build, view_of, corner):
    view = view_of((40, 40), a=DenseMap(np.ones((10, 10, 3)), 4))
    with np.errstate(all="ignore"):
        assert roi_align(view, [as_it_is("a", 3)], [(corner, 0, 0, corner)], 2, 2).shape[3] == 4


def test_words_are_read_as_their_counts(view_of):
    view = view_of((16, 8), a=Words([0, 2, 2], 3, np.array([(1, 1), (9, 1), (15, 7)])))
    (grid,) = roi_align(view, [as_it_is("a", 3)], [(0, 0, 16, 8)], 1, 2)
    np.testing.assert_allclose(grid[0, :, :3], [(1, 0, 0), (0, 0, 2)])
