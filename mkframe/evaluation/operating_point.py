"""How a class does at one threshold."""

from typing import NamedTuple

import numpy as np

from mkframe.evaluation.matching import Matches
from mkframe.ops.arrays import Floats


class OperatingPoint(NamedTuple):
    threshold: float
    precision: float | None
    """None without a detection."""
    recall: float
    counting_error: float
    """The mean over the images of the difference between detections and objects, without sign."""


def operating_point(matches: Matches, threshold: float, images: int) -> OperatingPoint:
    passed, truth = matches.found.scores >= threshold, matches.truth
    hits = np.count_nonzero(matches.hit & passed)
    found = np.bincount(matches.found.images[passed], minlength=images)
    present = np.bincount(truth.images[~truth.difficult], minlength=images)
    return OperatingPoint(
        threshold,
        float(hits / passed.sum()) if passed.any() else None,
        hits / max(matches.objects, 1),
        float(np.abs(found - present).mean()),
    )


def f1_scores(matches: Matches) -> Floats:
    """The harmonic mean of precision and recall, after 0, 1, 2, ... detections."""
    hits = np.append(0, matches.hit.cumsum())
    return 2 * hits / np.maximum(np.arange(len(hits)) + matches.objects, 1)
