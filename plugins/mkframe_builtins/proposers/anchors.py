"""Fixed boxes that cover an image: a few shapes, each at the places of a grid of its own."""

import numpy as np

from mkframe.api import Floats
from mkframe.ops import as_float32

RATIO = 1.45
"""Between the widths, and between the heights, of neighbouring shapes."""
SCALES = (0.8, 1.0, 1.25)
"""New images may show the objects somewhat nearer or farther."""
RAREST = 0.004
SMALLEST_SIDE = 10
STEP = 0.25


def anchor_shapes(sizes: Floats) -> Floats:
    """The (width, height) on a lattice that are nearest to a fair share of (n, 2) sizes."""
    sizes = np.maximum(np.concatenate([sizes * scale for scale in SCALES]), SMALLEST_SIDE)
    places, counts = np.unique(np.rint(np.log(sizes) / np.log(RATIO)), axis=0, return_counts=True)
    shapes = RATIO**places
    # A large shape has few places, so it costs little even if it is rare.
    needed = np.minimum(RAREST * len(sizes) * (60 / np.sqrt(shapes.prod(axis=1))), counts.max())
    return as_float32(shapes[counts >= needed])


def anchors(shapes: Floats, size: tuple[int, int], most: int, least_step: float) -> Floats:
    """(n, 4) boxes, `STEP` of their size apart. To stay under `most`, small ones spread out."""
    shapes = np.unique(np.minimum(shapes, size), axis=0)
    room = size - shapes
    while True:
        counts = np.ceil(room / np.maximum(STEP * shapes, least_step)).astype(np.intp) + 1
        if counts.prod(axis=1).sum() <= most or least_step > max(size):
            break
        least_step *= 1.05
    boxes = []
    for shape, (across, down), (columns, rows) in zip(shapes, room, counts, strict=True):
        corners = np.meshgrid(np.linspace(0, across, columns), np.linspace(0, down, rows))
        near = np.stack(corners, axis=-1).reshape(-1, 2)
        boxes.append(np.hstack([near, near + shape]))
    return as_float32(np.concatenate(boxes))
