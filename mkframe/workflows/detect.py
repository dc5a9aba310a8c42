"""`mkframe detect`: a model's detections in some images, written in one of the formats."""

import itertools
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from mkframe.data import video
from mkframe.data.image_search import Paths, find_images, image_stem
from mkframe.data.images import file_and_page, is_video_name
from mkframe.data.repairs import class_key
from mkframe.data.results import csv_files, geojson_files, json_files, voc_files
from mkframe.data.results.formats import check_replaceable
from mkframe.data.results.image_names import image_id, places_by_name
from mkframe.errors import ImageError, MkframeError, did_you_mean
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.drawing import STYLES
from mkframe.pipeline.drawn_files import Drawings
from mkframe.pipeline.model import Detection, Model, load
from mkframe.pipeline.scales import Scale, checked_scale
from mkframe.runtime.folders import is_stream, make_folder, output_file
from mkframe.runtime.pools import WorkersLike

log = logging.getLogger(__name__)

FORMATS = ("jsonl", "coco", "voc", "csv", "counts", "geojson")
type _CocoIds = tuple[Mapping[Path, int | str], Mapping[str, int | str]]


def detect(
    model: str | os.PathLike[str] | Model,
    images: Paths,
    *,
    min_score: float | None = None,
    scale: Scale = "auto",
    output_format: str = "jsonl",
    out: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    draw: str | os.PathLike[str] | None = None,
    draw_style: str = "auto",
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> list[ImageError]:
    """Write the detections to `out` or to standard output. Returns the files that failed.

    VOC files go to the folder `out`, by default `detections`. COCO results take their ids from
    the data set `data`, if one is given.
    """
    for kind, name, known in (
        ("format", output_format, FORMATS),
        ("style", draw_style, ("auto", *STYLES)),
    ):
        if name not in known:
            raise MkframeError(f"There is no {kind} '{name}'. {did_you_mean(name, known)}")
    plugins, scale = list(plugins), checked_scale(scale)
    detector = model if isinstance(model, Model) else load(model, plugins)
    folder = Path(out or "detections")
    if output_format == "voc":
        make_folder(folder)
        names = (voc_files.file_name("test", label) for label in detector.classes)
        check_replaceable((folder / name for name in names), ["voc"])
    elif out is not None:
        check_replaceable([Path(out)], set(FORMATS) - {"voc"})
    files = find_images(images, videos=True)
    frames = ["frame"] * any(file_and_page(file)[1] for file in files)
    if any(map(is_video_name, files)):
        video.library()  # if it is missing, that shows before the work
        frames = ["frame", "time"]
    failures: list[ImageError] = []
    times: dict[Path, float] = {}

    def readable() -> Iterator[tuple[Path, list[Detection]]]:
        for path, result in detector.scan(files, workers, scale):
            if result.error:
                log.error("%s", result.error)
                failures.append(result.error)
            if result.time is not None:
                times[path] = result.time
            if result.found is not None:
                yield path, detector.listed(result.found, min_score)

    results: Iterable[tuple[Path, list[Detection]]] = readable()
    if draw:
        make_folder(Path(draw))
        results = Drawings(Path(draw), detector.classes, draw_style).of(results)

    match output_format:
        case "voc":
            for name, text in voc_files.results_as_files(results, detector.classes).items():
                with output_file(folder / name) as file:
                    file.write(text)
            log.info("A file for each class is in %s", folder)
            return failures
        case "coco":
            lines = json_files.as_coco(results, *_coco_ids(detector, files, data, plugins))
        case "csv":
            lines = csv_files.as_csv(results, frames, times)
        case "counts":
            lines = csv_files.as_counts(results, detector.classes, frames, times)
        case "geojson":
            lines = geojson_files.as_geojson(results, geojson_files.georeferences(files), times)
        case _:
            lines = json_files.as_lines(results, times)
    if out is None:
        for line in lines:  # a progress bar may replace `sys.stdout` meanwhile
            sys.stdout.write(line)
        return failures
    marked = output_format in ("csv", "counts") and not is_stream(Path(out))
    with output_file(Path(out)) as file:
        file.writelines(itertools.chain(csv_files.UTF8_MARK * marked, lines))
    return failures


def _coco_ids(
    model: Model, files: Sequence[Path], data: str | os.PathLike[str] | None, plugins: PluginFiles
) -> _CocoIds:
    if data is not None:
        return _ids_of_data(model, files, data, plugins)
    ids = {file: image_id(None, image_stem(file)) for file in files}
    uses = Counter(ids.values())
    return (
        {file: own if uses[own] == 1 else file.as_posix() for file, own in ids.items()},
        {label: number for number, label in enumerate(model.classes, 1)},
    )


def _ids_of_data(
    model: Model, files: Sequence[Path], data: str | os.PathLike[str], plugins: PluginFiles
) -> _CocoIds:
    from mkframe.recipe.sources import recognise
    from mkframe.recipe.splits import raw_split
    from mkframe.workflows.external_detections import class_ids

    source = recognise(data, Registry(plugins))
    ids = {class_key(x): number for x, number in class_ids(source, model.rename).items()}
    if lacking := [label for label in model.classes if class_key(label) not in ids]:
        raise MkframeError(f"{data} has no class '{lacking[0]}', and so no id for it.")
    splits = [raw_split(source.at(name)) for name in source.splits]
    by_name = [(split, places_by_name(split, map(str, files))) for split in splits]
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
        for split, places in by_name:
            if (place := places[str(path)]) >= 0:
                return image_id(split, split.records[place].id)
        raise MkframeError(f"{data} has no image {path}, and so no id for it.")

    image_ids = {file: id_of(file) for file in files if file_and_page(file)[0].exists()}
    owners: dict[int | str, Path] = {}
    for file, own in image_ids.items():
        if owners.setdefault(own, file) != file:
            raise MkframeError(
                f"{data} gives {owners[own]} and {file} the same id, {own}. "
                "Detect in one split at a time."
            )
    return image_ids, {label: ids[class_key(label)] for label in model.classes}
