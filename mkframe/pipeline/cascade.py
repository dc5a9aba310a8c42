"""A trained cascade (Sec. 3): components together with what they have learned.

It holds states by reference, so it is cheap to send to a worker.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from mkframe.data.images import Scaling
from mkframe.ops.arrays import Ints, Pixels
from mkframe.ops.boxes import Detections, ScoredBoxes, rescaled_detections
from mkframe.ops.maps import DenseMap, FeatureMap, Words
from mkframe.ops.view import View
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.steps import Classifier, Graph, Proposer, Rescorer, Step, Tables
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Entry

S = TypeVar("S", bound=Step)

NOTHING = ScoredBoxes(np.empty((0, 4)), np.empty(0))


@dataclass(frozen=True)
class TrainedChannel:
    component: Channel
    state: Entry
    folds: Entry | None = None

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


Channels: TypeAlias = Mapping[str, TrainedChannel]


def folds_of(channels: Channels) -> dict[str, Mapping[str, Ints]]:
    return {name: channel.folds.shared for name, channel in channels.items() if channel.folds}


@dataclass(frozen=True)
class _OneState(Generic[S]):
    component: S
    state: Entry

    @property
    def title(self) -> str:
        return self.component.name

    def tables(self) -> dict[str, Tables]:
        with attributed_to(self.title, "its tables"):
            return {
                title: {"": table}
                for title, table in self.component.tables(self.state.shared).items()
            }

    def graphs(self) -> dict[str, Graph]:
        with attributed_to(self.title, "its graphs"):
            return self.component.graphs(self.state.shared)


class TrainedProposer(_OneState[Proposer]):
    def apply(self, view: View, detections: Detections) -> Detections:
        """Candidates for the classes of `detections`, whose boxes it ignores."""
        return self.propose(view, list(detections), self.component.keep)

    def propose(self, view: View, classes: Sequence[str], keep: int) -> Detections:
        with attributed_to(self.component.name, view.name):
            found = self.component.propose(view, classes, keep, self.state.shared)
            return {label: boxes[:keep] for label, boxes in _checked(found, classes).items()}


@dataclass(frozen=True)
class TrainedClassifier:
    component: Classifier
    states: Mapping[str, Entry]
    floors: Mapping[str, float]
    """By class, the earlier stage's score under which a box is dropped unseen."""

    @property
    def title(self) -> str:
        return f"{self.component.name} ({self.component.kernel.name})"

    def apply(self, view: View, detections: Detections) -> Detections:
        found = {}
        for label, candidates in detections.items():
            admitted = self.admitted(label, candidates)
            scores = (
                self.score(view, label, admitted).scores + self.component.carry * admitted.scores
            )
            found[label] = ScoredBoxes(admitted.boxes, scores).best(self.component.keep)
        return found

    def tables(self) -> dict[str, Tables]:
        """By title, then by class."""
        tables: dict[str, Tables] = {}
        for label, state in self.states.items():
            with attributed_to(self.title, "its tables"):
                for title, table in self.component.tables(state.shared).items():
                    tables.setdefault(title, {})[label] = table
        return tables

    def graphs(self) -> dict[str, Graph]:
        with attributed_to(self.title, "its graphs"):
            return {
                f"{title}, {label}": graph
                for label, state in self.states.items()
                for title, graph in self.component.graphs(state.shared).items()
            }

    def admitted(self, label: str, candidates: ScoredBoxes) -> ScoredBoxes:
        if label not in self.floors:
            return candidates
        return candidates[candidates.scores >= self.floors[label]]

    def score(self, view: View, label: str, candidates: ScoredBoxes) -> ScoredBoxes:
        if not len(candidates):
            return candidates
        with attributed_to(self.title, view.name):
            state = self.states[label].shared
            scores = self.component.score(view.for_class(label), candidates.boxes, state)
            return _finite(ScoredBoxes(candidates.boxes, scores))


class TrainedRescorer(_OneState[Rescorer]):
    def apply(self, view: View, detections: Detections) -> Detections:
        with attributed_to(self.component.name, view.name):
            found = self.component.rescore(view, detections, self.state.shared)
            return _checked(found, list(detections))


TrainedStep: TypeAlias = TrainedProposer | TrainedClassifier | TrainedRescorer


@dataclass(frozen=True)
class Cascade:
    classes: tuple[str, ...]
    scaling: Scaling
    channels: Channels
    steps: tuple[TrainedStep, ...]

    @property
    def proposes(self) -> bool:
        """If not, it only rescores the detections that it is given."""
        return isinstance(self.steps[0], TrainedProposer)

    def thresholds(self) -> dict[str, float]:
        """By class, the default least score: that of the last step that has learned anything."""
        for step in reversed(self.steps):
            if not isinstance(step, TrainedRescorer):
                break
            if step.state.shared:
                with attributed_to(step.title, "its thresholds"):
                    offered = step.component.thresholds(step.state.shared)
                    return {label: float(value) for label, value in offered.items()}
        return {}

    def detect(
        self, image: Pixels, size: tuple[int, int], name: str, given: Detections | None = None
    ) -> Detections:
        """Boxes in an image at the working size. They, and those given, are for the original's."""
        extract = functools.partial(self._extract, image, name)
        view = View(name, (image.shape[1], image.shape[0]), extract, folds=folds_of(self.channels))
        given = given or dict.fromkeys(self.classes, NOTHING)
        detections = rescaled_detections(given, size, view.size)
        for step in self.steps:
            detections = step.apply(view, detections)
        return rescaled_detections(detections, view.size, size)

    def _extract(self, image: Pixels, name: str, channel: str) -> FeatureMap:
        return self.channels[channel].extract(image, name)


def _checked(detections: Detections, classes: Sequence[str]) -> Detections:
    return {label: _finite(detections.get(label, NOTHING)) for label in classes}


def _finite(found: ScoredBoxes) -> ScoredBoxes:
    if not (np.isfinite(found.scores).all() and np.isfinite(found.boxes).all()):
        raise ValueError("it gave non-finite scores or boxes")
    return found
