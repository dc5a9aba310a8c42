"""Puts a run's or an ablation's tables, plots and pictures on a page."""

import functools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from mkframe.evaluation.error_analysis import analyse_errors
from mkframe.evaluation.precision_recall import Scores, pr_curve
from mkframe.report import gallery, graphs, overview, plots, tables
from mkframe.report.comparison import Row, Variant
from mkframe.runtime.workers import Workers, batches
from mkframe.training.outcome import OUT_OF_FOLD, Outcome

_PANELS_IN_A_STRIP = 4


def run_page(
    title: str, outcome: Outcome, workers: Workers, first: Sequence[tables.Table] = ()
) -> str:
    details = [*tables.learned_tables(outcome), tables.time_table(outcome)]
    scores, thresholds = outcome.scores, outcome.model.thresholds
    if not (scores and scores.ap):
        return _page(title, outcome, tables=first, details=details)
    aps = tables.run_ap_table(outcome, scores)
    staged = first and len(aps.header) > 4
    by_stage = [aps._replace(title="AP after each stage, in percent")] if staged else []
    steps = dict(outcome.stage_scores)
    if not any(stage is scores for stage in steps.values()):
        steps["the whole cascade"] = scores
    analysis = analyse_errors(scores, thresholds)
    chooser = gallery.Chooser(analysis, outcome.test.records)
    tasks = [functools.partial(_section, "", [], chooser.overview(), None)] + [
        functools.partial(_section, x, _panels(x, steps, {"": outcome}), chooser.of_class(x), None)
        for x in scores.ap
    ]
    opening, *sections = workers.stream("Drawing the report", tasks)
    return _page(
        title,
        outcome,
        headline=overview.headline(analysis),
        has_thresholds=bool(thresholds),
        tables=first or [aps],
        notes=tables.left_out_notes(scores, outcome.test),
        galleries=opening["galleries"],
        errors=overview.error_table(analysis),
        confusion=overview.confusion(analysis),
        sections=sections,
        details=[*by_stage, tables.recall_table(outcome), *details],
    )


def ablation_page(
    title: str, variants: Sequence[Variant], rows: Sequence[Row], workers: Workers
) -> str:
    outcomes = {variant.name: variant.outcome for variant in variants}
    scores = {name: outcome.scores for name, outcome in outcomes.items() if outcome.scores}
    means = [row for row in rows if row.label is None]
    shown = [tables.comparison_table("Mean AP50 in percent, against the first variant", means)]
    for name, outcome in outcomes.items():
        own = [
            tables.recall_table(outcome),
            *tables.learned_tables(outcome),
            tables.time_table(outcome),
        ]
        shown += [table._replace(title=f"{name}. {table.title}") for table in own]
    sections = [
        functools.partial(
            _section,
            label,
            _panels(label, scores, outcomes),
            {},
            tables.comparison_table("AP50 in percent", [row for row in rows if row.label == label]),
        )
        for label in dict.fromkeys(row.label for row in rows if row.label is not None)
    ]
    drawn = list(workers.stream("Drawing the report", sections))
    first = [shown[0], *tables.proposal_tables({x.name: x.outcome for x in variants})]
    return _page(
        title,
        variants[0].outcome,
        is_ablation=True,
        tables=first,
        sections=drawn,
        details=shown[1:],
    )


def _panels(
    label: str, scores: Mapping[str, Scores], outcomes: Mapping[str, Outcome]
) -> list[plots.Panel]:
    curves = {
        f"{name}: {tables.percent(s.ap[label])}": pr_curve(s.matches[label])
        for name, s in scores.items()
        if label in s.ap
    }
    diagnoses = {
        name: outcome.diagnosis
        for name, outcome in outcomes.items()
        if outcome.diagnosis and len(outcome.diagnosis.by_count.get(label, ()))
    }
    regions = {name: d.regions[label] for name, d in diagnoses.items() if label in d.regions}
    # Variants that share their proposer would all show the same curves.
    proposals = {
        d.by_count[label].tobytes(): (name, d.by_count[label])
        for name, d in reversed(diagnoses.items())
    }
    panels: list[plots.Panel] = [functools.partial(plots.precision_recall, curves)]
    for name, best in reversed(proposals.values()):
        title = _titled("Proposals", name if len(proposals) > 1 else "")
        panels.append(functools.partial(plots.recall_iou, title, best))
    if regions:
        panels.append(functools.partial(plots.roc, {x or "stage 1": r for x, r in regions.items()}))
    for name, rows in regions.items():
        panels.append(
            functools.partial(plots.score_size, _titled("Stage 1: score and size", name), rows)
        )
    return panels


def _titled(title: str, variant: str) -> str:
    return "\n".join([title, *textwrap.wrap(variant, 44, max_lines=1)])


def _section(
    label: str,
    panels: Sequence[plots.Panel],
    examples: Mapping[str, Sequence[gallery.Example]],
    table: tables.Table | None,
) -> dict[str, Any]:
    return {
        "label": label,
        "table": table,
        "strips": [plots.strip(group) for group in batches(panels, _PANELS_IN_A_STRIP)],
        "galleries": gallery.pictures(examples),
    }


def _page(title: str, outcome: Outcome, **parts: Any) -> str:
    import jinja2

    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html").render(
        title=title,
        test=outcome.test,
        out_of_fold=outcome.test.name == OUT_OF_FOLD,
        bias_notes=tables.bias_notes(outcome.test),
        graphs={x: graphs.drawn(g) for x, g in graphs.graphs_of(outcome.model.cascade).items()},
        recipe=outcome.recipe.as_yaml(),
        **parts,
    )
