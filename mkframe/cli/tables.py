"""Results as tables on standard output."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mkframe.work.progress import duration

if TYPE_CHECKING:
    from mkframe.evaluation.average_precision import Scores
    from mkframe.experiment.run import Run


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> None:
    """The first `texts` columns hold text, and the others numbers. No cell is read as markup."""
    table = Table(box=box.SIMPLE_HEAD)
    for place, name in enumerate(header):
        table.add_column(Text(name), justify="left" if place < texts else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    print(title)
    Console().print(table)


def print_scores(scores: Scores, others: Mapping[str, Mapping[str, float]] | None = None) -> None:
    from mkframe.evaluation.average_precision import mean_over

    columns = {**(others or {}), "AP": scores.ap}
    rows = [
        [label, str(matches.objects), *(_percent(ap.get(label)) for ap in columns.values())]
        for label, matches in scores.matches.items()
    ]
    means = [mean_over(ap, scores.ap) for ap in columns.values()]
    rows.append(["mean", "", *map(_percent, means)])
    print_table(f"{scores.metric} AP at overlap 0.5, in percent", ["class", "objects", *columns], rows)


def print_run(run: Run) -> None:
    outcome = run.outcome
    total = sum(outcome.core_seconds.values())
    costs = [
        [payer, f"{seconds:.1f}", f"{seconds / total:.0%}"]
        for payer, seconds in outcome.core_seconds.items()
        if seconds >= 0.05
    ]
    print_table(f"Time: {duration(outcome.seconds)}", ["component", "core-seconds", "share"], costs)
    if outcome.scores:
        earlier = {x: s.ap for x, s in outcome.stage_scores.items() if s is not outcome.scores}
        print_scores(outcome.scores, earlier)
    else:
        print(f"The split '{outcome.test.name}' has no annotations, so there is no AP.")
    print(f"The model, the detections and the report are in {run.folder}")


def print_plugins(listing: Mapping[str, Any]) -> None:
    keys = ["kind", "name", "plugin", "summary"]
    rows = [[component[key] for key in keys] for component in listing["components"]]
    print_table("Components (--json gives their options)", keys, rows, texts=len(keys))
    for plugin, reason in listing["broken"].items():
        print(f"The plugin {plugin} is broken: {reason}")


def _percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"
