"""`mkframe prelabel`: a model's detections as a data set, to correct in a labelling tool."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mkframe.data.annotations import Record, Split
from mkframe.data.image_search import Paths, find_images
from mkframe.data.repairs import repaired
from mkframe.data.writers.folder import check_target, write_data_set
from mkframe.errors import ImageError, MkframeError
from mkframe.labelling.selection import doubt, look, most_useful, picture_groups
from mkframe.labelling.suggestions import as_object, with_confidence
from mkframe.pipeline.contracts.registry import PluginFiles
from mkframe.pipeline.model import Model, load
from mkframe.pipeline.scales import Scale
from mkframe.runtime.pools import WorkersLike

log = logging.getLogger(__name__)


class Prelabelled(NamedTuple):
    images: list[Path]
    """Those that were written. With `pick`, the most useful comes first."""
    failures: list[ImageError]


def prelabel(
    model: str | os.PathLike[str] | Model,
    images: Paths,
    out: str | os.PathLike[str],
    *,
    output_format: str,
    pick: int | None = None,
    min_score: float | None = None,
    scale: Scale = "auto",
    workers: WorkersLike = None,
    plugins: PluginFiles = (),
) -> Prelabelled:
    """Write the images and their detections to the new folder `out`.

    `output_format` is yolo, voc, coco or labelme. With `pick`, only that many images are written:
    those whose labels would help the model most.
    """
    if pick is not None and pick < 1:
        raise MkframeError(f"The number of images to pick must be at least 1, not {pick}.")
    detector = model if isinstance(model, Model) else load(model, plugins)
    files = find_images(images)
    check_target(output_format, Path(out))
    least = detector.thresholds if min_score is None else dict.fromkeys(detector.classes, min_score)
    found, doubts, failures = [], {}, []
    for path, detections in detector.detect_found(files, -np.inf, workers, scale):
        if isinstance(detections, ImageError):
            log.error("%s", detections)
            failures.append(detections)
            continue
        sure = [x for x in detections if x.score >= least.get(x.label, x.score)]
        found.append(Record(str(path), path, tuple(map(as_object, sure))))
        doubts[str(path)] = doubt(with_confidence(detections, detector.thresholds))
    if not found:
        raise MkframeError("None of the images can be read.")
    split = Split("train", Path(out), tuple(found))
    records: Sequence[Record] = repaired(split, need_images=bool(pick)).records
    if pick:
        records = _picked(records, doubts, set(detector.training_images), pick)
    write_data_set({"train": records}, detector.classes, output_format, Path(out))
    return Prelabelled([x.path for x in records if x.path], failures)


def _picked(
    records: Sequence[Record], doubts: dict[str, float], learned: set[str], count: int
) -> list[Record]:
    """The model's own training images have their labels, and count as chosen."""
    records = sorted(records, key=lambda x: x.digest not in learned)
    known = sum(record.digest in learned for record in records)
    if known == len(records):
        raise MkframeError("The model has learned from all these images. Name other ones.")
    with ThreadPoolExecutor() as pool:
        looks = np.array(list(pool.map(look, (x.path for x in records if x.path))))
    groups = picture_groups(records)
    order = most_useful(looks, count, known, np.array([doubts[x.id] for x in records]), groups)
    if len(order) < count:
        log.warning("There are only %d images that the model has not learned from.", len(order))
    return [records[place] for place in order]
