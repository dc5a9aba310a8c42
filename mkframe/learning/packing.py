"""Histograms in a quarter of their memory, for working sets and support vectors.

A value x of a row is kept as the code c with x = scale · c · |c|. Taking the root spends the
255 codes where the histogram kernels need them, on small values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkframe.arrays import Array, Floats, floats
from mkframe.work.statefile import storable

TILE = 64
_LARGEST_CODE = 127


def _decoded(codes: Array, scales: Floats) -> Floats:
    values = codes.astype(np.float32)
    values *= np.abs(values)
    values *= scales
    return values


@storable
@dataclass(frozen=True)
class Packed:
    """Rows of one block: `codes` (n, bins) as int8, or float32 if not rounded; `scales` (n,)."""

    codes: Array
    scales: Floats

    @classmethod
    def of(cls, histograms: Floats, *, rounded: bool = True) -> "Packed":
        roots = np.sqrt(np.abs(floats(histograms)))
        steps = roots.max(axis=1, initial=1e-15) / np.float32(_LARGEST_CODE)
        roots /= steps[:, None]
        np.copysign(roots, histograms, out=roots)
        return cls(np.rint(roots, out=roots).astype(np.int8) if rounded else roots, steps * steps)

    @classmethod
    def join(cls, parts: Sequence["Packed"]) -> "Packed":
        return cls(*(np.concatenate([getattr(p, f) for p in parts]) for f in ("codes", "scales")))

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, rows: Any) -> "Packed":
        return Packed(self.codes[rows], self.scales[rows])

    def values(self) -> Floats:
        """The (n, bins) histograms."""
        return _decoded(self.codes, self.scales[:, None])

    def tiled(self) -> "Tiles":
        padding = -len(self) % TILE
        codes = np.pad(self.codes, ((0, padding), (0, 0))).reshape(-1, TILE, self.codes.shape[1])
        scales = np.pad(self.scales, (0, padding)).reshape(-1, TILE)
        return Tiles(np.ascontiguousarray(codes.transpose(0, 2, 1)), scales, len(self))


@storable
@dataclass(frozen=True)
class Tiles:
    """Packed rows, transposed in tiles of 64, so that a loop meets one bin of 64 rows at once."""

    codes: Array
    """(tiles, bins, 64)."""
    scales: Floats
    """(tiles, 64)."""
    count: int

    def __post_init__(self) -> None:
        tiles = -(-self.count // TILE)
        if self.codes.shape[::2] != (tiles, TILE) or self.scales.shape != (tiles, TILE):
            raise ValueError(f"tiles of shape {self.codes.shape} do not hold {self.count} rows")

    @property
    def bins(self) -> int:
        return self.codes.shape[1]

    def columns(self, tiles: slice = slice(None)) -> Floats:
        """The histograms of some tiles, as (tiles, bins, 64). Padding is zero."""
        return _decoded(self.codes[tiles], self.scales[tiles, None])
