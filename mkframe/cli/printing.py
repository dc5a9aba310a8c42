"""Results on standard output."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mkframe.report import tables

if TYPE_CHECKING:
    from mkframe.evaluation.precision_recall import Scores
    from mkframe.workflows.ablate import Ablation
    from mkframe.workflows.run import Run


def print_table(table: tables.Table) -> None:
    """No cell is read as markup."""
    import rich.box
    import rich.table
    from rich.console import Console
    from rich.text import Text

    printed = rich.table.Table(box=rich.box.SIMPLE_HEAD, collapse_padding=True, show_edge=False)
    for place, name in enumerate(table.header):
        side: Any = "left" if place < table.texts else "right"
        printed.add_column(Text(name), justify=side, overflow="fold")
    for row in table.rows:
        printed.add_row(*map(Text, row))
    print(table.title)
    console = Console()
    # In a file or a pipe there is no width to fold names to.
    (console if console.is_terminal else Console(width=1000)).print(printed, "")


def print_scores(scores: Scores) -> None:
    print_table(tables.ap_table(scores))


def print_run(run: Run) -> None:
    outcome = run.outcome
    print_table(tables.time_table(outcome))
    if outcome.scores and run.summary:
        print_table(tables.summary_table(outcome.scores, run.summary))
    elif outcome.scores:
        print_table(tables.run_ap_table(outcome, outcome.scores))
    else:
        print(f"The split '{outcome.test.name}' has no annotations, so there is no AP.")
    for note in tables.left_out_notes(outcome.scores, outcome.test) if outcome.scores else ():
        print(note)
    for note in tables.bias_notes(outcome.test):
        print(note)
    print(f"The model, the detections and report.html are in {run.folder}")


def print_ablation(ablation: Ablation) -> None:
    means = [row for row in ablation.rows if row.label is None]
    print_table(tables.comparison_table("Mean AP50 in percent, against the first variant", means))
    for table in tables.proposal_tables({x: run.outcome for x, run in ablation.runs.items()}):
        print_table(table)
    print(f"report.html, ablation.csv and each variant's run are in {ablation.folder}")


def print_data(found: Mapping[str, Any]) -> None:
    splits = found["splits"]
    print(f"Format: {found['format']}")
    for name, split in splits.items():
        print(f"{name}: {split['images']} images in {split['source']}")
    labels = sorted({label for split in splits.values() for label in split["objects"]})
    rows = [[x, *(str(split["objects"][x]) for split in splits.values())] for x in labels]
    print_table(tables.Table("\nObjects", ["class", *splits], rows))
    for name, split in splits.items():
        for verb, key in (("Mended", "repairs"), ("Left as it is", "doubts")):
            for kind, names in split[key].items():
                print(f"{verb} in {name}: {len(names)} {kind}")
                print("".join(f"  {x}\n" for x in dict.fromkeys(names)), end="")
    for reason, names in found.get("unused", {}).items():
        print(f"Not used: {len(names)} {reason}")
        print("".join(f"  {x}\n" for x in names), end="")
    if names := ", ".join(found["in_both"]):
        print(f"Training images with a copy or near-duplicate among the test images: {names}")
    if found["refusals"]:
        print(f"`mkframe train` would refuse it. {found['refusals'][0]}")
        return
    test = f"tests on '{found['test']}'" if found["test"] else "is scored out of fold"
    size, zoom = found["image_size"], found["tile_zoom"]
    how = f"on tiles of {size} pixels, at {zoom:g} times the images' size" if zoom else ""
    print(
        f"`mkframe train` learns from '{found['train']}' and {test}. "
        f"It works {how or f'at a long side of {size} pixels'}."
    )


def print_plugins(listing: Mapping[str, Any]) -> None:
    keys = ["kind", "name", "plugin", "summary"]
    rows = [[component[key] for key in keys] for component in listing["components"]]
    print_table(tables.Table("Components (--json gives their options)", keys, rows, len(keys)))
    for plugin, reason in listing["broken"].items():
        print(f"The plugin {plugin} is broken: {reason}")
