"""The bounding boxes of what labelling tools draw."""

import math
from collections.abc import Iterable
from typing import Any

from mkframe_builtins.datasets.numbers import number

type Box = tuple[float, float, float, float]
NO_BOX = (0.0, 0.0, 0.0, 0.0)
"""For a shape without area. The engine drops it, and says so."""


def around_points(points: Iterable[Iterable[Any]]) -> Box:
    pairs = [(number(x, "a point"), number(y, "a point")) for x, y in points]
    xs, ys = zip(*pairs or [(0.0, 0.0)], strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def from_corner(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around_turned(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Box:
    """Of a rectangle that is turned clockwise, by default about its centre."""
    if not degrees:
        return box
    x0, y0 = pivot or ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    arms = [(x - x0, y - y0) for x in box[::2] for y in box[1::2]]
    return around_points(
        (round(x0 + cos * x - sin * y, 6), round(y0 + sin * x + cos * y, 6)) for x, y in arms
    )


def around_ellipse(x: float, y: float, across: float, down: float, degrees: float = 0) -> Box:
    """Given its centre and its two radii."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    width, height = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return from_centre(x, y, 2 * width, 2 * height)
