"""Bootstrap intervals on APs and their differences, from resampling groups of test images."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mkframe.evaluation.matching import Truth
from mkframe.evaluation.precision_recall import Scores, average_precision, pr_curve
from mkframe.ops.arrays import Floats, Ints

RESAMPLES = 1000
CONFIDENCE = 0.95
FEWEST_GROUPS = 5


class Interval(NamedTuple):
    low: float
    high: float


def resampled_aps(scores: Scores, groups: Ints | int) -> dict[str, Floats]:
    """Each class's AP in each resample; NaN where it has no object.

    `groups` is each image's group, or the number of images if each stands alone. All calls for
    one number of groups draw the same resamples, so that differences are paired.
    """
    groups = np.arange(groups) if isinstance(groups, int) else groups
    count = int(groups.max()) + 1
    rng = np.random.default_rng(count)
    aps = {label: np.full(RESAMPLES, np.nan) for label in scores.ap}
    for number in range(RESAMPLES):
        repeats = np.bincount(rng.integers(count, size=count), minlength=count)[groups]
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


def ap_interval(ap: float, resampled: Floats, truth: Truth, groups: Ints) -> Interval | None:
    """The interval of one class's AP; None if too few groups of images hold the class.

    Resampling cannot show a mistake that the test images lack: it gives perfect detections the
    interval 100-100. So it is widened to Wilson's interval for a share of the distinct objects.
    """
    own = groups[truth.images[~truth.difficult]]
    if len(np.unique(own)) < FEWEST_GROUPS:
        return None
    objects = (1 / np.bincount(groups)[own]).sum()
    pull = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / objects
    centre = (ap + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * ap * (1 - ap) + pull**2 / 4) / (1 + pull)
    low, high = interval(resampled[None])
    bounds = np.clip([min(low, centre - reach), max(high, centre + reach)], 0, 1)
    return Interval(*bounds.round(12).tolist())
