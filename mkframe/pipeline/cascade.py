"""A trained cascade (Sec. 3): components together with what they have learned.

It holds states by reference, so it is cheap to send to a worker.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mkframe.data.images import Scaling
from mkframe.ops.arrays import Floats, Ints, Mask, Pixels
from mkframe.ops.boxes import Detections, ScoredBoxes, distinct, map_boxes, rescaled_detections
from mkframe.ops.maps import DenseMap, FeatureMap, Words
from mkframe.ops.view import View
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.steps import Graph, Step, Tables
from mkframe.pipeline.resolution import Resolution
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Entry

NOTHING = ScoredBoxes(np.empty((0, 4)), np.empty(0))


@dataclass(frozen=True)
class TrainedChannel:
    component: Channel
    state: Entry
    word_groups: Entry | None = None
    """If the channel merges words: by class, the new number of each word."""

    def extract(self, image: Pixels, name: str) -> FeatureMap:
        with attributed_to(self.component.name, name):
            features = self.component.extract(image, self.state.shared)
            if not isinstance(features, Words | DenseMap):
                raise TypeError(f"it gave a {type(features).__name__}, not Words or a DenseMap")
            if (
                isinstance(features, DenseMap)
                and not self.component.signed
                and features.values.min() < 0
            ):
                raise ValueError("its map has negative values, so it must declare `signed = True`")
            return features


type Channels = Mapping[str, TrainedChannel]


def word_groups_of(channels: Channels) -> dict[str, Mapping[str, Ints]]:
    return {name: x.word_groups.shared for name, x in channels.items() if x.word_groups}


@dataclass(frozen=True)
class TrainedStep:
    """A step with its state. Its time and its failures are attributed to the component."""

    component: Step
    state: Entry

    @property
    def title(self) -> str:
        return self.component.title

    def apply(self, view: View, detections: Detections) -> Detections:
        with attributed_to(self.title, view.name):
            found = self.component.apply(view, detections, self.state.shared)
            for boxes in distinct(found):
                boxes.checked()
            return {label: found.get(label, NOTHING) for label in detections}

    def scores(self, view: View, label: str, boxes: Floats) -> Floats | None:
        with attributed_to(self.title, view.name):
            return self.component.report_scores(view, label, boxes, self.state.shared)

    def thresholds(self) -> dict[str, float]:
        with attributed_to(self.title, "its thresholds"):
            offered = self.component.thresholds(self.state.shared)
            return {label: float(value) for label, value in offered.items()}

    def tables(self) -> dict[str, Tables]:
        """By title, then by column."""
        tables: dict[str, Tables] = {}
        with attributed_to(self.title, "its tables"):
            for column, state in self.component.report_parts(self.state.shared).items():
                for title, table in self.component.tables(state).items():
                    tables.setdefault(title, {})[column] = table
        return tables

    def graphs(self) -> dict[str, Graph]:
        with attributed_to(self.title, "its graphs"):
            return {
                f"{title}, {part}" if part else title: graph
                for part, state in self.component.report_parts(self.state.shared).items()
                for title, graph in self.component.graphs(state).items()
            }


@dataclass(frozen=True)
class Cascade:
    classes: tuple[str, ...]
    scaling: Scaling
    channels: Channels
    steps: tuple[TrainedStep, ...]
    resolution: Resolution | None = None
    """Format 1 has none."""

    @property
    def learned(self) -> Resolution:
        return self.resolution or Resolution.unknown(self.scaling)

    @property
    def proposes(self) -> bool:
        """If not, it only rescores the detections that it is given."""
        return not self.steps[0].component.takes_boxes

    def thresholds(self) -> dict[str, float]:
        """By class, the default least score: that of the last step that has learned anything."""
        return next((step.thresholds() for step in reversed(self.steps) if step.state.shared), {})

    def run(self, view: View, detections: Detections, start: int = 0) -> Iterator[Detections]:
        """The inference loop: the boxes after each step from `start` on, given those before it."""
        for step in self.steps[start:]:
            detections = step.apply(view, detections)
            yield detections

    def detect(
        self,
        image: Pixels,
        size: tuple[int, int],
        name: str,
        given: Detections | None = None,
        wanted: Callable[[Floats], Mask] | None = None,
    ) -> Detections:
        """Boxes in an image at the working size. They, and those given, are for the original's.

        `wanted` says which of the first step's boxes, at the working size, go on.
        """
        extract = functools.partial(self._extract, image, name)
        groups = word_groups_of(self.channels)
        view = View(name, (image.shape[1], image.shape[0]), extract, word_groups=groups)
        given = given or dict.fromkeys(self.classes, NOTHING)
        first = self.steps[0].apply(view, rescaled_detections(given, size, view.size))
        if wanted:
            first = map_boxes(lambda found: found[wanted(found.boxes)], first)
        *_, detections = first, *self.run(view, first, start=1)
        return rescaled_detections(detections, view.size, size)

    def _extract(self, image: Pixels, name: str, channel: str) -> FeatureMap:
        return self.channels[channel].extract(image, name)
