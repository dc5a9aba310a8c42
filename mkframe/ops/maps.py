"""The two things that a channel can make of an image: words, or a dense map."""

import math
from dataclasses import dataclass

import numpy as np

from mkframe.ops.arrays import Array, Floats, Ints, as_float32
from mkframe.ops.boxes import contains
from mkframe.runtime.statefile import storable

MAX_WORDS = 65_536
_MOST_BOXES = 50


@storable
@dataclass(frozen=True)
class Grid:
    """Points at the centres of square cells that tile the image, row by row."""

    rows: int
    columns: int
    stride: int

    def __post_init__(self) -> None:
        if min(self.rows, self.columns, self.stride) < 1:
            raise ValueError(f"{self} is empty")

    @classmethod
    def over(cls, shape: tuple[int, ...], stride: int) -> Grid:
        """The grid that covers an image of this (height, width, ...) shape."""
        return cls(math.ceil(shape[0] / stride), math.ceil(shape[1] / stride), stride)

    def __len__(self) -> int:
        return self.rows * self.columns

    @property
    def points(self) -> Floats:
        """(rows × columns, 2) positions as x, y."""
        y, x = np.indices((self.rows, self.columns), dtype=np.float32).reshape(2, -1)
        return (np.stack([x, y], axis=1) + 0.5) * self.stride

    def cells_of(self, points: Floats) -> Ints:
        """The cell of each of (n, 2) points. One past the last row or column counts for that."""
        x, y = (points / self.stride).T
        column, row = np.minimum(x, self.columns - 1), np.minimum(y, self.rows - 1)
        return row.astype(np.int32) * self.columns + column.astype(np.int32)


@storable
@dataclass(frozen=True)
class Words:
    """Points that carry a word each."""

    words: Ints
    """(n,) numbers below `vocabulary_size`."""
    vocabulary_size: int
    at: Grid | Floats
    """(n, 2) positions as x, y; or a grid, which the words may cover several times over."""
    scales: Floats | None = None
    """(n,) sizes of the points in pixels, if they were detected at a scale."""
    weights: Floats | None = None
    """(n,) what each point adds to its bin, if not 1."""

    def __post_init__(self) -> None:
        words = np.asarray(self.words).reshape(-1)
        if not 0 < self.vocabulary_size <= MAX_WORDS:
            raise ValueError(f"a vocabulary has 1 to {MAX_WORDS} words, not {self.vocabulary_size}")
        if len(words) and not 0 <= words.min() <= words.max() < self.vocabulary_size:
            raise ValueError(f"words must lie in 0 to {self.vocabulary_size - 1}")
        object.__setattr__(self, "words", np.ascontiguousarray(words, np.uint16))
        if not isinstance(self.at, Grid):
            self._check("at", (len(words), 2))
        elif len(words) % len(self.at):
            raise ValueError(f"{len(words)} words do not fill {self.at}")
        for name in ("scales", "weights"):
            if getattr(self, name) is not None:
                self._check(name, words.shape)

    def _check(self, name: str, shape: tuple[int, ...]) -> None:
        values = as_float32(getattr(self, name))
        if values.shape != shape or not (np.isfinite(values) & (values >= 0)).all():
            raise ValueError(
                f"'{name}' must have the shape {shape}, and be finite and not negative"
            )
        object.__setattr__(self, name, values)

    @property
    def points(self) -> Floats:
        """(n, 2) positions as x, y."""
        if isinstance(self.at, Grid):
            return np.tile(self.at.points, (len(self.words) // len(self.at), 1))
        return self.at


@storable
@dataclass(frozen=True)
class DenseMap:
    """Real values for square cells of `stride` pixels that tile the image."""

    values: Array
    """(rows, columns, depth), in any numeric type: a narrow one saves cache."""
    stride: float

    def __post_init__(self) -> None:
        if self.values.ndim != 3 or not self.values.size or not 0 < self.stride < math.inf:
            raise ValueError("a dense map has (rows, columns, depth) values and a positive stride")
        if not np.isfinite(self.values).all():
            raise ValueError("the map has non-finite values")

    def some_cells(self, boxes: Floats, count: int, rng: np.random.Generator) -> Array:
        """(n, depth): `count` cells from anywhere, and as many from the boxes if they hold any."""
        rows, columns, _ = self.values.shape
        centres = Grid(rows, columns, 1).points * self.stride
        inside = contains(boxes[:_MOST_BOXES], centres).any(axis=0)
        pools = np.arange(len(centres)), np.flatnonzero(inside)
        chosen = np.concatenate([rng.choice(pool, count) for pool in pools if len(pool)])
        return self.values.reshape(len(centres), -1)[chosen]


type FeatureMap = Words | DenseMap
"""What a channel makes of an image."""
