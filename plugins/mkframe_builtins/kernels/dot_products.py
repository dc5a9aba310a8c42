"""The kernels whose sum is a matrix product."""

from collections.abc import Iterator

import numpy as np

from mkframe.api import Floats, Kernel, Norm, Tiles
from mkframe.learning import TILE
from mkframe_builtins.kernels.exponential import Exponential

_TILES_AT_ONCE = 8


class Linear(Kernel):
    """Σ xy (Eq. 7)."""

    name = "linear"
    accepts_negative = True

    norm: Norm = "l2"

    def g(self, x: Floats, y: Floats) -> Floats:
        return x * y

    def add_up(self, queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
        for rows, places, columns in _pieces(references, lower_half):
            out[rows, places] = queries[rows] @ columns


class Hellinger(Kernel):
    """Σ √(xy)."""

    name = "hellinger"

    def g(self, x: Floats, y: Floats) -> Floats:
        return np.sqrt(x * y)

    def add_up(self, queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
        roots = np.sqrt(queries)
        for rows, places, columns in _pieces(references, lower_half):
            out[rows, places] = roots[rows] @ np.sqrt(columns)


class Rbf(Exponential):
    """exp(−|x − y|² / m), with m the mean squared distance between training regions."""

    name = "rbf"
    accepts_negative = True

    norm: Norm = "l2"

    def g(self, x: Floats, y: Floats) -> Floats:
        return (x - y) ** 2

    def add_up(self, queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
        lengths = np.square(queries).sum(axis=1, keepdims=True)
        for rows, places, columns in _pieces(references, lower_half):
            products = queries[rows] @ columns
            out[rows, places] = lengths[rows] + np.square(columns).sum(axis=0) - 2 * products


def _pieces(references: Tiles, lower_half: bool) -> Iterator[tuple[slice, slice, Floats]]:
    """The references as (bins, some) columns, with the rows and columns of the sums they give."""
    for tile in range(0, len(references.counts), _TILES_AT_ONCE):
        start, columns = tile * TILE, references.columns(tile, tile + _TILES_AT_ONCE)
        yield slice(start * lower_half, None), slice(start, start + columns.shape[1]), columns
