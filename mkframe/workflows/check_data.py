"""`mkframe check-data`: what is in a data set, and all that reading it mends or doubts."""

import functools
import itertools
import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from mkframe.data.annotations import Record, Split
from mkframe.data.census import Census
from mkframe.data.label_checks import label_warnings
from mkframe.data.repairs import Renaming, repaired
from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.datasets import DataSet
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.recipe.schema import Recipe, load_recipe
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import near_any
from mkframe.training.tiles import with_tiles
from mkframe.training.train import learnable_classes


def check_data(
    data: str | os.PathLike[str],
    *,
    data_format: str | None = None,
    rename: Renaming | None = None,
    plugins: PluginFiles = (),
) -> dict[str, Any]:
    """The format, each split's content, repairs and doubts, and how `train` would use it."""
    registry = Registry(plugins)
    source = recognise(data, registry, data_format)
    known: list[str] = []
    splits, faults = {}, {}
    for name in source.splits:
        mend = functools.partial(repaired, source.raw(name), known_classes=known, rename=rename)
        try:
            splits[name] = mend(need_images=True)
        except MkframeError as error:  # the annotations may still serve `evaluate`
            faults[name] = str(error)
            splits[name] = mend(need_images=False)
            lacking = [record.id for record in splits[name].records if record.size is None]
            splits[name].repairs["images missing or unreadable"] = lacking
        known += splits[name].classes
    plan = source.for_training(quiet=True)
    used = [*_parts(plan.train, splits), *_parts(plan.test or plan.train, splits)]
    refusals = [fault for name, fault in faults.items() if name in used]
    learned = _records(plan.train, splits)
    census, in_both = Census.of(learned, set(known)), []
    recipe = load_recipe("default", (), registry)
    if not refusals:
        recipe = with_tiles(recipe, learned, known)
        refusals = _refusals(Split("train", splits[used[0]].source, learned), recipe)
        if plan.test:
            in_both = [record.id for record in near_any(learned, _records(plan.test, splits))]
    return {
        "format": source.dataset.name,
        "splits": {
            name: {
                "source": str(split.source),
                "images": len(split.records),
                "objects": Counter(x.label for r in split.records for x in r.objects or ()),
                "repairs": split.repairs,
                "doubts": label_warnings(split),
            }
            for name, split in splits.items()
        },
        "unused": source.unused_files(),
        "refusals": refusals,
        "train": plan.train.split,
        "test": plan.test and plan.test.split,
        "in_both": in_both,
        "image_size": recipe.image_size if recipe.tile_zoom else census.image_size,
        "tile_zoom": recipe.tile_zoom,
        "share_too_small": census.share_too_small(recipe.tile_zoom),
    }


def _parts(dataset: DataSet, splits: Mapping[str, Split]) -> list[str]:
    return [name for name in (dataset.split or "").split("+") if name in splits] or list(splits)


def _records(dataset: DataSet, splits: Mapping[str, Split]) -> tuple[Record, ...]:
    return tuple(itertools.chain(*(splits[x].records for x in _parts(dataset, splits))))


def _refusals(training: Split, recipe: Recipe) -> list[str]:
    """What keeps `train` from starting on images that can be read."""
    try:
        learnable_classes(recipe, training)
    except MkframeError as error:
        return [str(error)]
    return []
