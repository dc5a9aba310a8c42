"""The compiled sums of the χ² and intersection kernels, which skip a query's empty bins."""

import numpy as np

from mkframe.api import TILE, Floats, Tiles, load_loops

_loops = load_loops(__name__)


def harmonic_means(queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> Floats:
    """Write Σ 2xy / (x + y) into `out`, and give each reference's Σ y."""
    return _add_up(True, queries, references, out, lower_half)


def minima(queries: Floats, references: Tiles, out: Floats, lower_half: bool) -> None:
    """Write Σ min(x, y) into `out`."""
    _add_up(False, queries, references, out, lower_half)


def _add_up(harmonic: bool, queries: Floats, references: Tiles, out: Floats, lower: bool) -> Floats:
    if queries.shape[1] != references.bins or out.shape != (len(queries), references.count):
        raise ValueError(f"{queries.shape} queries and {references.bins} bins cannot give {out.shape}")
    # Both sums grow in proportion to the values, so the loop can work on values of at most 1.
    unit = max(queries.max(initial=0), 127**2 * references.scales.max(initial=0)) or 1.0
    masses = np.zeros((len(references.scales), TILE), np.float32)
    _loops.add_up(harmonic, queries, references.codes, references.scales, unit, lower, out, masses)
    return masses.reshape(-1)[: references.count]
