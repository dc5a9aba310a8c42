"""`mkframe train`: from a folder of labelled images to a model."""

import os
from collections.abc import Iterable

from mkframe.data.repairs import Renaming
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.recipe.files import preferred_recipe
from mkframe.recipe.schema import RecipeLike, load_recipe
from mkframe.recipe.sources import recognise
from mkframe.runtime.pools import WorkersLike
from mkframe.training.outcome import run_experiment
from mkframe.workflows.run import (
    FILES,
    Run,
    cache_and_workers,
    default_folder,
    output_folder,
    write_run,
)


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    recipe: RecipeLike | None = None,
    settings: Iterable[str] = (),
    data_format: str | None = None,
    rename: Renaming | None = None,
    partial: bool = False,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> Run:
    """Train on a data set in any format, and score the model on images that it has not seen.

    Those are the test split. Where there is none, the model learns from all images, and the
    figures are out of fold. The model and its report go to `out`, by default `runs/<data>`.

    With `partial`, not every object in the training images has a box.
    """
    registry = Registry(plugins)
    stated = load_recipe(preferred_recipe() if recipe is None else recipe, settings, registry)
    checked = stated.model_copy(
        update={
            "data": recognise(data, registry, data_format).for_training(),
            "rename": stated.rename | dict(rename or {}),
            "partial": stated.partial or partial,
            "metric": stated.metric or "area",  # many a user's folder is laid out as VOC2007
            "published": {},  # they were measured on the recipe's own data
        }
    )
    folder = output_folder(out or default_folder(data), FILES, ".")
    with cache_and_workers(workers, [checked]) as (cache, pool):
        return write_run(
            run_experiment(checked, cache, pool), folder, pool, registry, as_model=True
        )
