"""What a user of a model needs to know of each class: its AP, and how it does at its threshold."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mkframe.data.annotations import Record
from mkframe.data.subsets import group_numbers
from mkframe.evaluation.intervals import Interval, ap_interval, resampled_aps
from mkframe.evaluation.operating_point import OperatingPoint, operating_point
from mkframe.evaluation.precision_recall import Scores


class ClassSummary(NamedTuple):
    ap: float
    interval: Interval | None
    objects: int
    at_threshold: OperatingPoint | None

    def plain(self) -> dict[str, Any]:
        point = self.at_threshold._asdict() if self.at_threshold else {}
        return {"ap": self.ap, "interval": self.interval, "objects": self.objects} | point


def summarise(
    scores: Scores, thresholds: Mapping[str, float], records: Sequence[Record]
) -> dict[str, ClassSummary]:
    """For the classes that have a test object."""
    groups = group_numbers(records)
    return {
        label: ClassSummary(
            scores.ap[label],
            ap_interval(scores.ap[label], aps, scores.matches[label].truth, groups),
            scores.matches[label].objects,
            operating_point(scores.matches[label], thresholds[label], len(records))
            if label in thresholds
            else None,
        )
        for label, aps in resampled_aps(scores, groups).items()
    }
