"""Data augmentation: a copy of an image that is zoomed, turned a little and lit differently.

The heads can mirror and stretch the feature maps by themselves. But that never changes the features
of an object, so with few images they memorise those. A copy's features are computed anew.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mkframe.data.annotations import Object, boxes_of
from mkframe.ops.arrays import Floats, Pixels
from mkframe.ops.boxes import clip_boxes, intersection_over_area

ZOOM = 0.5
"""In octaves, either way."""
DEGREES = 15
"""More finds more objects, but their boxes are looser."""
LIGHT = 0.4
"""In octaves of gamma. Brightness changes by half as much."""
VISIBLE = 0.6
"""An object that keeps a smaller share of its box in the image becomes `difficult`."""


class Augmentation(NamedTuple):
    size: tuple[int, int]
    """(width, height) of the image and of its copy."""
    matrix: Floats
    """(2, 2): the rotation and the zoom."""
    shift: Floats
    """(2,)"""
    gamma: float
    gain: float

    @classmethod
    def drawn(cls, size: tuple[int, int], rng: np.random.Generator) -> Augmentation:
        zoom, gamma, gain = 2 ** (rng.uniform(-1, 1, 3) * (ZOOM, LIGHT, LIGHT / 2))
        angle = np.radians(rng.uniform(-DEGREES, DEGREES))
        matrix = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        middle = np.divide(size, 2)
        shift = middle * (1 + rng.uniform(-1, 1, 2) * (zoom - 1)) - matrix @ middle
        return cls(size, matrix, shift, gamma, gain)

    def pixels(self, image: Pixels) -> Pixels:
        """What the image does not cover gets its mean colour, so no object appears twice."""
        # OpenCV's coordinates are those of the pixels' centres.
        affine = np.column_stack([self.matrix, self.shift + (self.matrix.sum(axis=1) - 1) / 2])
        warped = cv2.warpAffine(image, affine, self.size, borderValue=cv2.mean(image))
        levels = 255 * self.gain * np.linspace(0, 1, 256) ** self.gamma
        return np.clip(np.rint(levels), 0, 255).astype(np.uint8)[np.asarray(warped, np.uint8)]

    def objects(self, objects: Sequence[Object]) -> tuple[Object, ...]:
        """Each box fits the turned ellipse inside it. One around its corners would be too loose."""
        corners = boxes_of(objects).reshape(-1, 2, 2)
        centres = corners.mean(axis=1) @ self.matrix.T + self.shift
        reaches = np.sqrt(np.square(corners[:, 1] - corners[:, 0]) @ np.square(self.matrix).T) / 2
        boxes = np.hstack([centres - reaches, centres + reaches])
        shares = intersection_over_area(boxes, np.array([0, 0, *self.size]))
        clipped = clip_boxes(boxes, self.size).tolist()
        return tuple(
            item._replace(box=tuple(box), difficult=item.difficult or share < VISIBLE)
            for item, box, share in zip(objects, clipped, shares.tolist(), strict=True)
            if share > 0
        )
