"""`mkframe run`: one recipe, and the folder that holds its results."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mkframe.data.images import ImageLike
from mkframe.data.results import voc_files
from mkframe.evaluation.error_analysis import analyse_errors
from mkframe.evaluation.summary import ClassSummary, summarise
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.model import Detection, Model, open_model
from mkframe.pipeline.model_folder import MANIFEST
from mkframe.recipe.schema import Recipe, RecipeLike, load_recipe
from mkframe.recipe.sources import relocated
from mkframe.report import graphs, tables
from mkframe.report.pages import run_page
from mkframe.runtime.accounting import Phase
from mkframe.runtime.cache import Cache
from mkframe.runtime.folders import OutputFolder
from mkframe.runtime.pools import WorkersLike, start_workers
from mkframe.runtime.pruning import in_use
from mkframe.runtime.workers import Workers
from mkframe.training.memory import most_workers
from mkframe.training.outcome import Outcome, run_experiment

FILES = ("recipe.yaml", "metrics.json", "report.html")


@dataclass(frozen=True)
class Run:
    """What `run` and `train` return: the saved model, its scores, and their folder."""

    folder: Path
    outcome: Outcome
    model: Model
    """As it was saved."""
    summary: Mapping[str, ClassSummary]
    """From `train`, and for any model that has thresholds."""

    @property
    def map(self) -> float | None:
        """The mean AP as a fraction; None if the test split has no annotations."""
        return self.outcome.scores.map if self.outcome.scores else None

    @property
    def ap(self) -> dict[str, float]:
        return self.outcome.scores.ap if self.outcome.scores else {}

    def detect(self, image: ImageLike, min_score: float | None = None) -> list[Detection]:
        return self.model.detect(image, min_score)


def run(
    recipe: RecipeLike,
    *,
    data: str | os.PathLike[str] | None = None,
    settings: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> Run:
    """Train, detect, evaluate and report. Started again, it continues where it was.

    `recipe` is a path, an installed recipe's name, or a dict. `settings` are `KEY=VALUE`, as for
    `--set`. The results go to `out`, by default `runs/<recipe>`.
    """
    registry = Registry(plugins)
    checked = checked_recipe(recipe, data, settings, registry)
    folder = output_folder(out or default_folder(recipe), FILES, "model")
    with cache_and_workers(workers, [checked]) as (cache, pool):
        return write_run(run_experiment(checked, cache, pool), folder, pool, registry)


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


@contextmanager
def cache_and_workers(
    workers: WorkersLike, recipes: Iterable[Recipe]
) -> Iterator[tuple[Cache, Workers]]:
    most = min(most_workers(recipe.training) for recipe in recipes)
    with in_use(Cache.default()) as cache, start_workers(workers, most) as pool:
        yield cache, pool


def default_folder(source: RecipeLike, suffix: str = "") -> Path:
    name = "recipe" if isinstance(source, dict) else Path(source).resolve().stem
    return Path("runs", name + suffix)


def output_folder(
    path: str | os.PathLike[str], files: Sequence[str], model: str | None = None
) -> Path:
    """Checked now, so that a path that cannot be written shows before the work and not after it."""
    claims = {Path(path): files}
    if model is not None:
        claims[Path(path, model)] = [*claims.get(Path(path, model), ()), MANIFEST]
    for folder, names in claims.items():
        with OutputFolder.opened(folder) as own:
            own.check(names)
    return Path(path)


def write_run(
    outcome: Outcome, folder: Path, workers: Workers, registry: Registry, *, as_model: bool = False
) -> Run:
    """With `as_model`, the folder itself is the model."""
    saved = folder if as_model else folder / "model"
    outcome.model.save(saved)
    scores, thresholds, test = outcome.scores, outcome.model.thresholds, outcome.test
    summary, first = {}, []
    if scores and (as_model or thresholds):
        summary = summarise(scores, thresholds, test.records)
        first.append(tables.summary_table(scores, summary))
    found = voc_files.as_files(outcome.found, [record.id for record in test.records], test.name)
    files = {f"detections/{name}": text for name, text in found.items()} | {
        **graphs.as_files(outcome.model.cascade),
        "recipe.yaml": outcome.recipe.as_yaml(),
        "report.html": run_page(folder.resolve().name, outcome, workers, first),
        "metrics.json": json.dumps(_metrics(outcome, summary)),
    }
    with OutputFolder.opened(folder) as own:
        own.write(files, outdated=["detections/*", "*.dot"])
    return Run(folder, outcome, open_model(saved, registry), summary)


def _metrics(outcome: Outcome, summary: Mapping[str, ClassSummary]) -> dict[str, Any]:
    return {
        **(outcome.scores.plain() if outcome.scores else {"map": None, "ap": {}}),
        "classes": {label: own.plain() for label, own in summary.items()},
        "errors": analyse_errors(outcome.scores, outcome.model.thresholds).plain()
        if outcome.scores
        else {},
        "leaked": list(outcome.test.leaked),
        "stages": {title: scores.plain() for title, scores in outcome.stage_scores.items()},
        "proposal_recall": outcome.diagnosis.proposal_recall() if outcome.diagnosis else {},
        "seconds": outcome.seconds,
        "core_seconds": outcome.core_seconds,
        "phases": [_plain(phase) for phase in outcome.phases],
    }


def _plain(phase: Phase) -> dict[str, Any]:
    plain = {"at_once": phase.at_once, "seconds": [round(x, 3) for x in phase.seconds]}
    if phase.sizes:
        parts = [[[round(x, 3) for x in call] for call in task] for task in phase.parts]
        plain |= {"sizes": phase.sizes, "parts": parts}
    return plain
