"""The dense head's network and loss, after FCOS (Tian et al., 2019).

Every cell of a grid scores each class and gives a box. All lengths here are in cells.
"""

from typing import NamedTuple

import numpy as np

from mkframe.api import Floats, Ints, Mask
from mkframe.learning import Layers, Tensor, sigmoid
from mkframe.ops import paired_iou

OBJECT_CELLS = 4
"""A grid answers for the objects that span about this many of its cells."""
SIZE_RANGE = (0.55, 1.8)
"""As multiples of that. The grids' strides double, so neighbouring grids share some objects."""
CENTRE = 0.3
"""The cells within this share of an object's size from its centre answer for it."""
PRIOR_LOG_ODDS = -4.0
DILATIONS = (1, 2, 1)
DROPOUT = 0.1


def forward(layers: Layers, grids: Floats, classes: int, width: int) -> Tensor:
    """(n, rows, columns, classes + 4): each class's score, then the box's offset and log size."""
    maps = layers.convolution("input", layers.dropout(Tensor(grids), DROPOUT), width, (1, 1)).relu()
    return layers.linear("output", layers.residual_blocks(maps, DILATIONS), classes + 4, 0.01)


def log_odds(outputs: Floats) -> Floats:
    return outputs[..., :-4] + PRIOR_LOG_ODDS


def boxes_at(outputs: Floats, rows: Ints, columns: Ints) -> Floats:
    """(n, 4) boxes, from the (n, classes + 4) outputs of these cells."""
    centres = np.column_stack([columns, rows]) + 0.5 + outputs[:, -4:-2]
    reaches = np.exp(np.clip(outputs[:, -2:], -4, 4)) * OBJECT_CELLS / 2
    return np.hstack([centres - reaches, centres + reaches])


def object_sizes(boxes: Floats) -> Floats:
    """A mean of each box's sides that leans to the longer, which must fit the receptive field."""
    sides = np.abs(boxes[:, 2:] - boxes[:, :2])
    return sides.max(axis=1) ** 0.65 * sides.min(axis=1) ** 0.35


class Targets(NamedTuple):
    """The cells that answer for an object, with that object's class and box."""

    rows: Ints
    columns: Ints
    classes: Ints
    boxes: Floats
    weights: Floats
    """Less where an object has many cells."""

    @classmethod
    def of(cls, boxes: Floats, classes: Ints, side: int, *, finest: bool) -> Targets:
        """In a square grid. The `finest` one also answers for all smaller objects."""
        centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, np.abs(boxes[:, 2:] - boxes[:, :2])
        sizes = object_sizes(boxes) / OBJECT_CELLS
        fitting = (sizes < SIZE_RANGE[1]) & ((sizes > SIZE_RANGE[0]) | finest)
        own = np.flatnonzero(fitting & (np.abs(centres - side / 2) < side / 2 + 2).all(axis=1))
        radii = np.maximum(CENTRE * sides[own], 0.75)
        gaps = np.abs(np.arange(0.5, side) - centres[own, :, None]) / radii[:, :, None]
        distances = np.maximum(gaps[:, 1, :, None], gaps[:, 0, None, :])
        rows, columns = np.nonzero(distances.min(axis=0, initial=1) < 1)
        chosen = own[distances[:, rows, columns].argmin(axis=0)] if len(own) else own
        upright = np.hstack([centres - sides / 2, centres + sides / 2])
        weights = 2 * np.bincount(chosen)[chosen] ** -0.5
        return cls(rows, columns, classes[chosen], upright[chosen], weights)


def loss_gradient(outputs: Floats, grids: Ints, targets: Targets, negative: Mask) -> Floats:
    """`grids` says in which grid each target is, and `negative` which cells may be background.

    The background has a focal loss. A target's score learns the IoU of its box (Li et al., 2020),
    and the box has a Huber loss.
    """
    chances, gradient = sigmoid(log_odds(outputs)), np.zeros_like(outputs)
    gradient[..., :-4] = 0.75 * chances**2 * (2 - chances) * negative[..., None]
    cells = grids, targets.rows, targets.columns
    boxes = boxes_at(outputs[cells], targets.rows, targets.columns)
    quality = np.maximum(paired_iou(boxes, targets.boxes), 0.2)
    errors = chances[*cells, targets.classes] - quality
    gradient[*cells, targets.classes] = errors * np.maximum(quality, 0.3) * targets.weights

    sides = targets.boxes[:, 2:] - targets.boxes[:, :2]
    shifts = (boxes - targets.boxes).reshape(-1, 2, 2).mean(axis=1) / sides
    errors = np.clip(10 * np.hstack([shifts, np.log((boxes[:, 2:] - boxes[:, :2]) / sides)]), -1, 1)
    errors[:, :2] *= 2 / np.maximum(sides, 1)
    gradient[*cells, -4:] = errors * targets.weights[:, None]
    return gradient / np.maximum(targets.weights.sum(), len(outputs))
