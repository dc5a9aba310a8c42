"""Trains one step: on all images and, if a later step learns from detections, without each fold.

A detector's scores on its own training images are too good. So beside the cascade grow its fold
cascades, each of which has not learned from one fold of the images, and detects in that fold.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from mkframe.pipeline.cascade import TrainedProposer, TrainedRescorer, TrainedStep
from mkframe.pipeline.contracts.steps import Classifier, Proposer, Rescorer, Step
from mkframe.recipe.schema import Training
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import key_of
from mkframe.training.batch import TrainingImage, steps_key
from mkframe.training.bootstrapping import Bootstrapping
from mkframe.training.memory import plan
from mkframe.training.subsets import balanced_subsets
from mkframe.training.training_set import Fold, Results, StoredTrainingSet
from mkframe.training.workshop import Workshop


@dataclass(frozen=True)
class StepTrainer:
    training: Training
    pictures: Sequence[TrainingImage]
    data_key: str

    def train_all(self, shop: Workshop, steps: Sequence[Step]) -> Workshop:
        learners = [i for i, x in enumerate(steps) if getattr(x, "learns_from_detections", False)]
        folds = [Fold(shop, part) for part in balanced_subsets(self.pictures, self.training.folds)]
        for index, step in enumerate(steps):
            again = index < max(learners, default=0) and step.memorises and len(folds) > 1
            whole, *refitted = self._train(shop, step, folds, again)
            shop = shop.with_step(whole)
            folds = [
                fold._replace(shop=fold.shop.with_step(own))
                for fold, own in zip(folds, refitted or [whole] * len(folds), strict=True)
            ]
        return shop

    def _train(
        self, shop: Workshop, step: Step, folds: Sequence[Fold], again: bool
    ) -> Sequence[TrainedStep]:
        """The step as it learns from all images and, if `again`, from all but each fold."""
        cascade = shop.cascade
        key = key_of(
            shop.base_key,
            self.data_key,
            step.identity(),
            [cascade.channels[name].state.path.stem for name in step.channels or ()],
            steps_key(cascade.steps),
        )
        if not isinstance(step, Classifier):
            assert isinstance(step, Proposer | Rescorer)
            if isinstance(step, Rescorer):
                key = key_of(key, len(folds), self.training.held_out_images)
            return self._fit(shop, step, key, folds, again)
        budget = plan(self.training, len(step.blocks), shop.workers.count)
        rules = self.training.model_dump(
            exclude={"memory", "working_set", "folds", "held_out_images"}
        )
        key = key_of(key, rules, budget.working_set)
        name = f"Stage {len(cascade.steps)} ({step.name}, {step.kernel.name})"
        rounds = Bootstrapping(shop, step, self.pictures, self.training, budget, key, name)
        stage = rounds.run()
        return [stage, *(rounds.refit(stage, [fold.held_out for fold in folds]) if again else ())]

    def _fit(
        self,
        shop: Workshop,
        step: Proposer | Rescorer,
        key: str,
        folds: Sequence[Fold],
        again: bool,
    ) -> list[TrainedStep]:
        fits = {key: (shop, folds)}
        for number, fold in enumerate(folds if again else ()):
            own_key = key_of(key, len(folds), number, steps_key(fold.shop.cascade.steps))
            fits[own_key] = fold.shop, [other for other in folds if other is not fold]
        flip, most = self.training.flip and not shop.given, self.training.held_out_images
        in_a_fold = most and -(-most // len(folds))
        with shop.store.scratch(key) as scratch:
            results = functools.partial(Results, step.name, shop.workers, known={})
            for own_key, (own_shop, used) in fits.items():
                if not shop.store.entry(own_key).is_whole():
                    wanted = {picture for fold in used for picture in fold.held_out}
                    pictures = [picture for picture in self.pictures if picture in wanted]
                    training_set = StoredTrainingSet(
                        own_shop, pictures, used, flip, in_a_fold, results(scratch.part(own_key))
                    )
                    with attributed_to(step.name, "the training images"):
                        shop.store.entry(own_key).write(step.fit(training_set))
        return [
            TrainedProposer(step, entry)
            if isinstance(step, Proposer)
            else TrainedRescorer(step, entry)
            for entry in map(shop.store.entry, fits)
        ]
