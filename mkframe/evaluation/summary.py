"""What a user of a model needs to know of each class: its AP, and how it does at its threshold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mkframe.evaluation.intervals import Interval, interval, resampled_aps
from mkframe.evaluation.operating_point import OperatingPoint, operating_point
from mkframe.evaluation.precision_recall import Scores


class ClassSummary(NamedTuple):
    ap: float
    interval: Interval
    objects: int
    at_threshold: OperatingPoint | None

    def plain(self) -> dict[str, Any]:
        point = self.at_threshold._asdict() if self.at_threshold else {}
        return {"ap": self.ap, "interval": self.interval, "objects": self.objects} | point


def summarise(
    scores: Scores, thresholds: Mapping[str, float], images: int
) -> dict[str, ClassSummary]:
    """For the classes that have a test object."""
    return {
        label: ClassSummary(
            scores.ap[label],
            interval(aps[None]),
            scores.matches[label].objects,
            operating_point(scores.matches[label], thresholds[label], images)
            if label in thresholds
            else None,
        )
        for label, aps in resampled_aps(scores, images).items()
    }
