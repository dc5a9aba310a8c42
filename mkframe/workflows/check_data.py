"""`mkframe check-data`: what is in a data set, and all that reading it mends or doubts."""

import functools
import itertools
import os
from collections import Counter
from typing import Any

from mkframe.data.census import Census
from mkframe.data.label_checks import label_warnings
from mkframe.data.repairs import Renaming, repaired
from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import raw_split


def check_data(
    data: str | os.PathLike[str],
    *,
    data_format: str | None = None,
    rename: Renaming | None = None,
    plugins: PluginFiles = (),
) -> dict[str, Any]:
    """The format, each split's content, repairs and doubts, and how `train` would use it."""
    source = recognise(data, Registry(plugins), data_format)
    known: list[str] = []
    splits, refusals = {}, []
    for name in source.splits:
        mend = functools.partial(
            repaired, raw_split(source.at(name)), known_classes=known, rename=rename
        )
        try:
            splits[name] = mend(need_images=True)
        except MkframeError as error:  # the annotations may still serve `evaluate`
            refusals.append(str(error))
            splits[name] = mend(need_images=False)
            lacking = [record.id for record in splits[name].records if record.size is None]
            splits[name].repairs["images missing or unreadable"] = lacking
        known += splits[name].classes
    plan = source.for_training()
    learned = [*itertools.chain(*(splits[x].records for x in _parts(plan.train.split, splits)))]
    census = Census.of(learned, set(known))
    tested = {r.digest for x in _parts(plan.test.split, splits) for r in splits[x].records} - {""}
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
        "refusals": refusals,
        "train": plan.train.split,
        "test": None if plan.test.part else plan.test.split,
        "in_both": [] if plan.test.part else [r.id for r in learned if r.digest in tested],
        "image_size": census.image_size,
        "share_too_small": census.share_too_small(census.image_size),
    }


def _parts(split: str | None, splits: dict[str, Any]) -> list[str]:
    return [name for name in (split or "").split("+") if name in splits] or list(splits)
