import numpy as np
import pytest

from mkframe.api import Block, DenseMap, Grid, Words
from mkframe.learning import PsiTable
from mkframe_builtins.kernels import Chi2, Hellinger, Intersection, Linear


def errors(rng, view, kernel, knots):
    """The table's error on new boxes, as a share of the exact scores' spread."""
    corners = rng.uniform(0, 120, (500, 2))
    boxes = np.hstack([corners, corners + rng.uniform(25, 120, (500, 2))])
    block, coefficients = Block("a", 2), rng.normal(size=300)
    coefficients -= coefficients.mean()  # as an SVM's do
    (pooled,) = view.pool(boxes, [block], kernel.norm)
    exact = kernel.g(pooled[300:, None], pooled[:300]).sum(axis=2) @ coefficients
    table = PsiTable.fit(kernel.g, pooled[:300], coefficients, knots)
    return (table.score(view, boxes[300:], block, kernel.norm) - exact) / exact.std()


@pytest.mark.parametrize(
    ("kernel", "knots", "bound"),
    [(Chi2(), 6, 0.03), (Chi2(), 32, 0.005), (Intersection(), 32, 0.05), (Hellinger(), 6, 0.05)],
)
def test_tables_agree_with_the_sum_over_support_vectors(
    every_build, rng, view_of, kernel, knots, bound
):
    grid = Grid(48, 48, 5)
    drift = np.tile(grid.points.sum(axis=1) // 12, 2).astype(int)
    words = Words((rng.geometric(0.1, 2 * len(grid)) + drift) % 50, 50, grid)
    assert np.sqrt(np.mean(errors(rng, view_of((240, 240), a=words), kernel, knots) ** 2)) < bound


def test_a_linear_table_suits_negative_values(every_build, rng, view_of):
    view = view_of((240, 240), a=DenseMap(rng.normal(size=(20, 20, 7)), 12))
    assert np.abs(errors(rng, view, Linear(), 6)).max() < 0.05
