"""A model as users hold it: load it, and detect with it."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mkframe.data.images import ImageLike, is_image_name, read_image
from mkframe.data.repairs import Renaming
from mkframe.errors import ImageError, MkframeError
from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.model_folder import MANIFEST, Contents, load_model, save_model
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.pools import WorkersLike, start_workers
from mkframe.runtime.threads import one_thread
from mkframe.runtime.workers import BATCH, batches

DRAWN = ".boxes.jpg"
"""The ending of drawn pictures, which a search for images passes over."""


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
        with one_thread():
            return self._listed(_detect(self._detector, image), min_score)

    def detect_files(
        self,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        min_score: float | None = None,
        workers: WorkersLike = None,
    ) -> Iterator[tuple[Path, list[Detection] | ImageError]]:
        """Each image's detections, or why it could not be read. Folders are searched in depth."""
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        files = list(dict.fromkeys(file for path in paths for file in _image_files(Path(path))))
        for file, found in zip(files, self.scan([(f, True) for f in files], workers), strict=True):
            yield file, (found if isinstance(found, ImageError) else self._listed(found, min_score))

    def scan(
        self, images: Sequence[tuple[Path, bool]], workers: WorkersLike
    ) -> Iterator[Detections | ImageError]:
        """Detections as arrays, for files given with whether to follow their EXIF."""
        # A cluster's workers start in other folders.
        images = [(path.absolute(), follow_exif) for path, follow_exif in images]
        groups = batches(images, max(2, min(BATCH, len(images) // 16)))
        tasks = [functools.partial(_detect_batch, self._detector, group) for group in groups]
        with start_workers(workers, len(tasks)) as pool:
            for results in pool.stream("Detecting", tasks):
                yield from results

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


def _image_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if is_image_name(file)
        and not file.name.endswith(DRAWN)
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not file.is_dir()
    )
    if not files:
        raise MkframeError(f"There is no image in {path}.")
    return files


def _detect(cascade: Cascade, image: ImageLike, follow_exif: bool = True) -> Detections:
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else "the image"
    with attributed_to("decoding", name):
        pixels, size = read_image(image, cascade.scaling, follow_exif=follow_exif)
    return cascade.detect(pixels, size, name)


def _detect_batch(
    cascade: Cascade, images: Sequence[tuple[Path, bool]]
) -> list[Detections | ImageError]:
    results: list[Detections | ImageError] = []
    for path, follow_exif in images:
        try:
            results.append(_detect(cascade, path, follow_exif))
        except ImageError as error:
            results.append(error)
    return results
