"""Visual words: k-means centres, and each descriptor's nearest one."""

from dataclasses import dataclass

import numpy as np

from mkframe.ops.arrays import Floats, Ints, as_float32
from mkframe.ops.pca import Pca
from mkframe.runtime.statefile import storable

KMEANS_STEPS = 15
_DISTANCES_IN_CACHE = 1 << 17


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
        from sklearn.cluster import KMeans

        projection = None
        if dimensions is not None and dimensions < descriptors.shape[1] and len(descriptors) > 1:
            projection = as_float32(Pca.fit(descriptors, dimensions).axes)
            descriptors = descriptors @ projection
        # Flat regions all have one descriptor, which must not seed many centres.
        _, distinct = np.unique(descriptors @ rng.random(descriptors.shape[1]), return_index=True)
        seeds = descriptors[rng.permutation(distinct)[:words]]
        means = KMeans(len(seeds), init=seeds, max_iter=KMEANS_STEPS).fit(descriptors)
        return cls(as_float32(means.cluster_centers_), projection)

    def __len__(self) -> int:
        return len(self.centres)

    def nearest(self, descriptors: Floats) -> Ints:
        """The word of each of (n, length) descriptors."""
        # The nearest centre c has the largest x·c − |c|²/2. With a 1 appended to x, that is one
        # matrix product, taken in pieces that stay in the cache.
        centres = np.vstack([self.centres.T, -0.5 * np.square(self.centres).sum(axis=1)])
        points = np.ones((len(descriptors), len(centres)), np.float32)
        points[:, :-1] = descriptors if self.projection is None else descriptors @ self.projection
        if not np.isfinite(points).all():
            raise ValueError("the descriptors have non-finite values")
        words = np.empty(len(points), np.uint16)
        step = max(128, _DISTANCES_IN_CACHE // len(self))
        for start in range(0, len(points), step):
            words[start : start + step] = (points[start : start + step] @ centres).argmax(axis=1)
        return words
