import numpy as np

from mkframe.api import Packed
from mkframe_builtins.kernels import RbfChi2


def test_unrounded_rows_come_back_through_their_tiles(rng):
    values = rng.normal(size=(70, 9)).astype(np.float32)
    values[3] = 0
    columns = Packed.of(values, rounded=False).tiled().columns(0, 2)
    np.testing.assert_allclose(columns.T, values, rtol=1e-5)


def test_eight_bits_move_a_distance_by_under_one_percent(rng, histograms):
    x = histograms(rng, 40, 1200)
    exact, rounded = (
        RbfChi2().g(x[:20, None], y).sum(axis=2) for y in (x[20:], Packed.of(x[20:]).values())
    )
    np.testing.assert_allclose(rounded, exact, rtol=0.01)
