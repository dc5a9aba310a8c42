"""Histograms in a quarter of their memory, for working sets and support vectors.

A value x of a row is kept as the code c with x = scale · c · |c|. Taking the root spends the
255 codes where the histogram kernels need them, on small values.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkframe.ops.arrays import Array, Floats, as_float32
from mkframe.runtime.compiled import load_loops
from mkframe.runtime.statefile import storable

_loops = load_loops(__name__)

TILE: int = _loops.tile
"""The number of histograms that `Tiles` interleaves, for vector instructions."""


@storable
@dataclass(frozen=True)
class Packed:
    """Rows of one block: `codes` (n, bins) as int8, or float32 if not rounded; `scales` (n,)."""

    codes: Array
    scales: Floats

    def __post_init__(self) -> None:
        if self.codes.shape[:-1] != self.scales.shape:
            raise ValueError(f"{self.codes.shape} codes came with {self.scales.shape} scales")

    @classmethod
    def of(cls, histograms: Floats, *, rounded: bool = True) -> Packed:
        codes = np.empty(histograms.shape, np.int8 if rounded else np.float32)
        scales = np.empty(len(codes), np.float32)
        _loops.pack(as_float32(histograms), codes, scales)
        return cls(codes, scales)

    @classmethod
    def join(cls, parts: Sequence[Packed]) -> Packed:
        return cls(*(np.concatenate([getattr(p, f) for p in parts]) for f in ("codes", "scales")))

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, rows: Any) -> Packed:
        return Packed(self.codes[rows], self.scales[rows])

    def values(self) -> Floats:
        """The (n, bins) histograms."""
        values = np.empty(self.codes.shape, np.float32)
        _loops.unpack(self.codes, self.scales, values)
        return values

    def tiled(self) -> Tiles:
        room = np.count_nonzero(self.codes) + 1
        counts = np.empty((-(-len(self) // TILE), self.codes.shape[1]), np.uint8)
        lanes, codes = np.empty(room, np.uint8), np.empty(room, self.codes.dtype)
        squares = np.empty(len(self), np.float32)
        _loops.list_filled(self.codes, counts, lanes, codes, squares)
        return Tiles(counts, lanes[:-1], codes[:-1], self.scales, squares * self.scales)


@storable
@dataclass(frozen=True)
class Tiles:
    """The filled bins of packed rows, by tile of 64 rows and then by bin.

    A loop can so meet one bin of 64 rows at once. Most bins of a fine pyramid level are empty.
    """

    counts: Array
    """(tiles, bins): how many rows of the tile fill the bin."""
    lanes: Array
    """For each filled bin, its row within the tile."""
    codes: Array
    scales: Floats
    masses: Floats
    """(n,) the l1 norm of each row."""

    def __post_init__(self) -> None:
        if (
            self.counts.dtype != np.uint8
            or self.counts.shape[:-1] != (-(-self.count // TILE),)
            or not self.lanes.shape == self.codes.shape == (self.counts.sum(dtype=np.int64),)
            or self.masses.shape != self.scales.shape
        ):
            raise ValueError(f"the parts of the tiles of {self.count} rows do not fit together")

    @property
    def count(self) -> int:
        return len(self.scales)

    @property
    def bins(self) -> int:
        return self.counts.shape[1]

    @functools.cached_property
    def starts(self) -> Array:
        """(tiles × bins + 1,): where each bin of each tile begins in `lanes` and `codes`."""
        starts = np.zeros(self.counts.size + 1, np.uint32)
        np.cumsum(self.counts, dtype=np.uint32, out=starts[1:])
        return starts

    def columns(self, first: int, end: int) -> Floats:
        """The histograms of the tiles from `first` to before `end`, as (bins, rows)."""
        counts = self.counts[first:end]
        filled = slice(*self.starts[[first * self.bins, (first + len(counts)) * self.bins]])
        tiles, bins = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), self.bins)
        codes = np.zeros((len(counts) * TILE, self.bins), self.codes.dtype)
        codes[tiles * TILE + self.lanes[filled], bins] = self.codes[filled]
        scales = self.scales[first * TILE : end * TILE]
        return Packed(codes[: len(scales)], scales).values().T
