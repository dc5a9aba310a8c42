"""Coordinates as annotation files state them."""

import math
from typing import Any

LARGEST = 1e9
FRACTIONS = (-0.5, 1.5)
"""The range of a fraction of the image. A box may stick out of it."""


def number(value: Any, what: str) -> float:
    try:
        result = float(value)
    except ValueError, TypeError, OverflowError:
        result = math.nan
    if not abs(result) < LARGEST:
        raise ValueError(f"{what} is '{str(value)[:20]}', not a number such as 12.5")
    return result


def from_one(x1: float, y1: float, x2: float, y2: float) -> tuple[float, float, float, float]:
    """A box whose corners count from 1 and include their far edge, as in VOC."""
    # The lesser corner is the one that counts from 1, also where the two are in reverse order.
    x1, x2 = (x1 - 1, x2) if x1 < x2 else (x1, x2 - (x1 > x2))
    y1, y2 = (y1 - 1, y2) if y1 < y2 else (y1, y2 - (y1 > y2))
    return x1, y1, x2, y2


def flag(value: Any, what: str) -> bool:
    text = str(value or "").strip().lower()
    if text not in ("", "0", "false", "no", "unspecified", "1", "true", "yes"):
        raise ValueError(f"{what} is '{text[:20]}', not 0 or 1")
    return text in ("1", "true", "yes")


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    try:
        return int(float(width)), int(float(height))
    except ValueError, TypeError, OverflowError:
        return None  # the image gives the size
