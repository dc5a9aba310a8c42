"""Trains the steps in turn: on all images and, for out-of-fold detections, without each fold.

A detector's scores on its own training images are optimistic. So beside the cascade grows one for
each fold of the images, which has not learned from that fold and detects in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import TrainedStep
from mkframe.pipeline.contracts.steps import Step
from mkframe.pipeline.contracts.training import Training
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import key_of
from mkframe.training.batch import steps_key
from mkframe.training.images import TrainingImage
from mkframe.training.runner import Fold, Runner
from mkframe.training.training_set import CachedTrainingSet


@dataclass(frozen=True)
class Trained:
    """A cascade and its folds' cascades, as far as they are trained."""

    runner: Runner
    images: Sequence[TrainingImage]
    folds: Sequence[Fold]
    options: Training
    data_key: str

    def out_of_fold(self) -> dict[TrainingImage, Detections]:
        """Each training image's detections, at the working size, from its own fold's cascade."""
        return {
            image: found
            for runner, images in self.folds
            for image, found in zip(images, runner.detect("Detecting", images), strict=True)
        }

    def with_step(self, step: Step, *, cross_fit: bool) -> "Trained":
        """Train one more step, unless the cache holds its state."""
        cache, key = self.runner.cache, self._key(step)
        state = cache.entry(key)
        again = cross_fit and step.memorises and len(self.folds) > 1
        fold_states = [
            cache.entry(key, len(self.folds), number, steps_key(fold.runner.cascade.steps))
            if again
            else state
            for number, fold in enumerate(self.folds)
        ]
        with cache.scratch(key) as scratch:
            training = CachedTrainingSet(
                step.name, self.runner, self.images, self.folds, self.options, scratch
            )
            if not state.is_whole():
                with attributed_to(step.title, "the training images"):
                    state.write(step.train(training))
            if again and not all(entry.is_whole() for entry in fold_states):
                with attributed_to(step.title, "the training images"):
                    learned = step.cross_fit(training, state.shared)
                    for entry, own in zip(fold_states, learned, strict=True):
                        entry.write(own)
        folds = [
            Fold(fold.runner.with_step(TrainedStep(step, own)), fold.held_out)
            for fold, own in zip(self.folds, fold_states, strict=True)
        ]
        runner = self.runner.with_step(TrainedStep(step, state))
        return Trained(runner, self.images, folds, self.options, self.data_key)

    def _key(self, step: Step) -> str:
        cascade = self.runner.cascade
        return key_of(
            self.runner.base_key,
            self.data_key,
            step.identity(),
            step.training_inputs(self.options),
            [cascade.channels[name].state.path.stem for name in step.channels or ()],
            steps_key(cascade.steps),
        )
