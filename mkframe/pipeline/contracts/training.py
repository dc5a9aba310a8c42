"""What a step learns from: the training set, and the recipe's options for training."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from pydantic import Field, PositiveFloat, PositiveInt

from mkframe.data.annotations import Object
from mkframe.ops.boxes import Detections
from mkframe.ops.view import View
from mkframe.pipeline.contracts.component import Options
from mkframe.pipeline.contracts.negatives import NegativeRule
from mkframe.runtime.statefile import State


class Training(Options):
    """The `training` section of a recipe (Sec. 4.2)."""

    flip: bool = True
    """Learn from mirror images too. With `suit_data`, the data decides unless this is stated."""
    truncated: bool = True
    """Let the per-class classifiers learn from truncated objects."""
    negatives: NegativeRule = NegativeRule()
    """Which candidates make hard negatives."""
    subsets: int = Field(default=2, ge=1, le=100)
    """The training images are split into this many balanced subsets, mined in turn."""
    visits: int = Field(default=2, ge=0, le=100)
    """How often each subset is mined."""
    working_set: int = Field(default=4500, ge=30, le=60_000)
    """The most regions in one fit. A third at most are positives, and a third new negatives."""
    folds: int = Field(default=3, ge=2, le=20)
    """The number of folds for out-of-fold detections."""
    held_out_images: PositiveInt | None = 1500
    """The most images whose out-of-fold detections a step learns from."""
    memory: PositiveFloat = 8.0
    """The memory, in GB, that training stays under."""


class TrainingSet(Protocol):
    """The training images, as a step that learns from them sees them.

    The functions that it is given run on the workers, so they must be picklable: a method of the
    component, or a `functools.partial` of one. They take and give what a `State` may hold, and
    their results are cached, so that an interrupted `fit` does not repeat them.
    """

    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def objects(self) -> Sequence[Sequence[Object]]:
        """Each image's ground truth, at the working size."""

    @property
    def sizes(self) -> Sequence[tuple[int, int]]:
        """Each image's working (width, height)."""

    @property
    def all_images(self) -> int:
        """The number of images before any fold or sample is taken, without augmented copies."""

    @property
    def seed(self) -> int:
        """The recipe's seed. Every random choice should follow from it."""

    @property
    def flip(self) -> bool:
        """Whether the mirror image of an object is an example of its class."""

    @property
    def previous(self) -> State | None:
        """In retraining, what the step had learned before. The classes may have changed since."""

    @property
    def effort(self) -> float:
        """The share of its usual iterations that is worth spending: less for a fold's own model,
        and less after `previous`."""

    def map_images[T](
        self,
        function: Callable[[View], T],
        *,
        flipped: bool = False,
        images: Sequence[int] | None = None,
    ) -> Iterator[T]:
        """Its results on all the images, which come in a shuffled order, or on those numbered.

        With `flipped`, their mirror images follow, if `flip` is true.
        """

    def map_candidates[T](
        self, function: Callable[[View, Detections], T], *, flipped: bool = True
    ) -> Iterator[T]:
        """Its results on what the earlier steps find in the images, in the order of `objects`.

        With `flipped`, their mirror images follow, if `flip` is true.
        Those steps have learned from these images, so their scores are optimistic.
        """

    def map_detections[T](self, function: Callable[[View, Detections], T]) -> Iterator[T]:
        """Its results on the earlier steps' out-of-fold detections."""

    def map[T](
        self, function: Callable[..., T], items: Sequence[Any], common: State | None = None
    ) -> Iterator[T]:
        """Its result on each item: one for each class, say.

        `common` is cached once, shared by the workers, and passed before each item.
        """

    def map_with_images[T](
        self, function: Callable[[Sequence[View], Any], T], items: Sequence[Any]
    ) -> Iterator[T]:
        """Its result on all the images' views and each item, for a task such as SGD.

        The views are in the order of `objects`. Each look-up gives a new one, without any maps.
        """

    def augmented(self, copies: int) -> TrainingSet:
        """The same images, followed by this many zoomed, turned and relit copies of each.

        Each copy costs feature maps of its own. Another detector's boxes allow no copies.
        """

    def without_each_fold(self) -> Sequence[TrainingSet]:
        """For each fold that is cross-fitted, the training set of all the other folds."""
