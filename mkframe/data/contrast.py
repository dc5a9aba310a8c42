"""Pixels of any number type as 8 bits, by one rule that looks only at the image itself."""

import functools
import math
from collections.abc import Callable

import numpy as np

from mkframe.ops.arrays import Array, Floats, Pixels

CLIPPED_PERCENT = 0.2
"""Of the values, at each end. Hot and dead pixels must not set the range."""
MOST_NOISE = 12
"""In grey levels. Without this limit, an empty frame would be stretched into a picture of noise."""
_SAMPLED_VALUES = 500_000


def to_8_bits(values: Array) -> Pixels:
    """(height, width) or (height, width, bands). The bands share one range; NaN becomes black."""
    return values if values.dtype == np.uint8 else stretch_for(values)(values)


def as_rgb(pixels: Pixels) -> Pixels:
    """(height, width, 1 to 3) with three bands: one is grey, and two lack blue."""
    if pixels.shape[2] == 2:
        return np.pad(pixels, ((0, 0), (0, 0), (0, 1)))
    return pixels if pixels.shape[2] == 3 else np.dstack([pixels] * 3)


def stretch_for(values: Array) -> Callable[[Array], Pixels]:
    """What brings an image to 8 bits, from all its rows or some."""
    rows = values[:: math.ceil(values.size / _SAMPLED_VALUES)].astype(np.float64)
    known = rows[np.isfinite(rows)]
    if not known.size:
        return lambda part: np.zeros(part.shape, np.uint8)
    low, high = np.percentile(known, [CLIPPED_PERCENT, 100 - CLIPPED_PERCENT])
    if low == high:
        low, high = known.min(), known.max()
    # A picture that fills half of a usual range, or is 8 bits made wider, keeps its brightness.
    top = known.max() if known.min() >= 0 else math.inf
    if top <= 1 and (high - low >= 0.5 or _are_levels(known * 255)):
        return functools.partial(_scaled, low=0, span=1)
    if top <= 255 and high - low >= 128:
        return functools.partial(_scaled, low=0, span=255)
    if top < 2**16 and (high - low >= 2**15 or any(_are_levels(known / x) for x in (256, 257))):
        return lambda part: _scaled(part // 256, 0, 255)
    span = max(high - low, _noise(rows) * 255 / MOST_NOISE) or 1
    return functools.partial(_scaled, low=low, span=span)


def _are_levels(values: Floats) -> bool:
    return bool(values.max() > 0.5) and np.allclose(values, values.round(), rtol=0, atol=1e-4)


def _noise(rows: Floats) -> float:
    """The standard deviation of Gaussian noise, from the median step between neighbours."""
    with np.errstate(invalid="ignore"):
        steps = np.abs(np.diff(rows, axis=1))
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) / (0.6745 * math.sqrt(2)) if steps.size else 0.0


def _scaled(values: Array, low: float, span: float) -> Pixels:
    with np.errstate(over="ignore"):
        levels = np.subtract(values, low, dtype=np.result_type(values.dtype, np.float32))
        levels *= 255 / span
    np.nan_to_num(levels, copy=False)
    return np.rint(levels.clip(0, 255, out=levels), out=levels).astype(np.uint8)
