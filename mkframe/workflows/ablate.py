"""`mkframe ablate`: variants of one recipe. The cache sees to it that shared work is done once."""

import itertools
import logging
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.recipe.schema import RecipeLike
from mkframe.report.comparison import Row, Variant, as_csv, compare
from mkframe.report.pages import ablation_page
from mkframe.runtime.folders import OutputFolder
from mkframe.runtime.pools import WorkersLike
from mkframe.training.outcome import run_experiment
from mkframe.workflows.run import (
    Run,
    cache_and_workers,
    checked_recipe,
    default_folder,
    output_folder,
    write_run,
)

log = logging.getLogger(__name__)

MAX_VARIANTS = 200
_FILES = ("ablation.csv", "report.html")


@dataclass(frozen=True)
class Ablation:
    """What `ablate` returns: each variant's run, and the rows of `ablation.csv`."""

    folder: Path
    runs: dict[str, Run]
    rows: list[Row]


def ablate(
    recipe: RecipeLike,
    vary: str | Iterable[str] = (),
    *,
    data: str | os.PathLike[str] | None = None,
    settings: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> Ablation:
    """Run every combination of `KEY=A,B,C` values or, without any, the recipe's own `variants`.

    Differences are taken from the first variant. The other arguments are those of `run`.
    """
    registry, settings = Registry(plugins), list(settings)
    vary = [vary] if isinstance(vary, str) else list(vary)
    variants = (
        _combinations(vary) if vary else checked_recipe(recipe, data, settings, registry).variants
    )
    if not variants:
        raise MkframeError(
            "There is nothing to compare. Add --vary KEY=A,B, or `variants` to the recipe."
        )
    recipes = {
        x: checked_recipe(recipe, data, [*settings, *own], registry) for x, own in variants.items()
    }
    folder = output_folder(out or default_folder(recipe, "-ablation"), _FILES)
    runs = {}
    with cache_and_workers(workers, recipes.values()) as (cache, pool):
        for number, (name, checked) in enumerate(recipes.items(), 1):
            log.info("Variant %d of %d: %s", number, len(recipes), name)
            subfolder = folder / f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', name)[:60].strip('-')}"
            runs[name] = write_run(run_experiment(checked, cache, pool), subfolder, pool, registry)
        done = [Variant(name, tuple(variants[name]), run.outcome) for name, run in runs.items()]
        rows = compare(done, pool)
        texts = as_csv(rows), ablation_page(folder.name, done, rows, pool)
        with OutputFolder.opened(folder) as own:
            own.write(dict(zip(_FILES, texts, strict=True)))
    return Ablation(folder, runs, rows)


def _combinations(vary: Sequence[str]) -> dict[str, tuple[str, ...]]:
    choices = []
    for text in vary:
        key, equals, values = text.partition("=")
        if not equals:
            raise MkframeError(
                f"'{text}' varies nothing. Write KEY=A,B, as in stages.0.kernel=chi2,linear."
            )
        choices.append([f"{key}={value.strip()}" for value in _split_at_top_level(values)])
    if math.prod(map(len, choices)) > MAX_VARIANTS:
        raise MkframeError(f"That makes over {MAX_VARIANTS} variants. Vary less at once.")
    return {" ".join(combination): combination for combination in itertools.product(*choices)}


def _split_at_top_level(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token in "[{") - (token in "]}")
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts
