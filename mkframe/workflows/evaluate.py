"""Scores a model, or anyone's detections, against a data set."""

import dataclasses
import logging
import os
from pathlib import Path
from typing import cast

import numpy as np

from mkframe.data.annotations import Split
from mkframe.data.repairs import Renaming
from mkframe.data.results.found import Found
from mkframe.errors import ImageError, MkframeError, abridged, did_you_mean
from mkframe.evaluation.matching import by_class
from mkframe.evaluation.precision_recall import METRICS, Scores, score
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.model import Model, load, model_folder
from mkframe.pipeline.scales import Scale
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split
from mkframe.report.tables import left_out_notes
from mkframe.runtime.pools import WorkersLike
from mkframe.workflows.external_detections import read_external

log = logging.getLogger(__name__)


def evaluate(
    data: str | os.PathLike[str],
    detections: str | os.PathLike[str] | Model,
    *,
    split: str | None = None,
    metric: str | None = None,
    scale: Scale = "auto",
    data_format: str | None = None,
    rename: Renaming | None = None,
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> Scores:
    """APs of a model, or of detections as VOC or YOLO files, JSON lines, COCO results or CSV.

    The default split is the one that the files name or fit, or else the test split. The default
    metric is the data set's own. Detections from files need no images.
    """
    if metric not in (None, *METRICS):
        raise MkframeError(f"There is no metric '{metric}'. {did_you_mean(str(metric), METRICS)}")
    plugins = list(plugins)
    source = recognise(data, Registry(plugins), data_format)
    if not isinstance(detections, Model) and model_folder(Path(detections)):
        detections = load(detections, plugins)
    if isinstance(detections, Model):
        truth = read_split(
            source.named(split),
            need_images=True,
            known_classes=detections.classes,
            rename=rename or detections.rename,
        )
        if split is None and len(source.splits) == 1:
            truth = _unseen(truth, detections)
        found = _detect(detections, annotated(truth), workers, scale)
    else:
        given = read_external(source, Path(detections), split, need_images=False, rename=rename)
        truth = annotated(given.split)
        found = dict.fromkeys(truth.classes, Found.from_rows([])) | given.found
        _log_coverage(found, truth)
    scores = score(found, truth.records, metric or truth.metric)
    for note in left_out_notes(scores, truth):
        log.warning("%s", note)
    return scores


def annotated(split: Split) -> Split:
    if not split.is_annotated:
        raise MkframeError(
            f"The split '{split.name}' has no annotations. Name another with --split."
        )
    return split


def _unseen(split: Split, model: Model) -> Split:
    """Data without a test split is tested on the images that training left out, if any."""
    seen = set(model.training_images)
    records = tuple(record for record in split.records if record.digest not in seen)
    if not 0 < len(records) < len(split.records):
        return split
    log.info(
        "Scoring the %d images that the model has not learned from. `--split %s` scores all.",
        len(records), split.name,
    )  # fmt: skip
    return dataclasses.replace(split, records=records)


def _detect(model: Model, split: Split, workers: WorkersLike, scale: Scale) -> dict[str, Found]:
    seen = len({record.digest for record in split.records} & set(model.training_images))
    if seen:
        log.warning("The model learned from %d of these images, so its APs are too good.", seen)
    results = []
    images = [record.path for record in split.records if record.path]
    for _, result in model.scan(images, workers, scale, whole=False):
        if result.error or result.found is None:
            raise cast(ImageError, result.error)
        results.append(result.found)
    return by_class(results, model.classes)


def _log_coverage(found: dict[str, Found], split: Split) -> None:
    without = [label for label, part in found.items() if not len(part.scores)]
    if without:
        log.warning("No detections, and so an AP of 0: %s", abridged(without))
    if len(without) < len(found):
        covered = len(np.unique(np.concatenate([part.images for part in found.values()])))
        lowest = min(part.scores.min(initial=np.inf) for part in found.values())
        share = 100 * covered / len(split.records)
        log.info(
            "The detections cover %.1f%% of the images. The lowest score is %g.", share, lowest
        )
