"""A box and a ring of context around it, as one row of features."""

from collections.abc import Sequence

import numpy as np

from mkframe.ops.arrays import Floats
from mkframe.ops.offsets import expand_boxes
from mkframe.ops.pooling import Block
from mkframe.ops.view import View


def region_features(view: View, blocks: Sequence[Block], margin: float, boxes: Floats) -> Floats:
    """The roots of the normalised histograms, whose mean square is 1, and the aspect ratio.

    A dot product of such rows is the Hellinger kernel.
    """
    pooled = view.pool(expand_boxes(boxes, margin), blocks, "l1")
    sizes = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    aspect = np.log(sizes[:, :1] / sizes[:, 1:], dtype=np.float32)
    values = np.hstack([*(block * block.shape[1] for block in pooled), np.tile(aspect, 4)])
    return np.copysign(np.sqrt(np.abs(values)), values)
