"""`mkframe convert`: a data set in any format that is read, written in another."""

import os
from pathlib import Path

from mkframe.data.annotations import Record
from mkframe.data.repairs import Renaming, report
from mkframe.data.unused_files import HARMLESS
from mkframe.data.writers.folder import check_target, write_data_set
from mkframe.errors import MkframeError
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split

_SPLITS = {"train": "train", "val": "val", "valid": "val", "test": "test"}


def convert(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    output_format: str,
    data_format: str | None = None,
    rename: Renaming | None = None,
    plugins: PluginFiles = (),
) -> dict[str, int]:
    """Write the images and their repaired boxes to the new folder `out`.

    `output_format` is yolo, voc, coco or labelme. Returns each split's number of images.
    """
    source = recognise(data, Registry(plugins), data_format)
    if Path(out).resolve().is_relative_to(Path(data).resolve()):
        raise MkframeError(f"{out} lies in {data}, which would then hold each image twice.")
    check_target(output_format, Path(out))
    report("Not used", {k: v for k, v in source.unused_files().items() if k not in HARMLESS})

    splits: dict[str, list[Record]] = {}
    classes: dict[str, int | str] = {}
    written: set[Path | None] = set()
    # Each image goes to its first split. So of `trainval` only the rest is left, to train on.
    for name in sorted(source.splits, key=lambda x: [*_SPLITS, x].index(x)):
        if {record.path for record in source.raw(name).records} <= written:
            continue
        split = read_split(source.at(name), need_images=True, known_classes=classes, rename=rename)
        classes = dict.fromkeys(split.classes, "") | classes | dict(split.class_ids)
        if records := [record for record in split.records if record.path not in written]:
            splits.setdefault(_SPLITS.get(name, "train"), []).extend(records)
        written |= {record.path for record in split.records}

    present = {x.label for own in splits.values() for record in own for x in record.objects or ()}
    # A class without objects keeps the others' numbers as they were, unless it was renamed away.
    listed = present if rename else classes
    order = sorted(listed, key=lambda x: (isinstance(classes[x], str), classes[x], x))
    write_data_set(splits, order, output_format, Path(out))
    return {name: len(records) for name, records in splits.items()}
