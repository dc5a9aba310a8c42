"""What to label next: uncertainty sampling, spread out by greedy k-centre selection.

An image's merit is the model's doubt about it, times its distance from the nearest image that is
labelled or chosen already. Near-duplicates of those come after all others.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mkframe.data.annotations import Record
from mkframe.data.images import Scaling, read_image
from mkframe.data.near_duplicates import near_duplicates
from mkframe.errors import ImageError
from mkframe.ops.arrays import Floats, Ints
from mkframe.pipeline.model import Detection

_SIDE = 32
_COLOURS = 4
LOOK_SIZE = 8 * 8 + _COLOURS**3
_MOST_DOUBTS = 10
"""Further detections do not count, or the most crowded images would always come first."""


def look(path: Path) -> Floats:
    """(LOOK_SIZE,): an image's coarse layout and its colours. Zeros if it cannot be read."""
    try:
        pixels, _ = read_image(path, Scaling(2 * _SIDE))
    except ImageError:  # whoever needs its pixels reports it
        return np.zeros(LOOK_SIZE, np.float32)
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    layout = cv2.dct(small.mean(axis=2, dtype=np.float32))[:8, :8].ravel()
    layout[0] = 0
    colours = cv2.calcHist([small], [0, 1, 2], None, [_COLOURS] * 3, [0, 256] * 3).ravel()
    return np.concatenate([layout / (np.linalg.norm(layout) + 1), np.sqrt(colours) / _SIDE])


def doubt(detections: Sequence[Detection]) -> float:
    """It grows with the confidences near one half, and is high too if nothing is found."""
    confidences = np.array([x.score for x in detections])
    undecided = np.sort(4 * confidences * (1 - confidences))[-_MOST_DOUBTS:]
    return float(np.log1p(undecided.sum()) + 1.1 - confidences.max(initial=0))


def most_useful(
    looks: Floats,
    count: int,
    known: int = 0,
    doubts: Floats | None = None,
    groups: Ints | None = None,
) -> list[int]:
    """The places of up to `count` of (n, LOOK_SIZE) looks, the most useful first.

    The first `known` images are labelled. Near-duplicates share a number in `groups`.
    """
    doubts = np.ones(len(looks)) if doubts is None else doubts
    groups = np.arange(len(looks)) if groups is None else groups
    squares = np.square(looks).sum(axis=1)
    # Without a labelled image, a typical one is the best start.
    distances = np.full(len(looks), 10.0) - np.square(looks - looks.mean(axis=0)).sum(axis=1)
    free, uses, chosen = np.ones(len(looks), bool), np.zeros(len(looks), int), []
    for turn in range(min(known + count, len(looks))):
        place = turn
        if turn >= known:
            fresh = free & (uses[groups] == uses[groups[free]].min())
            place = int(np.where(fresh, doubts * distances**0.25, -1).argmax())
            chosen.append(place)
        free[place] = False
        uses[groups[place]] += 1
        to_place = squares + squares[place] - 2 * looks @ looks[place]
        distances = np.minimum(distances, np.maximum(to_place, 0))
    return chosen


def picture_groups(records: Sequence[Record]) -> Ints:
    """A number for each image, which its near-duplicates share."""
    _, first, second = np.array(near_duplicates(records)).reshape(-1, 3).T.astype(int)
    links = coo_array((np.ones(len(first)), (first, second)), (len(records),) * 2)
    return connected_components(links, directed=False)[1]
