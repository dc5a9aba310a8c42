"""A few images of a data set, whose feature maps and detections go through the cache."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.errors import DamagedFileError, MkframeError
from mkframe.ops.boxes import Detections, ScoredBoxes, distinct
from mkframe.ops.maps import FeatureMap
from mkframe.ops.view import View
from mkframe.pipeline.cascade import NOTHING, Cascade, TrainedStep, word_groups_of
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Cache, Entry
from mkframe.runtime.statefile import State, digest
from mkframe.training.images import TrainingImage


def boxes_key(images: Sequence[Detections]) -> list[object]:
    return [digest(packed(images))] if images else []


def steps_key(steps: Sequence[TrainedStep]) -> list[str]:
    """What the boxes after these steps depend on."""
    return [step.state.path.stem for step in steps]


@dataclass(frozen=True)
class Batch:
    images: Sequence[TrainingImage]
    cascade: Cascade
    """As far as it is trained."""
    cache: Cache
    given: Sequence[Detections] = ()
    """For a cascade without a proposer: each image's boxes from another detector."""

    def views(self, *, labelled: bool = True) -> Iterator[View]:
        for image in self.images:
            yield self.view(image, labelled=labelled)

    def view(self, image: TrainingImage, *, labelled: bool = True) -> View:
        pixels = functools.cache(image.pixels)
        name = str(image.record.path)

        channels = self.cascade.channels
        extracted: dict[str, FeatureMap] = {}

        def entry(channel: str) -> Entry:
            return self.cache.entry(channels[channel].state.path.stem, image.key)

        def extract(channel: str) -> FeatureMap:
            # The other channels will be needed too, and share the decoding or a network's pass.
            # Of a mirror image that is no augmented copy, they may not be.
            for other in () if image.flipped and not image.copy else channels:
                if other != channel and not entry(other).path.exists():
                    extracted[other] = channels[other].extract(pixels(), name)
                    entry(other).write(extracted[other])
            return channels[channel].extract(pixels(), name)

        def source(channel: str) -> FeatureMap:
            if channel not in channels:
                raise MkframeError(f"A component uses {channel} without listing it in `channels`.")
            with attributed_to("cached maps", name):
                return extracted.get(channel) or entry(channel).read_or(lambda: extract(channel))

        objects = image.objects if labelled else ()
        groups = word_groups_of(channels)
        return View(name, image.size, source, objects, groups, partial=image.record.partial)

    def cut_to(self, steps: int) -> Batch:
        shorter = dataclasses.replace(self.cascade, steps=self.cascade.steps[:steps])
        return dataclasses.replace(self, cascade=shorter)

    def entry(self, steps: int) -> Entry:
        """Where the detections after that many steps are cached."""
        keys: list[object] = [image.key for image in self.images]
        return self.cache.entry(steps_key(self.cascade.steps[:steps]), keys + boxes_key(self.given))

    def detections(self) -> list[Detections]:
        """Each image's boxes after the last step. It runs only the steps that the cache lacks."""
        done, current = self._latest()
        total = len(self.cascade.steps)
        if done < total:
            by_image = [
                list(self.cascade.run(view, detections, start=done))
                for view, detections in zip(self.views(labelled=False), current, strict=True)
            ]
            for count, after in enumerate(zip(*by_image, strict=True), done + 1):
                # The first step's boxes take more room than time.
                if count > 1 or count == total:
                    self.entry(count).write(packed(after))
            current = [steps[-1] for steps in by_image]
        return current

    def _latest(self) -> tuple[int, list[Detections]]:
        """The most steps after which the boxes are cached, and those boxes."""
        classes = self.cascade.classes
        for count in range(len(self.cascade.steps), 0, -1):
            try:
                return count, unpacked(self.entry(count).read(), classes)
            except DamagedFileError:
                continue
        return 0, list(self.given) or [dict.fromkeys(classes, NOTHING)] * len(self.images)


@dataclass(frozen=True)
class Views(Sequence[View]):
    """A batch's labelled views. None is kept, so their maps take no memory."""

    batch: Batch

    def __len__(self) -> int:
        return len(self.batch.images)

    def __getitem__(self, number: int) -> View:  # type: ignore[override]
        return self.batch.view(self.batch.images[number])


def packed(images: Sequence[Detections]) -> State:
    """Images' detections in a few arrays. Boxes that classes share stand once."""
    parts = [found for detections in images for found in distinct(detections)]
    numbers = {id(part): number for number, part in enumerate(parts)}
    return {
        "boxes": np.concatenate([part.boxes for part in parts]),
        "scores": np.concatenate([part.scores for part in parts]),
        "starts": np.cumsum([0, *map(len, parts)]),
        "parts": np.array([[numbers[id(found)] for found in image.values()] for image in images]),
    }


def unpacked(arrays: State, classes: Sequence[str]) -> list[Detections]:
    parts = [
        ScoredBoxes(arrays["boxes"][start:end], arrays["scores"][start:end])
        for start, end in itertools.pairwise(arrays["starts"].tolist())
    ]
    return [
        {label: parts[number] for label, number in zip(classes, numbers, strict=True)}
        for numbers in arrays["parts"].tolist()
    ]
