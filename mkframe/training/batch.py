"""A few images of a data set, whose feature maps and detections go through the store."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.data.annotations import Object, Record, boxes_of
from mkframe.data.images import Scaling, read_image
from mkframe.errors import DamagedFileError, MkframeError
from mkframe.ops.arrays import Pixels
from mkframe.ops.boxes import Detections, ScoredBoxes, mirrored, rescaled
from mkframe.ops.maps import FeatureMap
from mkframe.ops.view import View
from mkframe.pipeline.cascade import NOTHING, Cascade, TrainedClassifier, TrainedStep, folds_of
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Cache, Entry, key_of
from mkframe.runtime.statefile import State, digest


@dataclass(frozen=True)
class TrainingImage:
    """An image of a data set, at the working size and perhaps mirrored."""

    record: Record
    scaling: Scaling
    flipped: bool = False

    @property
    def original_size(self) -> tuple[int, int]:
        assert self.record.size is not None  # `repaired` has measured the image
        return self.record.size

    @property
    def size(self) -> tuple[int, int]:
        return self.scaling.working_size(self.original_size)

    @property
    def key(self) -> tuple[str, bool, int, bool]:
        """What its pixels depend on, but for `enlarge`, which the workshop's key holds."""
        return self.record.digest, self.record.follow_exif, self.scaling.long_side, self.flipped

    @property
    def number(self) -> int:
        """Stands for the image's content in an array of floats."""
        return int(self.record.digest[:13], 16)

    @property
    def objects(self) -> tuple[Object, ...]:
        objects = self.record.objects or ()
        boxes = rescaled(boxes_of(objects), self.original_size, self.size)
        if self.flipped:
            boxes = mirrored(boxes, self.size[0])
        return tuple(o._replace(box=tuple(b)) for o, b in zip(objects, boxes.tolist(), strict=True))

    def mirror(self) -> "TrainingImage":
        return dataclasses.replace(self, flipped=True)

    def pixels(self) -> Pixels:
        assert self.record.path is not None
        with attributed_to("decoding", self.record.id):
            image, _ = read_image(
                self.record.path, self.scaling, follow_exif=self.record.follow_exif
            )
        return np.ascontiguousarray(image[:, ::-1]) if self.flipped else image


def labelled_key(pictures: Sequence[TrainingImage]) -> str:
    """What learning from these images depends on."""
    return key_of([(picture.key, picture.record.objects) for picture in pictures])


def boxes_key(images: Sequence[Detections]) -> list[object]:
    return [digest(packed(images))] if images else []


def steps_key(steps: Sequence[TrainedStep]) -> list[str]:
    """What the boxes after these steps depend on. One class's key speaks for a whole stage."""
    entries = [
        next(iter(step.states.values())) if isinstance(step, TrainedClassifier) else step.state
        for step in steps
    ]
    return [entry.path.stem for entry in entries]


@dataclass(frozen=True)
class Batch:
    pictures: Sequence[TrainingImage]
    cascade: Cascade
    """As far as it is trained."""
    store: Cache
    given: Sequence[Detections] = ()
    """For a cascade without a proposer: each image's boxes from another detector."""

    def views(self, *, labelled: bool = True) -> Iterator[View]:
        for picture in self.pictures:
            yield self.view(picture, labelled=labelled)

    def view(self, picture: TrainingImage, *, labelled: bool = True) -> View:
        pixels = functools.cache(picture.pixels)
        name = str(picture.record.path)

        def source(channel: str) -> FeatureMap:
            trained = self.cascade.channels.get(channel)
            if trained is None:
                raise MkframeError(f"A component uses {channel} without listing it in `channels`.")
            with attributed_to("stored maps", name):
                entry = self.store.entry(trained.state.path.stem, picture.key)
                return entry.read_or(lambda: trained.extract(pixels(), name))

        objects = picture.objects if labelled else ()
        return View(name, picture.size, source, objects, folds_of(self.cascade.channels))

    def cut_to(self, steps: int) -> "Batch":
        shorter = dataclasses.replace(self.cascade, steps=self.cascade.steps[:steps])
        return dataclasses.replace(self, cascade=shorter)

    def entry(self, steps: int) -> Entry:
        """Where the detections after that many steps are kept."""
        keys: list[object] = [picture.key for picture in self.pictures]
        return self.store.entry(steps_key(self.cascade.steps[:steps]), keys + boxes_key(self.given))

    def detections(self) -> list[Detections]:
        """Each image's boxes after the last step, from the last stored ones onward.

        A proposer's boxes take more room than time, so they are stored only if no step follows.
        """
        steps, classes = self.cascade.steps, self.cascade.classes
        done = 0
        current = list(self.given) or [dict.fromkeys(classes, NOTHING)] * len(self.pictures)
        for count in range(len(steps), 0, -1):
            try:
                done, current = count, unpacked(self.entry(count).read(), classes)
                break
            except DamagedFileError:
                continue
        if done == len(steps):
            return current
        after: list[list[Detections]] = [[] for _ in steps]
        for view, detections in zip(self.views(labelled=False), current, strict=True):
            for index in range(done, len(steps)):
                detections = steps[index].apply(view, detections)
                after[index].append(detections)
        for index in range(max(done, min(1, len(steps) - 1)), len(steps)):
            self.entry(index + 1).write(packed(after[index]))
        return after[-1]


def packed(images: Sequence[Detections]) -> State:
    parts = [found for detections in images for found in detections.values()]
    return {
        "boxes": np.concatenate([part.boxes for part in parts]),
        "scores": np.concatenate([part.scores for part in parts]),
        "counts": np.array([len(part) for part in parts]).reshape(len(images), -1),
    }


def unpacked(stored: State, classes: Sequence[str]) -> list[Detections]:
    ends = stored["counts"].cumsum().reshape(stored["counts"].shape)
    boxes, scores = stored["boxes"], stored["scores"]
    return [
        {
            label: ScoredBoxes(boxes[start:end], scores[start:end])
            for label, start, end in zip(classes, *image, strict=True)
        }
        for image in zip((ends - stored["counts"]).tolist(), ends.tolist(), strict=True)
    ]
