"""Histograms as rows of features for a linear model or an MLP: the Hellinger map."""

from collections.abc import Sequence

import numpy as np

from mkframe.ops.arrays import Floats
from mkframe.ops.offsets import expand_boxes
from mkframe.ops.pooling import Block
from mkframe.ops.view import View


def hellinger_map(histograms: Sequence[Floats]) -> Floats:
    """The roots of l1-normalised (n, bins) blocks, side by side, with a mean square of 1.

    A dot product of such rows is the Hellinger kernel.
    """
    values = np.hstack([block * block.shape[1] for block in histograms])
    return np.copysign(np.sqrt(np.abs(values)), values)


def region_features(view: View, blocks: Sequence[Block], margin: float, boxes: Floats) -> Floats:
    """The Hellinger map of each box with its margin, and its aspect ratio."""
    pooled = view.pool(expand_boxes(boxes, margin), blocks, "l1")
    sizes = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    aspect = np.log(sizes[:, :1] / sizes[:, 1:], dtype=np.float32)
    return hellinger_map([*pooled, np.tile(aspect / 4, 4)])
