"""Spatial pyramid pooling (Sec. 4.1) from integral histograms, which serve every box and class.

A cell's histogram is four reads for each bin, whatever the cell's area.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mkframe.ops.arrays import Array, Floats, Ints, aligned_zeros, as_float32
from mkframe.ops.hinges import Hinges
from mkframe.ops.maps import DenseMap, Grid, Words
from mkframe.runtime.compiled import load_loops

_loops = load_loops(__name__)

type Norm = Literal["none", "l1", "l2"]
"""How a pooled histogram is normalised."""
_NORM_ORDERS = {"none": 0, "l1": 1, "l2": 2}

MAX_LEVEL: int = _loops.max_level
POINT_STRIDE = 5
"""Scattered points are pooled as if they lay at the centres of cells of this many pixels."""
COUNTING_STRIDE = 8
MAX_COUNTED = 128


class Block(NamedTuple):
    """One channel at one pyramid level: `level` × `level` cells, joined and normalised together."""

    channel: str
    level: int

    def __str__(self) -> str:
        return f"{self.channel} {self.level}×{self.level}"


def point_cells(words: Words, shape: tuple[int, int]) -> tuple[Grid, Ints]:
    """The grid on which words are pooled in a (height, width) image, and each word's cell."""
    if isinstance(words.at, Grid):
        cells = np.arange(len(words.at), dtype=np.int32)
        return words.at, np.tile(cells, len(words.words) // len(cells))
    grid = Grid.over(shape, POINT_STRIDE)
    return grid, grid.cells_of(words.at)


def cell_edges(intervals: Floats, level: int, stride: float, size: int, whole: bool) -> Floats:
    """(level + 1, n): where pooling cuts (n, 2) intervals, along a side of `size` map cells.

    For words the cuts fall between `whole` cells.
    """
    edges = np.empty((level + 1, len(intervals)), np.float32)
    in_cells = as_float32(intervals).reshape(len(intervals), 2) / np.float32(stride)
    _loops.fill_edges(in_cells, size, whole, edges)
    return edges


def count_words(
    words: Words, shape: tuple[int, int], boxes: Floats, level: int, norm: Norm
) -> Floats:
    """What `Integral.pool` gives, by a pass over the words for each box.

    For a few boxes and a large vocabulary, that is less work than the integral.
    """
    grid, cells = point_cells(words, shape)
    rows, columns = np.divmod(cells, np.int32(grid.columns))
    boxes = as_float32(boxes).reshape(len(boxes), 4)
    xs = cell_edges(boxes[:, ::2], level, grid.stride, grid.columns, True)
    ys = cell_edges(boxes[:, 1::2], level, grid.stride, grid.rows, True)
    amounts = np.ones(len(cells), np.float32) if words.weights is None else words.weights
    counts = np.zeros((len(boxes), level, level, words.vocabulary_size), np.float32)
    _loops.count_words(columns, rows, words.words, amounts, xs, ys, counts)
    pooled = counts.reshape(len(boxes), level**2 * words.vocabulary_size)
    if norm != "none":
        pooled /= np.maximum(np.linalg.norm(pooled, _NORM_ORDERS[norm], 1, keepdims=True), 1e-30)
    return pooled


def dense_counts(words: Words, shape: tuple[int, int]) -> DenseMap:
    """The words' counts in small cells. Those of a large vocabulary share `MAX_COUNTED` bins."""
    grid = Grid.over(shape, COUNTING_STRIDE)
    depth = min(words.vocabulary_size, MAX_COUNTED)
    bins = grid.cells_of(words.points) * depth + words.words % depth
    counts = np.minimum(np.bincount(bins, minlength=len(grid) * depth), 255).astype(np.uint8)
    return DenseMap(counts.reshape(grid.rows, grid.columns, depth), grid.stride)


def _pitch(words: int) -> int:
    """Whole vectors, with room for the mass."""
    return (words // 16 + 1) * 16


@dataclass(frozen=True)
class Integral:
    """A feature map summed from its top left corner."""

    sums: Array
    """(rows + 1, columns + 1, depth or more). Counts wrap around, which differences undo."""
    depth: int
    stride: float
    unit: float = 1.0
    """The weight that one count stands for."""

    def __post_init__(self) -> None:
        pitch = self.depth if self.sums.dtype.kind == "f" else _pitch(self.depth)
        if self.sums.shape[2:] != (pitch,) or min(self.sums.shape[:2]) < 2 or self.depth < 1:
            raise ValueError(
                f"sums of shape {self.sums.shape} are no integral of {self.depth} bins"
            )

    @classmethod
    def of_words(cls, words: Words, shape: tuple[int, int]) -> Integral:
        grid, cells = point_cells(words, shape)
        counts: Array
        if words.weights is None:
            unit = 1.0
            counts = np.ones(len(cells), np.uint16 if len(cells) < 1 << 16 else np.uint32)
        else:
            unit = float(words.weights.sum(dtype=np.float64)) / 2**30 or 1.0
            counts = np.rint(words.weights / unit).astype(np.uint32)
        pitch = _pitch(words.vocabulary_size)
        sums = aligned_zeros((grid.rows + 1, grid.columns + 1, pitch), counts.dtype)
        _loops.scatter(sums, cells, words.words, counts, words.vocabulary_size)
        _loops.integrate(sums)
        return cls(sums, words.vocabulary_size, grid.stride, unit)

    @classmethod
    def of_dense(cls, dense: DenseMap) -> Integral:
        rows, columns, depth = dense.values.shape
        sums = np.zeros((rows + 1, columns + 1, depth))
        sums[1:, 1:] = dense.values
        _loops.integrate(sums)
        return cls(sums, depth, dense.stride)

    def bins(self, level: int) -> int:
        if not 1 <= level <= MAX_LEVEL:
            raise ValueError(f"a pyramid level is 1 to {MAX_LEVEL}, not {level}")
        return level * level * self.depth

    def pool(self, boxes: Floats, level: int, norm: Norm) -> Floats:
        """(n, level² × depth) histograms, cell by cell. An empty one stays zero.

        A word counts in the cell that holds its point. A dense value counts by covered area.
        """
        pooled = np.empty((len(boxes), self.bins(level)), np.float32)
        _loops.pool(self.sums, self._layout(level, norm), self._in_cells(boxes), pooled)
        return pooled

    def sum_hinges(self, boxes: Floats, level: int, norm: Norm, hinges: Hinges) -> Floats:
        """The value of `hinges` for each box, without keeping the box's histogram."""
        if hinges.slopes.shape[1] != self.bins(level):
            raise ValueError(f"a table for {hinges.slopes.shape[1]} bins met {self.bins(level)}")
        whole = self.sums.dtype == np.uint16 and norm == "l1"
        table = hinges.in_16_bits if whole else hinges.in_floats
        scores = np.empty(len(boxes), np.float32)
        _loops.sum_hinges(
            self.sums, self._layout(level, norm), self._in_cells(boxes), *table, scores
        )
        return scores

    def _layout(self, level: int, norm: Norm) -> tuple[int, int, int, float]:
        return self.depth, level, _NORM_ORDERS[norm], self.unit

    def _in_cells(self, boxes: Floats) -> Floats:
        return as_float32(boxes).reshape(len(boxes), 4) / np.float32(self.stride)
