"""The contract of a step, and the kinds of step that plugins register.

To the engine all steps are alike: `train` learns from a training set, and `apply` turns boxes into
boxes. Each kind implements those two in terms of the methods that a plugin writes.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field, PositiveInt

from mkframe.data.census import Census
from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import Detections, ScoredBoxes, all_boxes, map_boxes
from mkframe.ops.pooling import MAX_LEVEL, Block
from mkframe.ops.view import View
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.component import Component
from mkframe.pipeline.contracts.training import Training, TrainingSet
from mkframe.runtime.statefile import State

type Pyramid = Annotated[tuple[Annotated[int, Field(ge=1, le=MAX_LEVEL)], ...], Field(min_length=1)]
"""The type of an option that lists pyramid levels, as cells along a side."""
type Overlap = Annotated[float, Field(ge=0, le=1)]
"""The type of an option that is an IoU."""
type Tables = dict[str, dict[str, float]]
"""Named numbers for the report, by the title of their table."""

MAX_CANDIDATES = 200_000


class Arrow(NamedTuple):
    """A weighted edge of a `Graph`."""

    source: str
    target: str
    weight: float


class Graph(NamedTuple):
    """A directed graph that a step offers to the report."""

    nodes: Sequence[str]
    arrows: Sequence[Arrow]


class Step(Component):
    """A component that learns from a training set, and turns boxes into boxes."""

    takes_boxes: ClassVar[bool] = True
    """Whether it looks at the boxes that it is given. A cascade's first step usually does not."""
    memorises: ClassVar[bool] = True
    """Whether it does better on its training images. If so, cross-fitting trains it again."""
    trains_folds_at_once: ClassVar[bool] = False
    """Whether `train` may run for all folds at once, in threads. That suits a step whose training
    is a few long tasks, which would leave workers idle."""
    learns_from_detections: ClassVar[bool] = False
    """Whether it calls `map_detections`. If so, the earlier steps are cross-fitted."""
    gives_margins: ClassVar[bool] = False
    """Whether its scores are margins, on which the next step may set a rejection threshold."""
    suits_any_stage: ClassVar[bool] = False
    """Whether what it has learned also holds after an earlier stage, for that stage's AP."""

    channels: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The channels that it uses, if not the recipe's."""
    pyramid: Pyramid | None = None
    """Its pyramid levels, as cells along a side, if not the recipe's."""

    @abstractmethod
    def train(self, training: TrainingSet) -> State:
        """Learn from the training set."""

    @abstractmethod
    def apply(self, view: View, detections: Detections, state: State) -> Detections:
        """The boxes after this step, from those before it."""

    def cross_fit(self, training: TrainingSet, state: State) -> Iterable[State]:
        """For each fold, what it learns without that fold. `state` is from all the images."""
        return map(self.train, training.without_each_fold())

    def training_inputs(self, options: Training) -> list[Any]:
        """The training options that its state depends on, for the cache key."""
        return [options.folds, options.held_out_images] if self.takes_boxes else []

    @property
    def blocks(self) -> list[Block]:
        return [Block(name, level) for name in self.channels or () for level in self.pyramid or ()]

    @property
    def title(self) -> str:
        """What reports and messages call it."""
        return self.name

    @property
    def stage_title(self) -> str:
        """What `stages` in metrics.json calls it."""
        return self.name

    def check(self, channels: Mapping[str, Channel]) -> None:
        """Raise a `ValueError` if it cannot work with these, its channels."""

    def thresholds(self, state: State) -> dict[str, float]:
        """By class, the least of its scores that `detect` gives by default."""
        return {}

    def tables(self, state: State) -> Tables:
        """Named numbers for the report, by the title of their table."""
        return {}

    def graphs(self, state: State) -> dict[str, Graph]:
        """Graphs for the report and for Graphviz, by their title."""
        return {}

    def report_parts(self, state: State) -> Mapping[str, State]:
        """The states that `tables` and `graphs` are called on, by the name of their column."""
        return {"": state}

    def report_scores(self, view: View, label: str, boxes: Floats, state: State) -> Floats | None:
        """A score for each of (n, 4) boxes, for the report's ROC curve, if it can give one."""
        return None


class KeepsBest(Step):
    """A step that passes on only its best boxes."""

    likely_score: ClassVar[float] = -2.0
    """A box that scores higher may well be an object."""

    keep: PositiveInt | None = None
    """The most boxes that it passes on for each class in an image."""
    min_keep: PositiveInt | None = None
    """Without `keep`, it passes on this many boxes, and one more for each further likely object.
    With neither, it passes on all."""

    def select(self, ranked: ScoredBoxes) -> ScoredBoxes:
        """Those that it passes on, of boxes that come with the best first."""
        if self.keep or not self.min_keep:
            return ranked[: self.keep]
        return ranked.head_and_peaks(self.min_keep, self.likely_score)


class Proposer(KeepsBest):
    """Gives scored candidate boxes, for each class or for all."""

    kind = "proposer"
    takes_boxes = False
    likely_score = 0.0

    keep: int | None = Field(default=2000, ge=1, le=MAX_CANDIDATES)

    def fit(self, training: TrainingSet) -> State:
        return {}

    @abstractmethod
    def propose(self, view: View, classes: Sequence[str], keep: int, state: State) -> Detections:
        """The best `keep` boxes for each class, in order. Classes may share one `ScoredBoxes`.

        If `self.keep` is None, it should go on to the last box that may well be an object.
        """

    def train(self, training: TrainingSet) -> State:
        return self.fit(training)

    def apply(self, view: View, detections: Detections, state: State) -> Detections:
        keep = self.keep or self.min_keep or MAX_CANDIDATES
        return map_boxes(self.select, self.propose(view, list(detections), keep, state))


class Stage(Step):
    """What may follow the proposer: a classifier or a rescorer."""

    kind = "classifier or rescorer"


class StageClassifier(KeepsBest, Stage):
    """Scores candidate boxes by their look: with one model for each class, or with one for all."""

    kind = "classifier"

    def suited(self, census: Census) -> dict[str, Any]:
        return {"keep": None, "min_keep": max(100, 15 * census.objects_of_class)}


class Head(StageClassifier):
    """A classifier that all classes share. It sees each box once, and may move it."""

    min_score: ClassVar[float] = float("-inf")
    """A box is passed on for the classes for which it scores this or more."""

    @abstractmethod
    def fit(self, training: TrainingSet) -> State:
        """Learn, usually from `training.map_candidates`."""

    @abstractmethod
    def predict(self, view: View, candidates: ScoredBoxes, state: State) -> tuple[Floats, Floats]:
        """From all candidates, the best first: (m, 4) boxes, and their (m, classes) log-odds."""

    def train(self, training: TrainingSet) -> State:
        return self.fit(training) | {"classes": list(training.classes)}

    def apply(self, view: View, detections: Detections, state: State) -> Detections:
        if not len(candidates := all_boxes(detections)):
            return detections
        boxes, scores = self.predict(view, candidates, state)
        return {
            label: self.select(ScoredBoxes(boxes, own)[own >= self.min_score].best())
            for label, own in zip(state["classes"], scores.T, strict=True)
        }


class Rescorer(Stage):
    """Takes an image's boxes of all classes, and drops, moves or rescores them."""

    kind = "rescorer"

    def fit(self, training: TrainingSet) -> State:
        return {}

    @abstractmethod
    def rescore(self, view: View, detections: Detections, state: State) -> Detections: ...

    def train(self, training: TrainingSet) -> State:
        return self.fit(training)

    def apply(self, view: View, detections: Detections, state: State) -> Detections:
        return self.rescore(view, detections, state)
