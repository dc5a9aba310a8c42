"""`mkframe train`: from a folder of labelled images to a model."""

import os
from collections.abc import Iterable

from mkframe.commands.run import (
    FILES,
    Run,
    checked_recipe,
    default_folder,
    output_folder,
    workplace,
    write_run,
)
from mkframe.data.repairs import Renaming
from mkframe.experiment.outcome import carry_out
from mkframe.plugin.registry import PluginFiles, Registry
from mkframe.recipe.schema import RecipeLike
from mkframe.work.pools import WorkersLike


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    recipe: RecipeLike = "default",
    settings: Iterable[str] = (),
    data_format: str | None = None,
    rename: Renaming | None = None,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> Run:
    """Train on a data set in any format, and score the model on the images that are kept to test.

    The model and its report go to `out`, by default `runs/<data>`.
    """
    registry = Registry(plugins)
    checked = checked_recipe(recipe, data, settings, registry, data_format)
    checked = checked.model_copy(update={"rename": checked.rename | dict(rename or {})})
    folder = output_folder(out or default_folder(data), FILES, ".")
    with workplace(workers, [checked]) as (store, pool):
        return write_run(carry_out(checked, store, pool), folder, pool, registry, as_model=True)
