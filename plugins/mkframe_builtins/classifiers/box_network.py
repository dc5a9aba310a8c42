"""The box head's network and loss. It sees a box and its context on a square grid.

It gives each side a distribution over positions (LocNet: Gidaris and Komodakis, 2016), predicts the
IoU of the box that results (IoU-Net: Jiang et al., 2018), and classifies it. Positions are shares
of the grid, and sides come in the order of a box's coordinates.
"""

from typing import NamedTuple

import numpy as np

from mkframe.api import Floats, Ints, Mask
from mkframe.learning import Layers, Tensor, concatenate, sigmoid, softmax
from mkframe.ops import as_float32, paired_iou

GRID = 16
CONTEXT = 0.3
"""The share of a box's size that the grid covers beyond each of its sides."""
POSITIONS = as_float32(np.arange(0.5, 2 * GRID) / (2 * GRID))
GIVEN_SIDES = as_float32([CONTEXT, CONTEXT, 1 + CONTEXT, 1 + CONTEXT]) / (1 + 2 * CONTEXT)
CLASS_RAMP = (0.35, 0.6)
"""Between these IoUs, a box turns from background into its object's class."""
DILATIONS = (1, 2)
DROPOUT = 0.3
_PRIOR = -8 * np.abs(POSITIONS - GIVEN_SIDES[:, None])
_CENTRE, _BOX = np.s_[:, 5:11, 5:11], np.s_[:, 3:13, 3:13]


class Outputs(NamedTuple):
    class_logits: Tensor
    """(n, 1 + classes): the background first."""
    side_logits: Tensor
    """(n, 4, positions)"""
    iou_logits: Tensor
    """(n, 1)"""
    distributions: Floats
    """(n, 4, positions)"""
    sides: Floats
    """(n, 4): their expectations."""


def centre_features(grids: Floats) -> Floats:
    """(n, depth): the mean over the middle of each box."""
    return grids[_CENTRE].mean(axis=(1, 2))


def forward(layers: Layers, grids: Floats, classes: int, width: int) -> Outputs:
    count, grids = len(grids), layers.dropout(Tensor(grids), DROPOUT).value
    centre = layers.linear("centre", Tensor(centre_features(grids)), 128, 1.4).relu()
    # The gate tells each cell what this object looks like, so that it can tell it from neighbours.
    gate = layers.linear("output.gate", centre, width, 0) + Tensor(as_float32([1]))
    maps = layers.convolution("input", Tensor(grids), width, (1, 1)) * gate.reshape(
        count, 1, 1, width
    )
    maps += layers.weight("position", (GRID, GRID, width), 0.1)
    maps = layers.residual_blocks(maps.relu(), DILATIONS)

    layout = maps.reshape(count * 4, 4, -1).mean(1).reshape(count * 16, 4, -1).mean(1)
    # Pooled wherever they lie in the box, so that a small mark can decide the class.
    parts = layers.convolution("parts", Tensor(grids[_BOX]), 4 * width, (1, 1), gain=1.4).relu()
    parts = parts.reshape(count, -1, 4 * width)
    pooled = [layout.reshape(count, -1), centre, maps.max(1).max(1), parts.max(1), parts.mean(1)]
    whole = layers.dropout(layers.linear("whole", concatenate(pooled), 128).relu(), DROPOUT)

    x, y = (_side_logits(layers, name, maps, axis, whole) for name, axis in (("x", 1), ("y", 2)))
    side_logits = concatenate([x, y]).reshape(count, len(POSITIONS), 4).swapaxes(1, 2)
    distributions = softmax(side_logits.value + _PRIOR)
    sides = distributions @ POSITIONS
    deviations = np.sqrt((distributions * (POSITIONS - sides[..., None]) ** 2).sum(axis=2))
    spread = np.hstack([np.log(deviations + 0.005) + 3, 10 * np.abs(sides - GIVEN_SIDES)])
    quality = layers.linear("quality", concatenate([whole, Tensor(spread)]), 64, 1.4).relu()
    class_logits = layers.linear("output.class", whole, 1 + classes, 0.1)
    iou_logits = layers.linear("output.iou", quality, 1, 0.1)
    return Outputs(class_logits, side_logits, iou_logits, distributions, sides)


def _side_logits(layers: Layers, name: str, maps: Tensor, axis: int, whole: Tensor) -> Tensor:
    """(n, positions, 2, 1) for the two sides across one axis, from the maps' profile along it."""
    count = maps.shape[0]
    profile = concatenate([maps.mean(axis), maps.max(axis)]).reshape(count, 1, GRID, -1)
    hidden = layers.convolution(f"profile.{name}", profile, 64, (1, 3))
    hidden += layers.linear(f"whole.{name}", whole, 64, 0.5).reshape(count, 1, 1, -1)
    hidden += layers.weight(f"position.{name}", (GRID, 64), 0.1)
    return layers.linear(f"output.{name}", hidden.relu(), 4, 0.1).reshape(count, -1, 2, 1)


def loss_gradients(
    outputs: Outputs, sides: Floats, classes: Ints, negative: Mask
) -> dict[Tensor, Floats]:
    """From the (n, 4) sides and the class of the object that each box overlaps most.

    Classes, sides and the IoU each have a cross-entropy, and the sides' expectations a Huber loss.
    """
    count, given_iou = len(sides), paired_iou(GIVEN_SIDES, sides)
    positive = np.interp(given_iou, CLASS_RAMP, (0, 1))
    on_object = positive > 0
    by_class = softmax(outputs.class_logits.value)
    by_class[:, 0] -= 1 - positive
    by_class[np.arange(count), 1 + classes] -= positive

    reachable = np.clip(sides, POSITIONS[0], POSITIONS[-1])[..., None]
    wanted = np.maximum(1 - len(POSITIONS) * np.abs(POSITIONS - reachable), 0)
    chances, expected = outputs.distributions, outputs.sides[..., None]
    pull = np.clip(100 * (expected - reachable), -1, 1)
    by_side = 0.5 * (chances - wanted) + 10 * pull * chances * (POSITIONS - expected)
    by_iou = 2 * (sigmoid(outputs.iou_logits.value) - paired_iou(outputs.sides, sides)[:, None])
    return {
        outputs.class_logits: by_class * (on_object | negative)[:, None] / count,
        outputs.side_logits: by_side * on_object[:, None, None] / count,
        outputs.iou_logits: by_iou * on_object[:, None] / count,
    }
