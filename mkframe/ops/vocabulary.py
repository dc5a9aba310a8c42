"""Visual words: k-means centres, and each descriptor's nearest one."""

import functools
from dataclasses import dataclass

import numpy as np

from mkframe.ops.arrays import Floats, Ints, as_float32
from mkframe.ops.pca import Pca
from mkframe.runtime.compiled import load_loops
from mkframe.runtime.spare_cores import in_threads
from mkframe.runtime.statefile import storable

_loops = load_loops(__name__)

KMEANS_STEPS = 15
KMEANS_TOLERANCE = 1e-4
"""It ends early once the centres' squared moves sum to under this share of the variance."""
_POINTS_AT_ONCE = 8192


@storable
@dataclass(frozen=True)
class Vocabulary:
    """Visual words: k-means centres, to which descriptors are assigned."""

    centres: Floats
    """(words, dimensions)."""
    projection: Floats | None = None
    """(descriptor length, dimensions): the principal axes in which the centres lie, if any."""

    @classmethod
    def learn(
        cls, descriptors: Floats, words: int, dimensions: int | None, rng: np.random.Generator
    ) -> Vocabulary:
        """Cluster (n, length) descriptors. Too few distinct ones give fewer words."""
        projection = None
        if dimensions is not None and dimensions < descriptors.shape[1] and len(descriptors) > 1:
            projection = as_float32(Pca.fit(descriptors, dimensions).axes)
            descriptors = descriptors @ projection
        # Flat regions all have one descriptor, which must not seed many centres.
        _, distinct = np.unique(descriptors @ rng.random(descriptors.shape[1]), return_index=True)
        seeds = descriptors[rng.permutation(distinct)[:words]]
        return cls(k_means(descriptors, seeds), projection)

    def __len__(self) -> int:
        return len(self.centres)

    def projected(self, descriptors: Floats) -> Floats:
        """(n, dimensions), in the space of the centres."""
        # Transposed, so that `nearest` gets its columns without a copy.
        return descriptors if self.projection is None else (self.projection.T @ descriptors.T).T

    def nearest(self, descriptors: Floats) -> Ints:
        """The word of each of (n, length) descriptors."""
        columns = self.projected(descriptors).T
        if len(columns) != self.centres.shape[1]:
            raise ValueError(f"{len(columns)} dimensions met centres of {self.centres.shape[1]}")
        if not np.isfinite(columns).all():
            raise ValueError("the descriptors have non-finite values")
        words = np.empty(len(descriptors), np.uint16)
        _loops.largest_products(as_float32(columns), self._rows, words)
        return words

    @functools.cached_property
    def _rows(self) -> Floats:
        """The nearest centre c has the largest x·c − |c|²/2. The last one fills its group."""
        rows = np.column_stack([self.centres, -0.5 * np.square(self.centres).sum(axis=1)])
        return as_float32(np.pad(rows, ((0, -len(self) % _loops.words_at_once), (0, 0)), "edge"))


def k_means(points: Floats, seeds: Floats) -> Floats:
    """Lloyd's algorithm on the compiled search. A centre that loses all its points stays put."""
    columns, centres = as_float32(points.T), np.array(seeds, np.float32)
    starts = range(0, len(points), _POINTS_AT_ONCE)
    parts = [as_float32(columns[:, x : x + _POINTS_AT_ONCE]).T for x in starts]
    least_move = KMEANS_TOLERANCE * columns.var(axis=1).mean()
    for _ in range(KMEANS_STEPS):
        words = np.concatenate(in_threads(Vocabulary(centres).nearest, parts)).astype(np.intp)
        counts = np.bincount(words, minlength=len(centres))[:, None]
        sums = np.column_stack([np.bincount(words, x, len(centres)) for x in columns])
        before = centres.copy()
        np.divide(sums, counts, out=centres, where=counts > 0)
        if np.square(centres - before).sum() <= least_move:
            break
    return centres
