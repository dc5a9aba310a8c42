"""A linear SVM on every window, in a time that does not depend on the histogram's size (Sec. 3.1).

The weights are applied to each point first, which gives a score map ψ(p) for each pyramid cell. A
cell's score is then four corners of that map's integral image. Neighbouring cells and coarser
levels share corners, so their maps are combined: 1 × 1, 2 × 2 and 4 × 4 cells take 25 corners, and
the mass that normalises them four more.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.api import Block, DenseMap, Floats, Ints, View, Words
from mkframe.ops import Integral, as_float32, cell_edges, point_cells
from mkframe.runtime import load_loops

_loops = load_loops(__name__)


@dataclass(frozen=True)
class Windows:
    """For each shape, all pairs of one of its intervals across and one of its intervals down."""

    across: Floats
    down: Floats
    bounds: Ints
    """(shapes + 1, 3): where each shape's intervals across, intervals down and windows start."""

    @classmethod
    def of(cls, across: Sequence[Floats], down: Sequence[Floats]) -> Windows:
        counts = [(len(x), len(y), len(x) * len(y)) for x, y in zip(across, down, strict=True)]
        bounds = np.cumsum([(0, 0, 0), *counts], axis=0, dtype=np.intp)
        return cls(as_float32(np.concatenate(across)), as_float32(np.concatenate(down)), bounds)

    def __len__(self) -> int:
        return int(self.bounds[-1, 2])

    def boxes(self, numbers: Ints) -> Floats:
        shape = np.searchsorted(self.bounds[:, 2], numbers, "right") - 1
        first = self.bounds[shape]
        row, column = np.divmod(numbers - first[:, 2], self.bounds[shape + 1, 0] - first[:, 0])
        x, y = self.across[first[:, 0] + column], self.down[first[:, 1] + row]
        return np.column_stack([x[:, 0], y[:, 0], x[:, 1], y[:, 1]])


def linear_scores(
    view: View, windows: Windows, weights: Mapping[Block, Floats], normalise: bool
) -> Floats:
    """Σ over blocks of weights · histogram, for each window. `normalise` takes the l1 norm."""
    scores = np.zeros(len(windows))
    for channel in dict.fromkeys(block.channel for block in weights):
        by_level = {block.level: w for block, w in weights.items() if block.channel == channel}
        level = math.lcm(*by_level)
        corners, table = _corner_weights(by_level, level)
        features = view.pooled_map(channel)
        score_map = _score_map(features, table, view.size)
        sums = np.ascontiguousarray(Integral.of_dense(score_map).sums.transpose(2, 0, 1))
        rows, columns, _ = score_map.values.shape
        whole = isinstance(features, Words)
        xs = cell_edges(windows.across, level, score_map.stride, columns, whole)
        ys = cell_edges(windows.down, level, score_map.stride, rows, whole)
        _loops.add_scores(sums, corners, xs, ys, windows.bounds, whole, normalise, scores)
    return scores


def _corner_weights(by_level: Mapping[int, Floats], finest: int) -> tuple[Ints, Floats]:
    """(n, 2) corners as row and column; and (bins, n + 1) weights, the last for the mass."""
    depth = min(len(w) // level**2 for level, w in by_level.items())
    table = np.zeros((finest + 1, finest + 1, depth))
    for level, weights in by_level.items():
        cells = np.pad(weights.reshape(level, level, depth), ((1, 1), (1, 1), (0, 0)))
        table[:: finest // level, :: finest // level] += np.diff(np.diff(cells, axis=0), axis=1)
    used = table.any(axis=2)
    return np.ascontiguousarray(np.argwhere(used)), np.column_stack([table[used].T, np.ones(depth)])


def _score_map(features: Words | DenseMap, table: Floats, size: tuple[int, int]) -> DenseMap:
    if isinstance(features, DenseMap):
        return DenseMap(features.values.astype(np.float64) @ table, features.stride)
    if len(table) != features.vocabulary_size:
        raise ValueError(f"weights for {len(table)} words met {features.vocabulary_size} words")
    grid, cells = point_cells(features, size[::-1])
    values = np.zeros((len(grid), table.shape[1]))
    amounts = np.ones(len(cells), np.float32) if features.weights is None else features.weights
    _loops.project(cells, features.words, amounts, np.ascontiguousarray(table), values)
    return DenseMap(values.reshape(grid.rows, grid.columns, -1), grid.stride)
