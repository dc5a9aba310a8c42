"""Precision, recall and AP: at 11 points as in VOC up to 2009, or as the area, as from 2010."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.data.annotations import Record
from mkframe.data.results.found import Found
from mkframe.evaluation.coco_ap import coco_ap
from mkframe.evaluation.matching import Matches, match_all
from mkframe.ops.arrays import Floats, Ints

METRICS = {
    "11-point": "11-point AP50",
    "area": "AP50",
    "coco": "AP50-95",
}


def pr_curve(matches: Matches, repeats: Ints | None = None) -> tuple[Floats, Floats]:
    """Recall and precision at each hit, if image i stood in the split `repeats[i]` times."""
    weights: Ints
    if repeats is None:
        weights, objects = np.ones(len(matches.hit), np.intp), matches.objects
    else:
        weights = repeats[matches.found.images]
        objects = int(repeats[matches.truth.images[~matches.truth.difficult]].sum())
    hits = weights[matches.hit].cumsum()
    return hits / max(objects, 1), hits / np.maximum(weights.cumsum()[matches.hit], 1)


def average_precision(recall: Floats, precision: Floats, metric: str) -> float:
    """The AP of a `pr_curve`, by the metric `area` or `11-point`."""
    best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
    if metric == "area":
        return float(np.diff(recall, prepend=0) @ best_beyond)
    return float(np.append(best_beyond, 0)[np.searchsorted(recall, np.arange(11) / 10)].mean())


def mean_over(ap: Mapping[str, float], classes: Collection[str]) -> float | None:
    """The mean AP of these classes, if each has one."""
    known = [ap[label] for label in classes if label in ap]
    return sum(known) / len(known) if known and len(known) == len(classes) else None


@dataclass(frozen=True)
class Scores:
    """APs as fractions. A class without an object has none, and is left out of the mean."""

    metric: str
    matches: dict[str, Matches]
    ap: dict[str, float]
    """By the `metric`."""
    ap50: dict[str, float]
    """The same, unless the metric is `coco`."""
    ap50_95: dict[str, float]

    @property
    def map(self) -> float | None:
        return mean_over(self.ap, self.ap)

    @property
    def map50_95(self) -> float | None:
        return mean_over(self.ap50_95, self.ap50_95)

    def plain(self) -> dict[str, object]:
        return {
            "map": self.map,
            "ap": self.ap,
            "metric": self.metric,
            "map50_95": self.map50_95,
            "ap50_95": self.ap50_95,
        }


def score(found: Mapping[str, Found], records: Sequence[Record], metric: str) -> Scores:
    matches = match_all(found, (record.objects or () for record in records))
    counted = {label: m for label, m in matches.items() if m.objects}
    at_50 = "area" if metric == "coco" else metric
    ap50 = {label: average_precision(*pr_curve(m), at_50) for label, m in counted.items()}
    ap50_95 = {label: coco_ap(found[label], m.truth) for label, m in counted.items()}
    return Scores(metric, matches, ap50_95 if metric == "coco" else ap50, ap50, ap50_95)
