"""Scores a model, or anyone's detections, against a data set."""

import logging
import os
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from mkframe.data.annotations import Split
from mkframe.data.repairs import class_key
from mkframe.detection.model import Model, load, model_folder
from mkframe.errors import ImageError, MkframeError, some, suggest
from mkframe.evaluation.average_precision import Scores, score
from mkframe.evaluation.detection_files import read_detections, split_of_files
from mkframe.evaluation.matching import Found, by_class
from mkframe.plugin.datasets import DataSet
from mkframe.plugin.registry import PluginFiles, Registry
from mkframe.recipe.sources import read_split, recognise, with_split

log = logging.getLogger(__name__)

METRICS = ("11-point", "area")


def evaluate(
    data: str | os.PathLike[str],
    detections: str | os.PathLike[str] | Model,
    *,
    split: str | None = None,
    metric: str | None = None,
    workers: int | Executor | None = None,
    plugins: PluginFiles = (),
) -> Scores:
    """APs of a model, of a folder of VOC result files, or of a file of JSON lines.

    The default split is the one that VOC files name, or else the test split. The default metric is
    the data set's own. Detections from files need no images.
    """
    if metric not in (None, *METRICS):
        raise MkframeError(f"There is no metric '{metric}'. {suggest(str(metric), METRICS)}")
    plugins = list(plugins)
    dataset = recognise(Path(data), Registry(plugins))
    if not isinstance(detections, Model) and model_folder(Path(detections)):
        detections = load(detections, plugins)
    if isinstance(detections, Model):
        truth = _annotated(with_split(dataset, split), detections)
        found = _detect(detections, truth, workers)
    else:
        named = split_of_files(Path(detections))
        truth = _annotated(
            with_split(dataset, split or (named if named in dataset.splits() else None))
        )
        found = _complete(read_detections(Path(detections), truth), truth, dataset)
    return score(found, truth.records, metric or truth.metric)


def _annotated(dataset: DataSet, model: Model | None = None) -> Split:
    split = read_split(
        dataset, need_images=bool(model), known_classes=model.classes if model else ()
    )
    if not split.is_annotated:
        raise MkframeError(
            f"The split '{split.name}' has no annotations. Name another with --split."
        )
    return split


def _detect(model: Model, split: Split, workers: int | Executor | None) -> dict[str, Found]:
    seen = len({record.digest for record in split.records} & set(model.training_images))
    if seen:
        log.warning("The model learned from %d of these images, so its APs are too good.", seen)
    results = []
    images = [(record.path, record.follow_exif) for record in split.records if record.path]
    for result in model.scan(images, workers):
        if isinstance(result, ImageError):
            raise result
        results.append(result)
    return by_class(results, model.classes)


def _complete(read: dict[str, Found], split: Split, dataset: DataSet) -> dict[str, Found]:
    """The detections under the data set's spellings, with an empty entry for each other class."""
    known = {class_key(label): label for label in split.classes}
    for other in dataset.splits():
        if other != split.name and not {class_key(label) for label in read} <= known.keys():
            known = {class_key(x): x for x in with_split(dataset, other).read().classes} | known
    found = dict.fromkeys(split.classes, Found.from_rows([]))
    for label, more in read.items():
        if class_key(label) not in known:
            raise MkframeError(f"The data has no class '{label}'. {suggest(label, known.values())}")
        label = known[class_key(label)]
        found[label] = found[label].joined(more) if label in found else more
    without = [label for label, part in found.items() if not len(part.scores)]
    if without:
        log.warning("No detections, and so an AP of 0: %s", some(without))
    if len(without) < len(found):
        covered = len(np.unique(np.concatenate([part.images for part in found.values()])))
        lowest = min(part.scores.min(initial=np.inf) for part in found.values())
        share = 100 * covered / len(split.records)
        log.info(
            "The detections cover %.1f%% of the images. The lowest score is %g.", share, lowest
        )
    return found
