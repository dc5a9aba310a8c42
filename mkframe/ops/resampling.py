"""RoIAlign (He et al., 2017): the dense maps under a box, resampled on a grid of a fixed shape.

Sampling is bilinear, and averages over more of a map where the grid is coarser than its cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.ops.arrays import Floats, as_float32
from mkframe.ops.view import View
from mkframe.runtime.compiled import load_loops
from mkframe.runtime.statefile import storable

_loops = load_loops(__name__)

BLUR = 2 / 3
"""How far the triangle of weights around a sample reaches, in steps of the grid."""
OUTSIDE = 3.0
"""The last value of a sample that lies outside the image. All its others are 0."""


@storable
@dataclass(frozen=True)
class Standardiser:
    """Brings one channel's values to a mean of 0 and a mean square of 1."""

    channel: str
    root: bool
    """Histograms give their square roots first, whose dot product is the Hellinger kernel."""
    mean: Floats
    """(depth,)"""
    gain: float

    @classmethod
    def fit(cls, channel: str, cells: Floats) -> Standardiser:
        """From (n, depth) cells of its maps."""
        root = bool(cells.min() >= 0)
        values = np.sqrt(as_float32(cells)) if root else as_float32(cells)
        return cls(
            channel, root, values.mean(axis=0), float(values.var(axis=0).mean() or 1) ** -0.5
        )


def roi_align(
    view: View, channels: Sequence[Standardiser], boxes: Floats, rows: int, columns: int
) -> Floats:
    """(n, rows, columns, depth + 1) for (n, 4) boxes: the channels' values, then `OUTSIDE` or 0.

    A box whose x2 is less than its x1 is read from right to left.
    """
    boxes, rows, columns = as_float32(boxes), int(rows), int(columns)
    inside = _inside(boxes[:, 1::2], rows, view.size[1])[:, :, None]
    inside = inside * _inside(boxes[:, ::2], columns, view.size[0])[:, None]
    grids = np.empty((*inside.shape, sum(len(x.mean) for x in channels) + 1), np.float32)
    grids[..., -1], offset = OUTSIDE * (1 - inside), 0
    for scale in channels:
        dense = view.dense(scale.channel)
        if dense.values.shape[2:] != scale.mean.shape:
            raise ValueError(f"{scale.channel} must give {len(scale.mean)} values for each cell")
        narrow = dense.values.dtype in (np.int8, np.uint8)
        _loops.resample(
            np.ascontiguousarray(dense.values) if narrow else as_float32(dense.values),
            boxes / np.float32(dense.stride),
            BLUR, scale.root, scale.mean, inside * np.float32(scale.gain), grids, offset,
        )  # fmt: skip
        offset += len(scale.mean)
    return grids


def _inside(intervals: Floats, steps: int, size: int) -> Floats:
    """(n, steps): the share of each step of (n, 2) intervals that lies between 0 and `size`."""
    step = (intervals[:, 1:] - intervals[:, :1]) / steps
    centres = intervals[:, :1] + step * np.arange(0.5, steps, dtype=np.float32)
    depth = np.minimum(centres, size - centres) / np.maximum(np.abs(step), 1e-6)
    return np.minimum(np.maximum(depth + 0.5, 0), 1)
