"""An ablation's table: each variant's APs, and their differences from the first variant's."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mkframe.data.results.csv_files import UTF8_MARK, csv_line
from mkframe.data.subsets import group_numbers
from mkframe.evaluation.intervals import interval, resampled_aps
from mkframe.evaluation.precision_recall import mean_over
from mkframe.runtime.workers import Workers
from mkframe.training.outcome import Outcome


class Variant(NamedTuple):
    name: str
    settings: tuple[str, ...]
    outcome: Outcome


class Row(NamedTuple):
    """Fractions. There is no difference between variants that were scored in different ways."""

    variant: str
    settings: str
    label: str | None
    """None for the mean over the classes."""
    ap: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None


def compare(variants: Sequence[Variant], workers: Workers) -> list[Row]:
    scored = [(variant, scores) for variant in variants if (scores := variant.outcome.scores)]
    tasks = [
        functools.partial(resampled_aps, s, group_numbers(v.outcome.test.records))
        for v, s in scored
    ]
    resampled = list(workers.stream("Resampling", tasks))
    rows = []
    for (variant, scores), aps in zip(scored, resampled, strict=True):
        first, first_scores = scored[0]
        comparable = (
            variant is not first
            and scores.metric == first_scores.metric
            and variant.outcome.test.records == first.outcome.test.records
        )
        for label in (None, *scores.ap):
            classes = list(scores.ap) if label is None else [label]
            row = Row(
                variant.name, " ".join(variant.settings), label, mean_over(scores.ap, classes)
            )
            before = mean_over(first_scores.ap, classes)
            if comparable and row.ap is not None and before is not None:
                bounds = interval(np.array([aps[x] - resampled[0][x] for x in classes]))
                row = row._replace(difference=row.ap - before, low=bounds.low, high=bounds.high)
            rows.append(row)
    return rows


def as_csv(rows: Sequence[Row]) -> str:
    lines = [csv_line(["variant", "settings", "class", "ap", "difference", "low", "high"])]
    for variant, settings, label, *numbers in rows:
        rounded = (None if x is None else round(x, 6) for x in numbers)
        lines.append(csv_line([variant, settings, "(mean)" if label is None else label, *rounded]))
    return UTF8_MARK + "".join(lines)
