"""Finds a recipe by its path or name, and follows `extends`."""

import importlib.util
import logging
import os
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from mkframe.data.yaml_text import MAX_BYTES, parse_yaml
from mkframe.errors import MkframeError, did_you_mean
from mkframe.recipe.overrides import merged

log = logging.getLogger(__name__)

MAX_EXTENDS = 10


def installed_recipes() -> dict[str, Path]:
    """Those of mkframe, and of the packages in the entry-point group `mkframe.recipes`."""
    # A package is only looked for, and not imported: it may be broken.
    plugins = sorted(
        entry.module.partition(".")[0] for entry in entry_points(group="mkframe.recipes")
    )
    specs = filter(None, map(importlib.util.find_spec, [*plugins, "mkframe_recipes"]))
    folders = [Path(place) for spec in specs for place in spec.submodule_search_locations or ()]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def preferred_recipe() -> str:
    """For a user's own data: `MKFRAME_RECIPE`, or one that a plugin offers, or `default`."""
    offered = sorted(entry.name for entry in entry_points(group="mkframe.preferred_recipe"))
    name = os.environ.get("MKFRAME_RECIPE") or next(iter(offered), "default")
    if name != "default":
        log.info("Taking the recipe '%s'. Name another with --recipe.", name)
    return name


def read_recipe(source: str | os.PathLike[str]) -> dict[str, Any]:
    """A recipe's plain data, merged over all that it extends."""
    return _read(_find(os.fspath(source), Path(), ()), ())


def extended(recipe: dict[str, Any], folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if "extends" not in recipe:
        return recipe
    if not isinstance(recipe["extends"], str):
        raise MkframeError("`extends` takes the name or path of one recipe.")
    parent = _read(_find(recipe["extends"], folder, children), children)
    own = {key: value for key, value in recipe.items() if key != "extends"}
    parent.pop("variants", None)  # they belong to the experiment that lists them
    if "data" in own:
        parent.pop("published", None)  # and these to the data that they were measured on
    return merged(parent, own)


def _find(name: str, folder: Path, children: tuple[Path, ...]) -> Path:
    installed = installed_recipes()
    places = [folder / name, folder / f"{name}.yaml", installed.get(name.removesuffix(".yaml"))]
    # Unlike Path.is_file, this takes a name that is too long for one that is not there.
    found = [x.resolve() for x in places if x is not None and os.path.isfile(x)]  # noqa: PTH113
    if not found:
        remedy = did_you_mean(Path(name).stem, installed)
        raise MkframeError(f"'{name}' is neither a file nor an installed recipe. {remedy}")
    # A user's demo.yaml may extend the installed recipe of the same name.
    return next((place for place in found if place not in children), found[0])


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children or len(children) > MAX_EXTENDS:
        chain = " -> ".join(child.name for child in (*children, path))
        raise MkframeError(f"`extends` runs in a circle or past {MAX_EXTENDS} recipes: {chain}.")
    with path.open("rb") as file:
        recipe = parse_yaml(file.read(MAX_BYTES + 1), str(path))
    if not isinstance(recipe, dict):
        raise MkframeError(f"{path} is not a recipe: it must be a map, with keys such as `stages`.")
    data = recipe.get("data")
    for part in data.values() if isinstance(data, dict) else ():
        if isinstance(part, dict) and isinstance(part.get("path"), str):
            part["path"] = str(path.parent / Path(part["path"]).expanduser())
    return extended(recipe, path.parent, (*children, path))
