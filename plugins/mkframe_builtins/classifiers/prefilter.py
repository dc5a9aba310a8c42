"""A linear estimate of an additive SVM, which spares its ψ tables most of the candidates.

A linear score can be applied to each word before pooling (Sec. 3.1), so a box costs a few reads
of an integral image in place of a histogram. Each ψ_b is therefore replaced by the line through 0
that has the same mean over the training regions. ψ_b saturates, and a word is a larger share of a
small box, so there is a line for each of three box sizes.
"""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from mkframe.api import Block, Floats, Grid, Regions, State, View, Words
from mkframe.learning import PsiTable
from mkframe.ops import areas, as_float32, cell_edges
from mkframe.runtime import load_loops

_loops = load_loops(__name__)

LEVEL: int = _loops.level
SIZES: int = _loops.sizes
LEAST_SHARE = 0.75
"""Of the kernel weights. An estimate from less of them is not used."""
_MOST_REGIONS = 500


def linearised(regions: Regions, blocks: Sequence[Block], terms: Sequence[State]) -> State:
    """What `estimate` needs, from the SVM's terms with a ψ table for l1-normalised histograms."""
    assert regions.boxes is not None
    rows = np.arange(0, len(regions.boxes), -(-len(regions.boxes) // _MOST_REGIONS))
    log_areas = _log_areas(regions.boxes)
    smallest, largest = np.quantile(log_areas, [0.02, 0.98])
    sizes = np.linspace(smallest, largest + 1e-3, SIZES)
    members = as_float32([np.interp(log_areas[rows], sizes, x) for x in np.eye(SIZES)])
    channels: dict[str, State] = {}
    for term in terms:
        channel, level = blocks[term["block"]]
        if LEVEL % level == 0:
            histograms = regions.blocks[term["block"]][rows].values()
            weights = _secants(term["table"], histograms, level, members)
            own = channels.setdefault(channel, {"share": 0.0, "weights": np.float32(0)})
            own["share"] += term["share"]
            own["weights"] = own["weights"] + weights
    return {"sizes": sizes, "channels": channels}


def estimate(view: View, boxes: Floats, state: State) -> Floats | None:
    """The (n,) scores up to a constant, if enough of the SVM rests on words that fill one grid."""
    dense = _dense_words(view, state["channels"])
    if sum(state["channels"][name]["share"] for name in dense) < LEAST_SHARE:
        return None
    grid = next(iter(dense.values())).at
    assert isinstance(grid, Grid)
    layers, weights, start = [], [], 0
    for name, words in dense.items():
        own = state["channels"][name]["weights"]
        if own.shape != (words.vocabulary_size, SIZES * LEVEL**2):
            raise ValueError(f"its prefilter does not fit the vocabulary of {name}")
        layers.append(words.words.reshape(-1, grid.rows, grid.columns) + np.int32(start))
        weights.append(own / np.float32(len(layers[-1])))
        start += len(own)
    sums = np.empty((grid.rows + 1, grid.columns + 1, SIZES * LEVEL**2), np.float32)
    sums[0] = sums[:, 0] = 0
    _loops.integrate(np.concatenate(layers), np.concatenate(weights), sums)
    xs = cell_edges(boxes[:, ::2], LEVEL, grid.stride, grid.columns, True)
    ys = cell_edges(boxes[:, 1::2], LEVEL, grid.stride, grid.rows, True)
    places = np.nan_to_num(np.interp(_log_areas(boxes), state["sizes"], range(SIZES)))
    scores = np.empty(len(boxes), np.float32)
    _loops.read_boxes(sums, xs, ys, as_float32(places), scores)
    return scores


def _log_areas(boxes: Floats) -> Floats:
    return np.log(np.maximum(areas(boxes), 1))


def _secants(table: PsiTable, histograms: Floats, level: int, members: Floats) -> Floats:
    """(words, SIZES × LEVEL²) slopes. `members` is (SIZES, n): each histogram's part in a size."""

    def totals(values: Floats) -> Floats:
        by_word = (members @ values).reshape(SIZES, level**2, -1).sum(axis=1)
        # A word that is rare at some size takes after the others.
        return by_word + 0.1 * by_word.mean(axis=1, keepdims=True) + 1e-12

    knots, slopes = table.hinges.knots, table.hinges.slopes
    under = np.array([totals(np.minimum(histograms, x)) for x in knots]) / totals(histograms)
    lines = np.einsum("ksw,kyxw->wsyx", under, slopes.reshape(len(knots), level, level, -1))
    spread = lines.repeat(LEVEL // level, axis=2).repeat(LEVEL // level, axis=3)
    return as_float32(spread.reshape(len(spread), -1))


def _dense_words(view: View, channels: Mapping[str, State]) -> dict[str, Words]:
    """Those on the first one's grid. Only there is a box's number of words its area."""
    dense: dict[str, Words] = {}
    for name in channels:
        words = view.map(name)
        if (
            isinstance(words, Words)
            and isinstance(words.at, Grid)
            and words.weights is None
            and all(words.at == other.at for other in dense.values())
        ):
            dense[name] = cast(Words, view.pooled_map(name))
    return dense
