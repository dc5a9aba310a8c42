"""Bootstrap intervals on differences in AP, from resampling the test images."""

from typing import NamedTuple

import numpy as np

from mkframe.evaluation.precision_recall import Scores, average_precision, pr_curve
from mkframe.ops.arrays import Floats

RESAMPLES = 1000
CONFIDENCE = 0.95


class Interval(NamedTuple):
    low: float
    high: float


def resampled_aps(scores: Scores, images: int) -> dict[str, Floats]:
    """Each class's AP in each resample; NaN where it has no object.

    All calls for one number of images draw the same resamples, so that differences are paired.
    """
    rng = np.random.default_rng(images)
    aps = {label: np.full(RESAMPLES, np.nan) for label in scores.ap}
    for number in range(RESAMPLES):
        repeats = np.bincount(rng.integers(images, size=images), minlength=images)
        for label, column in aps.items():
            matches = scores.matches[label]
            if repeats[matches.truth.images[~matches.truth.difficult]].any():
                column[number] = average_precision(*pr_curve(matches, repeats), scores.metric)
    return aps


def interval(differences: Floats) -> Interval:
    """The interval of the mean over (classes, resamples) differences."""
    present = ~np.isnan(differences)
    usable = present.any(axis=0)
    means = np.nansum(differences, axis=0)[usable] / present.sum(axis=0)[usable]
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Interval(float(low), float(high))
