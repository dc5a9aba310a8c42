"""Results on standard output."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from mkframe.report import tables

if TYPE_CHECKING:
    from mkframe.commands.ablate import Ablation
    from mkframe.commands.run import Run


def print_table(table: tables.Table) -> None:
    """No cell is read as markup."""
    printed = rich.table.Table(box=rich.box.SIMPLE_HEAD)
    for place, name in enumerate(table.header):
        side: Any = "left" if place < table.texts else "right"
        printed.add_column(Text(name), justify=side, overflow="fold")
    for row in table.rows:
        printed.add_row(*map(Text, row))
    print(table.title)
    Console().print(printed)


def print_run(run: Run) -> None:
    outcome = run.outcome
    print_table(tables.time_table(outcome))
    if outcome.scores:
        print_table(tables.run_ap_table(outcome, outcome.scores))
    else:
        print(f"The split '{outcome.test.name}' has no annotations, so there is no AP.")
    print(f"The model, the detections and report.html are in {run.folder}")


def print_ablation(ablation: Ablation) -> None:
    means = [row for row in ablation.rows if row.label is None]
    print_table(tables.comparison_table("Mean AP in percent, against the first variant", means))
    print(f"report.html, ablation.csv and each variant's run are in {ablation.folder}")


def print_plugins(listing: Mapping[str, Any]) -> None:
    keys = ["kind", "name", "plugin", "summary"]
    rows = [[component[key] for key in keys] for component in listing["components"]]
    print_table(tables.Table("Components (--json gives their options)", keys, rows, len(keys)))
    for plugin, reason in listing["broken"].items():
        print(f"The plugin {plugin} is broken: {reason}")
