"""Boxes as offsets from other boxes: a shift in units of their size, and the log of a stretch."""

import numpy as np

from mkframe.ops.arrays import Floats, as_float32
from mkframe.ops.boxes import clip_boxes

LARGEST_OFFSET = 1.5


def box_offsets(targets: Floats, boxes: Floats) -> Floats:
    """(n, 4) offsets that move each of (n, 4) boxes onto its target."""
    (centres, sizes), (target_centres, target_sizes) = _placed(boxes), _placed(targets)
    return as_float32(np.hstack([(target_centres - centres) / sizes, np.log(target_sizes / sizes)]))


def apply_offsets(boxes: Floats, offsets: Floats, size: tuple[int, int]) -> Floats:
    """The boxes after their offsets. Each keeps at least a pixel inside the (width, height)."""
    centres, sizes = _placed(boxes)
    offsets = np.clip(offsets, -LARGEST_OFFSET, LARGEST_OFFSET)
    centres, reaches = centres + offsets[:, :2] * sizes, sizes * np.exp(offsets[:, 2:]) / 2
    return as_float32(clip_boxes(np.hstack([centres - reaches, centres + reaches]), size))


def expand_boxes(boxes: Floats, margin: float) -> Floats:
    """The boxes with `margin` of their size added on every side. They may leave the image."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    return boxes + margin * np.hstack([-sizes, sizes])


def _placed(boxes: Floats) -> tuple[Floats, Floats]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3)
