"""The compiled sums of the χ² and intersection kernels, which skip a query's empty bins."""

import functools

import numpy as np

from mkframe.api import Floats, Tiles
from mkframe.learning import TILE
from mkframe.runtime import load_loops

_loops = load_loops(__name__)


def _add_up(
    harmonic: bool, queries: Floats, references: Tiles, out: Floats, lower_half: bool
) -> None:
    if queries.shape[1] != references.bins or out.shape != (len(queries), references.count):
        raise ValueError(
            f"{queries.shape} queries and {references.bins} bins cannot give {out.shape}"
        )
    # Both sums grow in proportion to the values, so the loop can work on values of at most 1.
    unit = max(queries.max(initial=0), references.masses.max(initial=0)) or 1.0
    scales = np.zeros(len(references.counts) * TILE, np.float32)
    scales[: references.count] = references.scales / unit
    if harmonic:
        scales = 1 / np.maximum(scales, _loops.nearly_zero)
    filled = references.starts, references.lanes, references.codes
    _loops.add_up(harmonic, queries, *filled, scales, unit, lower_half, out)


harmonic_means = functools.partial(_add_up, True)
"""Write Σ 2xy / (x + y) into `out`."""
minima = functools.partial(_add_up, False)
"""Write Σ min(x, y) into `out`."""
