"""The windows that slide (Sec. 3.1): their shapes, from the training boxes, and their places."""

import numpy as np

from mkframe.api import Floats
from mkframe.ops import box_iou

MOST_BOXES = 2000
"""The clustering is quadratic, so it takes a sample."""
SAME_SHAPE = 0.93
SMALLEST_STEP = 4.0
"""Pooling cannot tell windows apart that are much closer, in pixels."""


def cluster_shapes(sizes: Floats, count: int) -> Floats:
    """Up to `count` (width, height) rows, by agglomerative clustering on the IoU of `sizes`."""
    from scipy.cluster.hierarchy import fcluster, linkage

    sizes = sizes[:MOST_BOXES]
    if len(sizes) < 2:
        return sizes
    boxes = np.column_stack([np.zeros_like(sizes), sizes])
    tree = linkage(1 - box_iou(boxes, boxes)[np.triu_indices(len(boxes), 1)], "average")
    cuts = fcluster(tree, count, "maxclust"), fcluster(tree, 1 - SAME_SHAPE, "distance")
    clusters = min(cuts, key=np.max)
    centres = np.exp([np.log(sizes[clusters == c]).mean(axis=0) for c in np.unique(clusters)])
    return centres[np.argsort(centres.prod(axis=1))]


def intervals(length: float, side: int, step: float) -> Floats:
    """(n, 2) starts and ends that cover a side, at most `step` of their length apart."""
    length = min(length, side)
    count = int(np.ceil((side - length) / max(step * length, SMALLEST_STEP))) + 1
    starts = np.arange(count) * ((side - length) / max(count - 1, 1))
    return np.column_stack([starts, starts + length])
