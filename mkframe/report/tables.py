"""The tables of a run or an ablation, as text, for the report and the terminal alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from mkframe.errors import abridged

if TYPE_CHECKING:
    from mkframe.data.annotations import Split
    from mkframe.evaluation.precision_recall import Scores
    from mkframe.evaluation.summary import ClassSummary
    from mkframe.report.comparison import Row
    from mkframe.training.outcome import Outcome


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    texts: int = 1
    """How many columns hold text. The others hold numbers."""
    shaded: bool = False


def percent(fraction: float | None, sign: str = "") -> str:
    return "-" if fraction is None else f"{100 * fraction:{sign}.1f}"


def _aps(scores: Scores) -> str:
    return f"AP50{' (11-point)' * (scores.metric == '11-point')} and AP50-95"


def left_out_notes(scores: Scores, test: Split) -> list[str]:
    """The classes that have no AP."""
    reasons = {
        "no test object": [label for label in scores.matches if label not in scores.ap],
        "not learned by the model": [x for x in test.classes if x not in scores.matches],
    }
    return [
        f"Left out of the mean ({reason}): {abridged(labels, 20)}"
        for reason, labels in reasons.items()
        if labels
    ]


def bias_notes(test: Split) -> list[str]:
    """What belongs beside an AP that is too high or too low."""
    notes = []
    if test.leaked:
        notes.append(
            f"{len(test.leaked)} of the {len(test.records)} test images are near-duplicates of "
            "training images, so the AP is too high."
        )
    if any(record.partial for record in test.records):
        notes.append(
            "Some objects in these images have no label. A detection of one counts as a false "
            "positive, so AP and precision come out too low."
        )
    return notes


def ap_table(
    scores: Scores,
    earlier: Mapping[str, Mapping[str, float]] | None = None,
    published: Mapping[str, Mapping[str, float]] | None = None,
) -> Table:
    from mkframe.evaluation.precision_recall import mean_over

    columns = {**(earlier or {}), "AP50": scores.ap50, "AP50-95": scores.ap50_95}
    for title, aps in (published or {}).items():
        if aps.keys() & scores.ap.keys():
            columns[title] = {label: ap / 100 for label, ap in aps.items()}
    rows = [
        [label, str(matches.objects), *(percent(ap.get(label)) for ap in columns.values())]
        for label, matches in scores.matches.items()
    ]
    rows.append(["(mean)", "", *(percent(mean_over(ap, scores.ap)) for ap in columns.values())])
    return Table(f"{_aps(scores)}, in percent", ["class", "objects", *columns], rows)


def summary_table(scores: Scores, summary: Mapping[str, ClassSummary]) -> Table:
    rows = []
    for label, matches in scores.matches.items():
        cells = [label, str(matches.objects)]
        if own := summary.get(label):
            bounds = "–".join(f"{100 * x:.0f}" for x in own.interval or ()) or "-"
            cells += [percent(own.ap), bounds, percent(scores.ap50_95[label])]
            if point := own.at_threshold:
                cells += [f"{point.threshold:.2f}", percent(point.precision), percent(point.recall)]
                cells.append(f"{point.counting_error:.2f}")
        rows.append(cells)
    header = ["class", "objects", "AP50", "95% CI", "AP50-95"]
    header += ["threshold", "precision", "recall", "count error"]
    rows = [row + ["-"] * (len(header) - len(row)) for row in rows]
    rows.append(["(mean)", "", percent(scores.map), "", percent(scores.map50_95), *[""] * 4])
    title = f"{_aps(scores)}, precision and recall in percent; count error in objects per image"
    return Table(title, header, rows)


def run_ap_table(outcome: Outcome, scores: Scores) -> Table:
    earlier = {title: s.ap for title, s in outcome.stage_scores.items() if s is not scores}
    return ap_table(scores, earlier, outcome.recipe.published)


def recall_table(outcome: Outcome) -> Table:
    """Where recall is lost: the proposer's at three IoUs, and each later step's at 0.5."""
    import numpy as np

    by_step = outcome.diagnosis.by_step if outcome.diagnosis else {}
    proposer, *later = (step.title for step in outcome.model.cascade.steps)
    columns = [(0, 0.8), (0, 0.7), *((place, 0.5) for place in range(len(later) + 1))]
    recalls = {
        label: [(best[:, place] >= iou).mean() for place, iou in columns]
        for label, best in by_step.items()
        if len(best)
    }
    rows = [[label, *map(percent, row)] for label, row in recalls.items()]
    if recalls:
        rows.append(["(mean)", *map(percent, np.mean(list(recalls.values()), axis=0))])
    header = ["class", f"{proposer} at 0.8", "at 0.7", "at 0.5", *later]
    return Table("Recall along the cascade in percent, at IoU 0.5 unless stated", header, rows)


def learned_tables(outcome: Outcome) -> list[Table]:
    """What the components offer, such as kernel weights: one column for each class."""
    tables = []
    for number, step in enumerate(outcome.model.cascade.steps):
        for title, columns in step.tables().items():
            names = dict.fromkeys(name for column in columns.values() for name in column)
            rows = [
                [x, *(f"{c[x]:.2f}" if c.get(x) else "" for c in columns.values())] for x in names
            ]
            tables.append(
                Table(f"{title}: step {number}, {step.title}", ["", *columns], rows, shaded=True)
            )
    return tables


def time_table(outcome: Outcome) -> Table:
    from mkframe.runtime.progress_bars import duration

    total = sum(outcome.core_seconds.values())
    rows = [
        [component, f"{seconds:.1f}", f"{seconds / total:.0%}"]
        for component, seconds in outcome.core_seconds.items()
        if seconds >= 0.05
    ]
    title = f"Time: {duration(outcome.seconds)}, not counting work that the cache already held"
    return Table(title, ["component", "core-seconds", "share"], rows)


def comparison_table(title: str, rows: Sequence[Row]) -> Table:
    cells = [
        [
            row.variant,
            "" if row.settings == row.variant else row.settings,
            percent(row.ap),
            percent(row.difference, "+"),
            "-" if row.low is None else f"{percent(row.low, '+')} to {percent(row.high, '+')}",
        ]
        for row in rows
    ]
    header = ["variant", "settings", "AP50", "difference", "95% interval"]
    if not any(row[1] for row in cells):
        return Table(title, [header[0], *header[2:]], [[row[0], *row[2:]] for row in cells])
    return Table(title, header, cells, texts=2)


def proposal_tables(outcomes: Mapping[str, Outcome]) -> list[Table]:
    """The variants' recall side by side, unless all have the same candidates."""
    recalls = {x: o.diagnosis.proposal_recall() for x, o in outcomes.items() if o.diagnosis}
    rows = [
        [name, *(percent(fmean(own.values()) if own else None) for own in recall.values())]
        for name, recall in recalls.items()
    ]
    if len({tuple(row[1:]) for row in rows}) < 2:
        return []
    header = ["variant", *(f"at {iou}" for iou in next(iter(recalls.values())))]
    return [Table("Mean recall of the candidates in percent, by IoU threshold", header, rows)]
