"""The rectangle with the largest sum in a map, by branch and bound.

A set of rectangles is a range of top rows and a range of bottom rows. In each column, none of them
can sum to more than the positive values of the tallest and the negative values of the shortest.
The best run of those column bounds, found in one pass, bounds the set. Branching on the rows alone
(An, Peursum, Liu and Venkatesh, 2009) visits far fewer sets than branching on all four sides.
"""

import numpy as np

from mkframe.api import Array
from mkframe.runtime import load_loops

_loops = load_loops(__name__)


def best_rectangles(values: Array, count: int) -> list[tuple[int, int, int, int, float]]:
    """Up to `count` of (left, top, right, bottom, sum), in cells, the far edges exclusive.

    Each is the best once the positive values of those before it are gone; after the first, only
    positive sums count. Of equal ones the first by top, bottom and right is taken, and then the
    narrowest.
    """
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise ValueError("the map must have rows and columns of finite values")
    # In whole numbers sums are exact, so that a bound can never be short by a rounding.
    unit = 2.0 ** (np.frexp(np.abs(values).sum(dtype=np.float64))[1] - 52)
    whole = np.rint(values / unit).astype(np.int64)
    gains, losses = np.zeros((2, len(whole) + 1, whole.shape[1]), np.int64)
    np.cumsum(np.minimum(whole, 0), axis=0, out=losses[1:])
    found: list[tuple[int, int, int, int, float]] = []
    while len(found) < count:
        np.cumsum(np.maximum(whole, 0), axis=0, out=gains[1:])
        left, top, right, bottom, total = _loops.search(gains, losses)
        if found and total <= 0:
            break
        found.append((left, top, right, bottom, total * unit))
        inside = whole[top:bottom, left:right]
        np.minimum(inside, 0, out=inside)
    return found
