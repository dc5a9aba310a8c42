"""`mkframe rescore`: learns to rescore another detector's detections, and does so."""

import dataclasses
import functools
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mkframe.data.annotations import Record
from mkframe.data.images import read_image
from mkframe.data.results.formats import check_rewrite, rewrite
from mkframe.errors import MkframeError, abridged
from mkframe.ops.boxes import Detections, ScoredBoxes
from mkframe.pipeline.cascade import NOTHING, Cascade
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.model import Model, load, open_model
from mkframe.recipe.schema import RecipeLike, load_recipe
from mkframe.recipe.sources import recognise
from mkframe.report import graphs
from mkframe.runtime.folders import OutputFolder
from mkframe.runtime.pools import WorkersLike, start_workers
from mkframe.runtime.workers import batches
from mkframe.training.train import train_cascade
from mkframe.workflows.evaluate import annotated
from mkframe.workflows.external_detections import ExternalDetections, read_external
from mkframe.workflows.run import cache_and_workers, output_folder

log = logging.getLogger(__name__)


def rescore_fit(
    data: str | os.PathLike[str],
    detections: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    split: str | None = None,
    recipe: RecipeLike = "rescore",
    settings: Iterable[str] = (),
    data_format: str | None = None,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> Model:
    """Learn from the images that have detections, and save the model in `out`.

    The detector must not have been trained on these images.
    """
    registry = Registry(plugins)
    checked = load_recipe(recipe, settings, registry)
    if checked.proposer or checked.stages or not checked.rescorers:
        raise MkframeError(
            "A recipe for rescoring has `rescorers`, no stages and `proposer: null`."
        )
    source = recognise(data, registry, data_format)
    given = read_external(source, Path(detections), split, need_images=True, rename=checked.rename)
    if not given.found:
        raise MkframeError(f"{detections} holds no detection to learn from.")
    places, boxes, _ = _by_image(given, list(given.found))
    records = tuple(given.split.records[place] for place in places)
    used = dataclasses.replace(annotated(given.split), records=records)
    log.info("Learning from %d detections in %d images", len(given.listing.scores), len(records))
    folder = output_folder(out, ["recipe.yaml"], ".")
    with cache_and_workers(workers, [checked]) as (cache, pool):
        cascade = train_cascade(checked, used, cache, pool, boxes).runner.cascade
        Model(cascade, tuple(record.digest for record in records), checked.rename).save(folder)
        files = graphs.as_files(cascade) | {"recipe.yaml": checked.as_yaml()}
        with OutputFolder.opened(folder) as own:
            own.write(files, outdated=["*.dot"])
    return open_model(folder, registry)


def rescore_apply(
    model: str | os.PathLike[str] | Model,
    data: str | os.PathLike[str],
    detections: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    split: str | None = None,
    data_format: str | None = None,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> None:
    """Write the detections to `out` as they came, with new scores. `data` gives the images."""
    plugins = list(plugins)
    rescorer = model if isinstance(model, Model) else load(model, plugins)
    if rescorer.cascade.proposes:
        raise MkframeError(
            "This model is a detector. `mkframe rescore fit` makes one that rescores."
        )
    given = read_external(
        recognise(data, Registry(plugins), data_format),
        Path(detections),
        split,
        need_images=True,
        known_classes=rescorer.classes,
        rename=rescorer.rename,
    )
    check_rewrite(given.listing, Path(out))
    if unknown := [label for label in given.found if label not in rescorer.classes]:
        log.warning("Not learned from, so their scores stay as they are: %s", abridged(unknown))
    places, boxes, rows = _by_image(given, rescorer.classes)
    records = [given.split.records[place] for place in places]
    if seen := len({record.digest for record in records} & set(rescorer.training_images)):
        log.warning("The model learned from %d of these images, so its scores are too good.", seen)
    groups = batches(list(zip(records, boxes, strict=True)))
    tasks = [functools.partial(_rescore, rescorer.cascade, group) for group in groups]
    scores = given.listing.scores.copy()
    with start_workers(workers, len(tasks)) as pool:
        scores[rows] = np.concatenate([np.empty(0), *pool.stream("Rescoring", tasks)])
    rewrite(given.listing, scores, Path(out))


def _by_image(
    given: ExternalDetections, classes: Sequence[str]
) -> tuple[list[int], list[Detections], list[int]]:
    """The images that have detections, each one's boxes, and all their rows in that order."""
    members: dict[int, dict[str, list[int]]] = {}
    for label in (x for x in classes if x in given.found):
        for row, place in zip(given.rows[label].tolist(), given.found[label].images, strict=True):
            members.setdefault(int(place), {}).setdefault(label, []).append(row)
    places, every = sorted(members), ScoredBoxes(given.listing.boxes, given.listing.scores)
    boxes = [
        dict.fromkeys(classes, NOTHING) | {x: every[rows] for x, rows in members[place].items()}
        for place in places
    ]
    return places, boxes, [row for x in places for rows in members[x].values() for row in rows]


def _rescore(cascade: Cascade, images: Sequence[tuple[Record, Detections]]) -> np.ndarray:
    scores = []
    for record, before in images:
        assert record.path is not None
        pixels, size = read_image(record.path, cascade.scaling)
        after = cascade.detect(pixels, size, str(record.path), before)
        for label, found in before.items():
            boxes = after[label].boxes
            if boxes.shape != found.boxes.shape or not np.allclose(boxes, found.boxes, atol=0.01):
                raise MkframeError(
                    "This model drops or moves boxes, and only their scores can be written back. "
                    "Fit it with other rescorers."
                )
            scores.append(after[label].scores)
    return np.concatenate(scores)
