"""`mkframe detect`: a model's detections in some images, written in one of the formats."""

import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from mkframe.data.repairs import class_key
from mkframe.data.results import csv_files, json_files, voc_files
from mkframe.data.results.listing import image_finder, image_id
from mkframe.errors import ImageError, MkframeError, did_you_mean
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.drawing import drawn
from mkframe.pipeline.model import Detection, Model, load
from mkframe.runtime.folders import durable_write, write_text
from mkframe.runtime.pools import WorkersLike

log = logging.getLogger(__name__)

FORMATS = ("jsonl", "coco", "voc", "csv", "counts")


def detect(
    model: str | os.PathLike[str] | Model,
    images: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    min_score: float | None = None,
    output_format: str = "jsonl",
    out: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    draw: str | os.PathLike[str] | None = None,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> list[ImageError]:
    """Write the detections to `out` or to standard output. Returns the images that failed.

    VOC files go to the folder `out`, by default `detections`. COCO results take their ids from
    the data set `data`, if one is given.
    """
    if output_format not in FORMATS:
        raise MkframeError(
            f"There is no format '{output_format}'. {did_you_mean(output_format, FORMATS)}"
        )
    plugins = list(plugins)
    detector = model if isinstance(model, Model) else load(model, plugins)
    failures: list[ImageError] = []

    def readable() -> Iterator[tuple[Path, list[Detection]]]:
        for path, found in detector.detect_files(images, min_score, workers):
            if isinstance(found, ImageError):
                log.error("%s", found)
                failures.append(found)
                continue
            yield path, found

    results = readable()
    if draw:
        Path(draw).mkdir(parents=True, exist_ok=True)
        results = drawn(results, Path(draw), detector.classes)

    match output_format:
        case "voc":
            folder = Path(out or "detections")
            for name, text in voc_files.results_as_files(results, detector.classes).items():
                write_text(folder / name, text)
            log.info("A file for each class is in %s", folder)
            return failures
        case "coco":
            lines = json_files.as_coco(results, *_coco_ids(detector, data, plugins))
        case "csv":
            lines = csv_files.as_csv(results)
        case "counts":
            lines = csv_files.as_counts(results, detector.classes)
        case _:
            lines = json_files.as_lines(results)
    if out is None:
        sys.stdout.writelines(lines)
        return failures
    mark = csv_files.UTF8_MARK if output_format in ("csv", "counts") else ""
    with (
        durable_write(Path(out)) as partial,
        partial.open("w", -1, "utf-8", "backslashreplace") as file,
    ):
        file.writelines(itertools.chain(mark, lines))
    return failures


def _coco_ids(
    model: Model, data: str | os.PathLike[str] | None, plugins: PluginFiles
) -> tuple[Callable[[Path], int | str], Mapping[str, int | str]]:
    if data is None:
        numbers = {label: number for number, label in enumerate(model.classes, 1)}
        return (lambda path: image_id(None, path.stem)), numbers

    from mkframe.recipe.sources import recognise
    from mkframe.recipe.splits import raw_split
    from mkframe.workflows.external_detections import class_ids

    source = recognise(data, Registry(plugins))
    ids = {class_key(x): number for x, number in class_ids(source, model.rename).items()}
    if lacking := [label for label in model.classes if class_key(label) not in ids]:
        raise MkframeError(f"{data} has no class '{lacking[0]}', and so no id for it.")
    splits = [raw_split(source.at(name)) for name in source.splits]
    finders = [(split, image_finder(split)) for split in splits]
    # Splits may each have an image of one name, so the file itself counts first.
    by_file = {
        record.path.resolve(): image_id(split, record.id)
        for split in splits
        for record in split.records
        if record.path and os.path.exists(record.path)  # noqa: PTH110 (false for any bad name)
    }

    def id_of(path: Path) -> int | str:
        if path.resolve() in by_file:
            return by_file[path.resolve()]
        for split, place_of in finders:
            if (place := place_of(str(path))) >= 0:
                return image_id(split, split.records[place].id)
        raise MkframeError(f"{data} has no image {path.name}, and so no id for it.")

    return id_of, {label: ids[class_key(label)] for label in model.classes}
