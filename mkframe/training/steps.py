"""Trains the steps in turn: on all images and, for out-of-fold detections, without each fold.

A detector's scores on its own training images are optimistic. So beside the cascade grows one for
each fold of the images, which has not learned from that fold and detects in it.
"""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import TrainedStep
from mkframe.pipeline.contracts.steps import Step
from mkframe.pipeline.contracts.training import Training
from mkframe.runtime.accounting import Account, attributed_to, current_account, new_account
from mkframe.runtime.cache import Entry, key_of
from mkframe.training.batch import boxes_key, steps_key
from mkframe.training.images import TrainingImage, balanced_subsets, labelled_key
from mkframe.training.runner import Fold, Runner, held_out_detections
from mkframe.training.training_set import CachedTrainingSet


@dataclass(frozen=True)
class Trained:
    """A cascade and its folds' cascades, as far as they are trained."""

    runner: Runner
    images: Sequence[TrainingImage]
    folds: Sequence[Fold]
    options: Training
    data_key: str
    effort: float = 1.0
    """See `TrainingSet.effort`."""
    stands_for: int | None = None
    """`TrainingSet.all_images`, if these images are only a sample."""
    fitted_folds: int | None = None
    """How many of the first folds are cross-fitted, if not all."""

    @classmethod
    def start(
        cls,
        runner: Runner,
        images: Sequence[TrainingImage],
        options: Training,
        parts: Sequence[Sequence[TrainingImage]] = (),
    ) -> Trained:
        """Before the first step. `parts` are the folds' images, by default balanced subsets."""
        parts = parts or balanced_subsets(images, options.folds)
        groups = [[image.key for image in part] for part in parts]
        given = boxes_key(list(runner.given.values()))
        key = key_of(labelled_key(images), groups, runner.cascade.classes, options.flip, *given)
        return cls(runner, images, [Fold(runner, part) for part in parts], options, key)

    def with_fewest_folds(self) -> Trained:
        """Cross-fit only as many folds as hold `training.held_out_images`."""
        wanted = self.options.held_out_images or math.inf
        totals = itertools.accumulate(len(fold.held_out) for fold in self.folds[:-1])
        enough = next((count for count, total in enumerate(totals, 1) if total >= wanted), None)
        return dataclasses.replace(self, fitted_folds=enough)

    def out_of_fold(self, most_in_a_fold: int | None = None) -> dict[TrainingImage, Detections]:
        folds = self.folds[: self.fitted_folds]
        return held_out_detections([Fold(x, images[:most_in_a_fold]) for x, images in folds])

    def states(self, number: int) -> list[Entry]:
        """Those of one step: in the whole cascade, and then in each fold's."""
        runners = self.runner, *(fold.runner for fold in self.folds)
        return [runner.cascade.steps[number].state for runner in runners]

    def with_step(self, step: Step, previous: Sequence[Entry], *, cross_fit: bool) -> Trained:
        """Train one more step, unless the cache holds its state. It may start from `previous`."""
        cache = self.runner.cache
        key = key_of(self._key(step), [entry.path.stem for entry in previous])
        state = cache.entry(key)
        again = cross_fit and step.memorises and len(self.folds) > 1
        fold_states = [
            cache.entry(key, len(self.folds), number, steps_key(fold.runner.cascade.steps))
            for number, fold in enumerate(self.folds[: self.fitted_folds] if again else ())
        ]
        with cache.scratch(key) as scratch:
            training = CachedTrainingSet(
                step.name,
                self.runner,
                self.images,
                self.folds,
                self.stands_for or len(self.images),
                self.options,
                scratch,
                previous,
                self.effort,
                self.fitted_folds,
            )
            if again and step.trains_folds_at_once and self.runner.workers.count > 1:
                others = map(_without_progress, training.without_each_fold())
                fits = dict(zip([state, *fold_states], [training, *others], strict=True))
                _train_at_once(step, fits)
            _train(step, state, training)
            if not all(entry.is_whole() for entry in fold_states):
                with attributed_to(step.title, "the training images"):
                    learned = step.cross_fit(training, state.shared)
                    for entry, own in zip(fold_states, learned, strict=True):
                        entry.write(own)
        fold_states += [state] * (len(self.folds) - len(fold_states))
        folds = [
            Fold(fold.runner.with_step(TrainedStep(step, own)), fold.held_out)
            for fold, own in zip(self.folds, fold_states, strict=True)
        ]
        runner = self.runner.with_step(TrainedStep(step, state))
        return dataclasses.replace(self, runner=runner, folds=folds)

    def _key(self, step: Step) -> str:
        cascade = self.runner.cascade
        return key_of(
            self.runner.base_key,
            self.data_key,
            self.effort,
            self.stands_for,
            step.learns_from_detections and self.fitted_folds,
            step.identity(),
            step.training_inputs(self.options),
            [cascade.channels[name].state.path.stem for name in step.channels or ()],
            steps_key(cascade.steps),
        )


def _train(step: Step, state: Entry, training: CachedTrainingSet) -> None:
    if not state.is_whole():
        with attributed_to(step.title, "the training images"):
            state.write(step.train(training))


def _train_at_once(step: Step, fits: Mapping[Entry, CachedTrainingSet]) -> None:
    """The threads mostly wait for their tasks, so that the workers get those of all the fits."""

    def train(state: Entry) -> Account:
        with new_account() as account:
            _train(step, state, fits[state])
        return account

    threads = ThreadPoolExecutor(len(fits))
    try:
        for account in threads.map(train, fits):
            current_account().add(account.seconds)
            current_account().phases.extend(account.phases)
    finally:
        threads.shutdown(wait=False)  # after Ctrl-C, they end when the workers are stopped


def _without_progress(training: CachedTrainingSet) -> CachedTrainingSet:
    """A terminal shows one progress bar at a time."""
    workers = dataclasses.replace(training.runner.workers, advance=lambda: None)
    runner = dataclasses.replace(training.runner, workers=workers)
    return dataclasses.replace(training, runner=runner)
