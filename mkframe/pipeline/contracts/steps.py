"""The contracts of the steps that boxes go through: proposer, classifiers and rescorers."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, TypeAlias, TypeVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from mkframe.data.annotations import Object
from mkframe.data.census import Census
from mkframe.learning.packing import Packed
from mkframe.ops.arrays import Floats, Mask
from mkframe.ops.boxes import Detections
from mkframe.ops.pooling import MAX_LEVEL, Block
from mkframe.ops.view import View
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.component import Component
from mkframe.pipeline.contracts.kernels import Kernel
from mkframe.runtime.statefile import State

T = TypeVar("T")
Pyramid: TypeAlias = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_LEVEL)], ...], Field(min_length=1)
]
Overlap: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Tables: TypeAlias = dict[str, dict[str, float]]

MAX_CANDIDATES = 200_000


class TrainingSet(Protocol):
    """The training images, as a component that learns from them sees them.

    The functions that it is given run on the workers, so they must be picklable: a method of the
    component, or a `functools.partial` of one. They take and give what a `State` may hold, and
    their results are stored, so that an interrupted `fit` does not repeat them.
    """

    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def objects(self) -> Sequence[Sequence[Object]]:
        """Each image's ground truth, at the working size."""

    @property
    def sizes(self) -> Sequence[tuple[int, int]]:
        """Each image's working (width, height)."""

    def map_images(
        self,
        function: Callable[[View], T],
        *,
        flipped: bool = False,
        images: Sequence[int] | None = None,
    ) -> Iterator[T]:
        """Its results on all the images, which come in a shuffled order, or on those numbered.

        With `flipped`, their mirror images follow, if the recipe's training flips.
        """

    def map_candidates(self, function: Callable[[View, Detections], T]) -> Iterator[T]:
        """Its results on what the earlier steps find in the images and in their mirror images.

        Those steps have learned from these images, so their scores are too good.
        """

    def map_detections(self, function: Callable[[View, Detections], T]) -> Iterator[T]:
        """Its results on what the earlier steps find in images when trained without them."""

    def map(
        self, function: Callable[..., T], items: Sequence[Any], common: State | None = None
    ) -> Iterator[T]:
        """Its result on each item: one for each class, say.

        `common` is stored once, shared by the workers, and passed before each item.
        """


class Arrow(NamedTuple):
    source: str
    target: str
    weight: float


class Graph(NamedTuple):
    nodes: Sequence[str]
    arrows: Sequence[Arrow]


class Step(Component):
    """A component that looks at boxes in an image."""

    memorises: ClassVar[bool] = True
    """Whether it does better on its training images. If so, cross-fitting trains it again."""

    channels: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The channels that it uses, if not the recipe's."""
    pyramid: Pyramid | None = None
    """Its pyramid levels, as cells along a side, if not the recipe's."""

    @property
    def blocks(self) -> list[Block]:
        return [Block(name, level) for name in self.channels or () for level in self.pyramid or ()]

    def check(self, channels: Mapping[str, Channel]) -> None:
        """Raise a `ValueError` if it cannot work with these, its channels."""

    def tables(self, state: State) -> Tables:
        """Named numbers for the report, by the title of their table."""
        return {}

    def graphs(self, state: State) -> dict[str, Graph]:
        """Graphs for the report and for Graphviz, by their title."""
        return {}


class Proposer(Step):
    """Gives scored candidate boxes, for each class or for all."""

    kind = "proposer"

    keep: int = Field(default=2000, ge=1, le=MAX_CANDIDATES)
    """The number of candidates for each class in an image."""

    def fit(self, training: TrainingSet) -> State:
        return {}

    @abstractmethod
    def propose(self, view: View, classes: Sequence[str], keep: int, state: State) -> Detections:
        """Up to `keep` boxes for each class, the best first. Classes may share one object."""


class Stage(Step):
    """What may stand in a recipe's `stages`: a classifier or a rescorer."""

    kind = "classifier or rescorer"


@dataclass(frozen=True)
class Regions:
    """A class's working set: for each block the regions' histograms, and their labels."""

    blocks: Sequence[Packed]
    positive: Mask


@dataclass(frozen=True)
class Fit:
    state: State
    support: Floats
    """How much each region matters, such as its α. Negatives at 0 leave the working set."""


class Classifier(Stage):
    """Learns one class from labelled regions under a kernel, then scores boxes.

    The engine pools the regions and mines the negatives: those that score above −1.
    """

    kind = "classifier"
    exact_options: ClassVar = {"round_histograms": False, "errors_per_object": None}

    kernel: Kernel
    """What compares two regions in one block."""
    keep: PositiveInt | None = None
    """The number of boxes that it passes on for each class in an image; by default all."""
    carry: NonNegativeFloat = 0.0
    """The weight with which the score that a box came with is added to its new one."""
    round_histograms: bool = True
    """Keep training regions and support vectors in 8 bits a bin."""
    errors_per_object: PositiveInt | None = 35
    """After another classifier, skip the boxes under a floor on that one's score. The floor
    passes this many wrong boxes in the training images for each object in them, or more if it
    would otherwise cut over 2% of the positives."""

    def check(self, channels: Mapping[str, Channel]) -> None:
        self.kernel.check(channels)

    def suited(self, census: Census) -> dict[str, Any]:
        return {"keep": max(100, 15 * census.objects_of_class)}

    @abstractmethod
    def fit(self, regions: Regions, previous: State | None) -> Fit:
        """Learn from the working set. `previous` is the state after the last round, if any."""

    @abstractmethod
    def score(self, view: View, boxes: Floats, state: State) -> Floats:
        """A score for each of (n, 4) boxes."""


class Rescorer(Stage):
    """Takes an image's boxes of all classes, and drops, moves or rescores them."""

    kind = "rescorer"
    learns_from_detections: ClassVar[bool] = False
    """If so, the earlier steps are cross-fitted, for `map_detections`."""

    def fit(self, training: TrainingSet) -> State:
        return {}

    @abstractmethod
    def rescore(self, view: View, detections: Detections, state: State) -> Detections: ...

    def thresholds(self, state: State) -> dict[str, float]:
        """By class, the least of its scores that `detect` gives by default."""
        return {}
