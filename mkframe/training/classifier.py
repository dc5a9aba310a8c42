"""Classifiers with one model for each class, trained by bootstrapping (Sec. 3.2 and 4.2)."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, cast

from pydantic import NonNegativeFloat, PositiveInt

from mkframe.ops.arrays import Floats
from mkframe.ops.boxes import Detections, ScoredBoxes
from mkframe.ops.pooling import Norm
from mkframe.ops.view import View
from mkframe.pipeline.contracts.channels import Channel
from mkframe.pipeline.contracts.kernels import Kernel
from mkframe.pipeline.contracts.steps import StageClassifier
from mkframe.pipeline.contracts.training import Training, TrainingSet
from mkframe.runtime.statefile import State
from mkframe.training.bootstrapping import bootstrap
from mkframe.training.memory import plan
from mkframe.training.rejection import admitted
from mkframe.training.training_set import CachedTrainingSet
from mkframe.training.working_set import Fit, Regions


class PerClassClassifier(StageClassifier):
    """Learns one class from labelled regions, then scores boxes.

    Bootstrapping pools the regions and mines the hard negatives: those that score above −1.
    """

    gives_margins = True
    exact_options: ClassVar = {"round_histograms": False, "errors_per_object": None}

    carry: NonNegativeFloat = 0.0
    """The weight with which the score that a box came with is added to its new one."""
    round_histograms: bool = True
    """Keep training regions and support vectors in 8 bits a bin."""
    errors_per_object: PositiveInt | None = 35
    """After another per-class classifier, skip the boxes under a rejection threshold on that one's
    score. It passes this many false positives in the training images for each object in them, or
    more if it would otherwise reject over 2% of the positives."""

    @abstractmethod
    def pooling_norm(self) -> Norm:
        """How the regions' histograms are normalised."""

    @abstractmethod
    def fit(self, regions: Regions, previous: State | None) -> Fit:
        """Learn from the working set. `previous` is the state after the last round, if any."""

    @abstractmethod
    def score(self, view: View, boxes: Floats, state: State) -> Floats:
        """A score for each of (n, 4) boxes."""

    def train(self, training: TrainingSet) -> State:
        return bootstrap(self, cast(CachedTrainingSet, training))

    def cross_fit(self, training: TrainingSet, state: State) -> Iterable[State]:
        """Each fold mines its own hard negatives. With those of `state`, which correct that
        model's errors and not its own, it would have half the AP."""
        whole = cast(CachedTrainingSet, training)
        for others, fold in zip(whole.without_each_fold(), whole.folds, strict=False):
            yield bootstrap(self, others, fold.held_out)

    def apply(self, view: View, detections: Detections, state: State) -> Detections:
        found = {}
        for label, candidates in detections.items():
            before = admitted(candidates, state["rejection_thresholds"].get(label))
            scores = self.rescored(view, label, before, state["classes"][label]).scores
            after = ScoredBoxes(before.boxes, scores + self.carry * before.scores)
            found[label] = self.select(after.best())
        return found

    def rescored(self, view: View, label: str, found: ScoredBoxes, state: State) -> ScoredBoxes:
        """The same boxes with their scores under `state`, which is that class's."""
        if not len(found):
            return found
        scores = self.score(view.for_class(label), found.boxes, state)
        return ScoredBoxes(found.boxes, scores).checked()

    def training_inputs(self, options: Training) -> list[Any]:
        rules = options.model_dump(exclude={"memory", "working_set", "folds", "held_out_images"})
        return [rules, plan(options, len(self.blocks), workers=1).working_set]

    def report_parts(self, state: State) -> Mapping[str, State]:
        return state["classes"]

    def report_scores(self, view: View, label: str, boxes: Floats, state: State) -> Floats:
        return self.score(view.for_class(label), boxes, state["classes"][label])


class Classifier(PerClassClassifier):
    """A kernel machine for each class. Write `fit` and `score`."""

    kernel: Kernel
    """What compares two regions in one block."""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.kernel.name})"

    @property
    def stage_title(self) -> str:
        return self.kernel.name

    def check(self, channels: Mapping[str, Channel]) -> None:
        self.kernel.check(channels)

    def pooling_norm(self) -> Norm:
        return self.kernel.norm
