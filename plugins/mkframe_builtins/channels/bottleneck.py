"""The agglomerative information bottleneck, as Fulkerson, Vedaldi and Soatto use it on words.

It merges, again and again, the two words whose merger loses the least information about the
label. With two labels the words lie on a line, by their share of the class, and only neighbours
on that line need be compared.
"""

import heapq
import math

import numpy as np

from mkframe.api import Floats, Ints


def compress(inside: Floats, outside: Floats, groups: int) -> Ints:
    """Each word's group, from its counts inside a class's boxes and outside them."""
    # One more sighting at the overall rate places a word that was never seen.
    rate = inside.sum() / np.maximum(inside.sum() + outside.sum(), 1)
    inside, outside = inside + rate, outside + 1 - rate
    order = np.argsort(inside / (inside + outside), kind="stable")
    counts = list(zip(inside[order].tolist(), outside[order].tolist(), strict=True))
    size = len(counts)
    following, preceding = list(range(1, size + 1)), list(range(-1, size))
    starts = np.ones(size, bool)

    def loss(left: int) -> float:
        (a, b), (c, d) = counts[left], counts[following[left]]
        return _entropy(a + c, b + d) - _entropy(a, b) - _entropy(c, d)

    mergers = [(loss(left), left) for left in range(size - 1)]
    heapq.heapify(mergers)
    remaining = size
    while remaining > groups:
        cost, left = heapq.heappop(mergers)
        right = following[left]
        if not starts[left] or right == size or cost != loss(left):
            continue  # one of the two has been merged since
        counts[left] = (counts[left][0] + counts[right][0], counts[left][1] + counts[right][1])
        starts[right], remaining = False, remaining - 1
        following[left] = following[right]
        preceding[following[left]] = left
        for changed in (preceding[left], left):
            if changed >= 0 and following[changed] < size:
                heapq.heappush(mergers, (loss(changed), changed))
    return (starts.cumsum() - 1)[np.argsort(order)]


def _entropy(a: float, b: float) -> float:
    """The entropy of the label among a + b sightings, times their number."""
    return -sum(count * math.log(count / (a + b)) for count in (a, b) if count > 0)
