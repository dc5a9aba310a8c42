"""What a run's report opens with: the headline figures, the errors by kind, and the confusions."""

from typing import NamedTuple

import numpy as np

from mkframe.evaluation.error_analysis import HIT, KINDS, ErrorAnalysis
from mkframe.report.tables import Table, percent

MOST_CLASSES = 30


class Figure(NamedTuple):
    name: str
    value: str
    meaning: str


class Confusion(NamedTuple):
    classes: list[str]
    counts: list[list[int]]
    """With one more row and column, for the background."""
    shares: list[list[float]]
    """Of a class's objects; in the background's row, of a class's detections."""
    left_out: int


def headline(analysis: ErrorAnalysis) -> list[Figure]:
    scores, hits = analysis.scores, analysis.count(HIT)
    detections, objects = int(analysis.passed.sum()), len(analysis.truth_labels)
    ap50 = sum(scores.ap50.values()) / len(scores.ap50)
    points = ", at 11 points" * (scores.metric == "11-point")
    precision = hits / detections if detections else None
    return [
        Figure("AP50", percent(ap50), f"mean over the classes{points}"),
        Figure("AP50-95", percent(scores.map50_95), "also rewards tight boxes"),
        Figure("Precision", percent(precision), f"{hits:,} of {detections:,} are hits"),
        Figure("Recall", percent(hits / objects), f"{hits:,} of {objects:,} objects are found"),
        Figure("Count", f"{detections:,}", f"{detections / objects - 1:+.1%} against the labels"),
    ]


def error_table(analysis: ErrorAnalysis) -> Table:
    rows = [
        [kind, KINDS[kind], f"{own['count']:,}", percent(max(own["ap50_gain"], 0), "+")]
        for kind, own in analysis.plain().items()
    ]
    return Table("Errors by kind", ["kind", "what it is", "count", "AP50 if fixed"], rows, texts=2)


def confusion(analysis: ErrorAnalysis) -> Confusion:
    """Of very many classes, those with the most mistakes."""
    counts, classes = analysis.confusion(), analysis.classes
    objects, detections = counts.sum(axis=1), counts.sum(axis=0)
    shares = counts / objects.clip(1)[:, None]
    shares[-1] = counts[-1] / detections.clip(1)
    mistakes = (objects + detections - 2 * counts.diagonal())[:-1]
    chosen = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    cells = np.ix_([*chosen, -1], [*chosen, -1])
    names = [classes[number] for number in chosen]
    return Confusion(
        names, counts[cells].tolist(), shares[cells].round(3).tolist(), len(classes) - len(names)
    )
