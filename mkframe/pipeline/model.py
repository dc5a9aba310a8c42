"""A model as users hold it: load it, and detect with it."""

import functools
import logging
import os
import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mkframe.data.image_search import Paths, find_images
from mkframe.data.images import ImageInfo, ImageLike, file_and_page, read_file, read_image
from mkframe.data.repairs import Renaming
from mkframe.errors import ImageError, MkframeError, abridged
from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.model_folder import MANIFEST, Contents, load_model, save_model
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.held_entries import with_states
from mkframe.runtime.pools import WorkersLike, start_workers
from mkframe.runtime.threads import one_thread
from mkframe.runtime.workers import BATCH, batches

log = logging.getLogger(__name__)


class Detection(NamedTuple):
    label: str
    score: float
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in the displayed image's pixels, from 0, the far edge exclusive."""


@dataclass(frozen=True)
class Model:
    cascade: Cascade
    training_images: tuple[str, ...]
    """Digests of their content."""
    rename: Renaming
    """How its training data's classes were renamed."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.cascade.classes

    @functools.cached_property
    def thresholds(self) -> dict[str, float]:
        """By class, the default `min_score`. Empty if its recipe chooses none."""
        return self.cascade.thresholds()

    def save(self, folder: str | os.PathLike[str]) -> None:
        save_model(Contents(self.cascade, self.training_images, self.rename), Path(folder))

    def detect(self, image: ImageLike, min_score: float | None = None) -> list[Detection]:
        """The objects in a file, an RGB array or a PIL image, the highest score first."""
        if isinstance(image, str | os.PathLike):
            with one_thread():
                found, info = _detect_file(self._detector, Path(image), whole=True)
            _report({Path(image): info})
        else:
            with one_thread(), attributed_to("decoding", "the image"):
                pixels, size = read_image(image, self.cascade.scaling)
                found = self._detector.detect(pixels, size, "the image")
        return self._listed(found, min_score)

    def detect_files(
        self, paths: Paths, min_score: float | None = None, workers: WorkersLike = None
    ) -> Iterator[tuple[Path, list[Detection] | ImageError]]:
        """Each image's detections, or why it could not be read. Folders are searched in depth."""
        yield from self.detect_found(find_images(paths), min_score, workers)

    def detect_found(
        self, images: Sequence[Path], min_score: float | None, workers: WorkersLike
    ) -> Iterator[tuple[Path, list[Detection] | ImageError]]:
        """The same for the images that `find_images` gave."""
        read = {}
        for image, result in zip(images, self.scan(images, workers, whole=True), strict=True):
            if isinstance(result, ImageError):
                yield image, result
            else:
                found, read[image] = result
                yield image, self._listed(found, min_score)
        _report(read)

    def scan(
        self, images: Sequence[Path], workers: WorkersLike, *, whole: bool
    ) -> Iterator[tuple[Detections, ImageInfo] | ImageError]:
        """Detections as arrays. `whole` is as for `read_file`."""
        images = [path.absolute() for path in images]  # a cluster's workers start in other folders
        groups = batches(images, max(2, min(BATCH, len(images) // 16)))
        tasks = [functools.partial(_detect_batch, self._detector, x, whole) for x in groups]
        with start_workers(workers, len(tasks)) as pool:
            for results in pool.stream("Detecting", tasks):
                yield from results

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model needs no folder."""
        return _unpickled, (with_states((self.cascade, self.training_images, self.rename)),)

    @property
    def _detector(self) -> Cascade:
        if not self.cascade.proposes:
            raise MkframeError("This model only rescores detections: see `mkframe rescore apply`.")
        return self.cascade

    def _listed(self, detections: Detections, min_score: float | None) -> list[Detection]:
        least = self.thresholds if min_score is None else dict.fromkeys(detections, min_score)
        listed = [
            Detection(label, score, tuple(box))
            for label, found in detections.items()
            for box, score in zip(found.boxes.tolist(), found.scores.tolist(), strict=True)
            if score >= least.get(label, score)
        ]
        return sorted(listed, key=lambda detection: -detection.score)


def load(path: str | os.PathLike[str], plugins: PluginFiles = ()) -> Model:
    """Open a saved model, or the model in a run's folder."""
    return open_model(model_folder(Path(path)) or Path(path), Registry(plugins))


def open_model(folder: Path, registry: Registry) -> Model:
    return Model(*load_model(folder, registry))


def model_folder(path: Path) -> Path | None:
    return next(
        (folder for folder in (path, path / "model") if (folder / MANIFEST).is_file()), None
    )


def _unpickled(parts: bytes) -> Model:
    return Model(*pickle.loads(parts))


def _report(images: dict[Path, ImageInfo]) -> None:
    notes = defaultdict(list)
    for path, info in images.items():
        if info.cut_short:
            notes["are cut short, but have all their pixels"].append(str(path))
        if info.bands > 3:
            notes["have more bands than the three that are read"].append(str(path))
        if info.pages > 1 and not file_and_page(path)[1]:
            notes["have further pages, which `detect_files` reads"].append(str(path))
    for note, names in notes.items():
        log.warning("%d images %s: %s", len(names), note, abridged(names, 20))


def _detect_file(cascade: Cascade, path: Path, whole: bool) -> tuple[Detections, ImageInfo]:
    with attributed_to("decoding", str(path)):
        pixels, size, info = read_file(path, cascade.scaling, whole=whole)
    return cascade.detect(pixels, size, str(path)), info


def _detect_batch(
    cascade: Cascade, images: Sequence[Path], whole: bool
) -> list[tuple[Detections, ImageInfo] | ImageError]:
    results: list[tuple[Detections, ImageInfo] | ImageError] = []
    for path in images:
        try:
            results.append(_detect_file(cascade, path, whole))
        except ImageError as error:
            results.append(error)
    return results
