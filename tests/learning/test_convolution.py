import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from mkframe.learning.convolution import convolve, filter_gradient, map_gradient

CASES = [((3, 3), 1, (2, 5, 7, 32)), ((3, 3), 2, (1, 3, 2, 64)), ((1, 3), 1, (3, 1, 16, 32))]


def plain(maps, filters, dilation):
    reach = [(side - 1) * dilation for side in filters.shape[:2]]
    padded = np.pad(maps, [(0, 0), *((x // 2, x // 2) for x in reach), (0, 0)])
    windows = sliding_window_view(padded, [x + 1 for x in reach], (1, 2))
    return np.einsum("nyxcij,ijcd->nyxd", windows[..., ::dilation, ::dilation], filters)


@pytest.mark.parametrize(("size", "dilation", "shape"), [*CASES, ((1, 1), 1, (2, 13, 11, 205))])
def test_it_equals_plain_numpy(every_build, rng, size, dilation, shape):
    maps, filters = rng.normal(size=shape), rng.normal(size=(*size, shape[3], 64))
    expected = plain(maps, filters, dilation)
    np.testing.assert_allclose(convolve(maps, filters, dilation), expected, atol=1e-3)


@pytest.mark.parametrize(("size", "dilation", "shape"), CASES)
def test_its_gradients_are_its_adjoints(every_build, rng, size, dilation, shape):
    maps, filters = rng.normal(size=shape), rng.normal(size=(*size, shape[3], 32))
    gradient = rng.normal(size=(*shape[:3], 32))
    expected = pytest.approx(np.vdot(plain(maps, filters, dilation), gradient), abs=0.01)
    assert np.vdot(map_gradient(filters, gradient, dilation), maps) == expected
    assert np.vdot(filter_gradient(maps, gradient, size, dilation), filters) == expected


@pytest.mark.parametrize("shape", [(3, 3, 9, 32), (3, 3, 8, 20), (2, 2, 8, 32)])
def test_filters_that_would_read_out_of_bounds_are_refused(shape):
    with pytest.raises(ValueError, match=r"filters|multiple"):
        convolve(np.zeros((1, 4, 4, 8)), np.zeros(shape))
