"""A model as users hold it: load it, and detect with it."""

import functools
import logging
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from mkframe.data.image_search import Paths, find_images
from mkframe.data.images import ImageLike, file_and_page, is_video_name
from mkframe.data.repairs import Renaming
from mkframe.data.video import video_frames
from mkframe.errors import ImageError, MkframeError, PartlyReadError, abridged, import_extra
from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.model_folder import MANIFEST, Contents, load_model, save_model
from mkframe.pipeline.scales import Choice, Scale, checked_scale, report_choices
from mkframe.pipeline.scanning import Scanned, scan_files, scan_frames, scan_image
from mkframe.runtime.held_entries import with_states
from mkframe.runtime.pools import WorkersLike, start_workers
from mkframe.runtime.threads import one_thread
from mkframe.runtime.workers import Workers

log = logging.getLogger(__name__)


class Detection(NamedTuple):
    """One object found in an image."""

    label: str
    score: float
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in the displayed image's pixels, from 0, the far edge exclusive."""


@dataclass(frozen=True)
class Model:
    """A trained detector. `load` opens one."""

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

    def detect(
        self,
        image: ImageLike,
        min_score: float | None = None,
        *,
        scale: Scale = "auto",
        workers: WorkersLike = 1,
    ) -> list[Detection]:
        """The objects in a file, an RGB array or a PIL image, the highest score first.

        `scale` is `auto`, `fit`, `native` or a factor. `workers` share the tiles of a large file.
        """
        if isinstance(image, str | os.PathLike):
            if is_video_name(Path(image)):
                raise MkframeError(f"{image} is a video: pass it to `detect_files`.")
            ((_, result),) = self.scan([Path(image)], workers, scale)
        else:
            with one_thread():
                result = scan_image(self._detector, image, checked_scale(scale))
            report_choices({"the image": result.choice})
        return self._outcome(result, min_score)

    def detect_frames(
        self,
        frames: Iterable[ImageLike],
        min_score: float | None = None,
        *,
        scale: Scale = "auto",
        workers: WorkersLike = None,
    ) -> Iterator[list[Detection]]:
        """Each frame's detections. With one worker, no frame is read before it is asked for."""
        if isinstance(frames, str | os.PathLike):
            frames = video_frames(frames)
        notes, most = _Notes(), len(frames) // 8 if isinstance(frames, Sized) else sys.maxsize
        with start_workers(workers, most) as pool:
            for result in scan_frames(self._detector, frames, checked_scale(scale), pool):
                notes.add("the frames", result)
                yield self._outcome(result, min_score)
        notes.report()

    def detect_files(
        self,
        paths: Paths,
        min_score: float | None = None,
        workers: WorkersLike = None,
        *,
        scale: Scale = "auto",
    ) -> Iterator[tuple[Path, list[Detection] | ImageError]]:
        """The detections of each image, page and frame, or why it could not be read.

        Folders are searched in depth.
        """
        yield from self.detect_found(find_images(paths, videos=True), min_score, workers, scale)

    def detect_found(
        self,
        images: Sequence[Path],
        min_score: float | None,
        workers: WorkersLike | Workers,
        scale: Scale = "auto",
    ) -> Iterator[tuple[Path, list[Detection] | ImageError]]:
        """The same for the images that `find_images` gave."""
        for path, result in self.scan(images, workers, scale):
            try:
                yield path, self._outcome(result, min_score)
            except ImageError as error:
                yield path, error

    def scan(
        self,
        images: Sequence[Path],
        workers: WorkersLike | Workers,
        scale: Scale,
        *,
        whole: bool = True,
    ) -> Iterator[tuple[Path, Scanned]]:
        """Detections as arrays. If images must be `whole`, a cut JPEG or PNG is an error."""
        notes, scale = _Notes(), checked_scale(scale)
        for path, result in scan_files(self._detector, images, scale, workers, whole=whole):
            notes.add(str(path if result.time is None else file_and_page(path)[0]), result)
            yield path, result
        notes.report(of_files=whole)

    def to_supervision(self, detections: Sequence[Detection]) -> Any:
        """One image's detections as `supervision.Detections`. Ids are places in `classes`."""
        labels = [detection.label for detection in detections]
        return import_extra("supervision", "supervision", "This").Detections(
            xyxy=np.array([x.box for x in detections], np.float32).reshape(-1, 4),
            confidence=np.array([x.score for x in detections], np.float32),
            class_id=np.array(list(map(self.classes.index, labels)), int),
            data={"class_name": np.array(labels, str)},
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model needs no folder."""
        return _unpickled, (with_states((self.cascade, self.training_images, self.rename)),)

    @property
    def _detector(self) -> Cascade:
        if not self.cascade.proposes:
            raise MkframeError("This model only rescores detections: see `mkframe rescore apply`.")
        return self.cascade

    def _outcome(self, result: Scanned, min_score: float | None) -> list[Detection]:
        if result.found is None:
            raise cast(ImageError, result.error)
        listed = self.listed(result.found, min_score)
        if result.error:
            raise PartlyReadError(str(result.error), listed)
        return listed

    def listed(self, detections: Detections, min_score: float | None) -> list[Detection]:
        least = self.thresholds if min_score is None else dict.fromkeys(detections, min_score)
        passed = {
            label: found[found.scores >= np.float64(least.get(label, -np.inf))]
            for label, found in detections.items()
        }
        listed = [
            Detection(label, score, tuple(box))
            for label, found in passed.items()
            for box, score in zip(found.boxes.tolist(), found.scores.tolist(), strict=True)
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


class _Notes:
    """What a user should know of the images, said once for each kind."""

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)
        self._choices: dict[str, Choice] = {}

    def add(self, name: str, result: Scanned) -> None:
        if result.choice.searched:
            self._choices[name] = result.choice
        if info := result.info:
            for note, holds in (
                ("are cut short, but have all their pixels", info.cut_short),
                ("have more bands than the three that are read", info.bands > 3),
                (
                    "have further pages, which `detect_files` reads",
                    info.pages > 1 and not file_and_page(Path(name))[1],
                ),
            ):
                if holds:
                    self._files[note].append(name)

    def report(self, *, of_files: bool = True) -> None:
        for note, names in self._files.items() if of_files else ():
            log.warning("%d images %s: %s", len(names), note, abridged(names, 20))
        report_choices(self._choices)
