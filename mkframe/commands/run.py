"""`mkframe run`: one recipe, and the folder that holds its results."""

import json
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mkframe.detection.model import Model
from mkframe.evaluation.detection_files import write_voc_files
from mkframe.experiment.outcome import Outcome, carry_out
from mkframe.plugin.registry import PluginFiles, Registry
from mkframe.recipe.schema import Recipe, RecipeLike, load_recipe
from mkframe.recipe.sources import relocated
from mkframe.report.pages import run_page
from mkframe.training.memory import most_workers
from mkframe.work.statefile import replacing
from mkframe.work.store import Store
from mkframe.work.workers import Workers, start_workers


@dataclass(frozen=True)
class Run:
    folder: Path
    outcome: Outcome

    @property
    def model(self) -> Model:
        return self.outcome.model

    @property
    def map(self) -> float | None:
        """The mean AP as a fraction; None if the test split has no annotations."""
        return self.outcome.scores.map if self.outcome.scores else None

    @property
    def ap(self) -> dict[str, float]:
        return self.outcome.scores.ap if self.outcome.scores else {}


def run(
    recipe: RecipeLike,
    *,
    data: str | os.PathLike[str] | None = None,
    settings: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    workers: int | Executor | None = None,
    plugins: PluginFiles = (),
) -> Run:
    """Train, detect, evaluate and report. Started again, it continues where it was.

    `recipe` is a path, an installed recipe's name, or a dict. `settings` are `KEY=VALUE`, as for
    `--set`. The results go to `out`, by default `runs/<recipe>`.
    """
    checked = checked_recipe(recipe, data, settings, Registry(plugins))
    folder = output_folder(recipe, out)
    with start_workers(workers, most_workers(checked.training)) as pool:
        return write_run(carry_out(checked, Store.default(), pool), folder, pool)


def checked_recipe(
    recipe: RecipeLike,
    data: str | os.PathLike[str] | None,
    settings: Iterable[str],
    registry: Registry,
) -> Recipe:
    checked = load_recipe(recipe, settings, registry)
    if data is None:
        return checked
    return checked.model_copy(
        update={"data": relocated(checked.data, Path(data).absolute(), registry)}
    )


def output_folder(recipe: RecipeLike, out: str | os.PathLike[str] | None, suffix: str = "") -> Path:
    """Made now, so that a path that cannot be written shows before the work and not after it."""
    name = "recipe" if isinstance(recipe, dict) else Path(recipe).stem
    folder = Path("runs", name + suffix) if out is None else Path(out)
    with replacing(folder / ".writable") as probe:
        probe.touch()
    (folder / ".writable").unlink(missing_ok=True)
    return folder


def write_run(outcome: Outcome, folder: Path, workers: Workers) -> Run:
    outcome.model.save(folder / "model")
    write_voc_files(outcome.found, outcome.test, folder / "detections")
    write_text(folder / "recipe.yaml", outcome.recipe.as_yaml())
    write_text(folder / "metrics.json", json.dumps(_metrics(outcome), indent=1))
    write_text(folder / "report.html", run_page(folder.resolve().name, outcome, workers))
    return Run(folder, outcome)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")


def _metrics(outcome: Outcome) -> dict[str, Any]:
    return {
        **(outcome.scores.plain() if outcome.scores else {"map": None, "ap": {}}),
        "stages": {title: scores.plain() for title, scores in outcome.stage_scores.items()},
        "proposal_recall": outcome.diagnosis.proposal_recall() if outcome.diagnosis else {},
        "seconds": outcome.seconds,
        "core_seconds": outcome.core_seconds,
    }
