"""Trains one stage by bootstrapping (Sec. 4.2): fit, mine hard negatives, fit again.

The rounds run in step across the classes, so that an image is read once for all of them.
"""

import dataclasses
import functools
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mkframe.pipeline.cascade import TrainedClassifier
from mkframe.pipeline.contracts.steps import Classifier
from mkframe.recipe.schema import Training
from mkframe.runtime.cache import Cache, Entry, key_of
from mkframe.runtime.statefile import State
from mkframe.runtime.workers import Task, batches
from mkframe.training.batch import Batch, TrainingImage
from mkframe.training.floors import learn_floors
from mkframe.training.memory import Budget
from mkframe.training.mining import Chosen, Miner, Region, positives
from mkframe.training.subsets import balanced_subsets
from mkframe.training.working_set import Fitting, pool_regions
from mkframe.training.workshop import Workshop

log = logging.getLogger(__name__)

_POOLING_BATCH = 32


@dataclass(frozen=True)
class Bootstrapping:
    shop: Workshop
    classifier: Classifier
    pictures: Sequence[TrainingImage]
    training: Training
    budget: Budget
    key: str
    name: str

    def run(self) -> TrainedClassifier:
        store, classes = self.shop.store, self.shop.cascade.classes
        final = {label: store.entry(self.key, label) for label in classes}
        with store.scratch(self.key) as scratch:
            floors = store.entry(self.key).read_or(self._floors)
            if not all(entry.is_whole() for entry in (*final.values(), *self._used.values())):
                self._rounds(scratch, floors, final)
        return TrainedClassifier(self.classifier, final, floors)

    def refit(
        self, stage: TrainedClassifier, folds: Sequence[Sequence[TrainingImage]]
    ) -> list[TrainedClassifier]:
        """For each fold, the stage fitted again to the last round's regions in the other folds."""
        key, title = key_of(self.key, len(folds)), f"{self.name}, cross-fitting"
        states = [
            {label: self.shop.store.entry(key, number, label) for label in stage.states}
            for number in range(len(folds))
        ]
        with self.shop.store.scratch(key) as scratch:
            if not all(entry.is_whole() for fold in states for entry in fold.values()):
                log.info(title)
                parts = self._pool(self._last_regions(), scratch, title)
                fittings = {
                    own[x]: functools.partial(
                        Fitting(self.classifier, stage.title, x, parts[x], stage.states[x]).without,
                        [picture.number for picture in fold],
                    )
                    for x in self._largest_first
                    for own, fold in zip(states, folds, strict=True)
                }
                self.shop.workers.fill(title, fittings, self.budget.fits_at_once)
        return [dataclasses.replace(stage, states=own) for own in states]

    @functools.cached_property
    def _used(self) -> dict[str, Entry]:
        return {x: self.shop.store.entry(self.key, x, "regions") for x in self.shop.cascade.classes}

    def _last_regions(self) -> Chosen:
        sides = {(p.number, p.flipped): p for x in self.pictures for p in (x, x.mirror())}
        used = {label: entry.read() for label, entry in self._used.items()}
        return {
            label: [
                Region(sides[image, flipped], box, positive)
                for (image, flipped, *box), positive in zip(
                    regions.places.tolist(), regions.positive.tolist(), strict=True
                )
            ]
            for label, regions in used.items()
        }

    @functools.cached_property
    def _subsets(self) -> list[list[Batch]]:
        subsets = balanced_subsets(self.pictures, self.training.subsets)
        return [self.shop.batches(subset) for subset in subsets]

    def _floors(self) -> dict[str, float]:
        cascade, per_object = self.shop.cascade, self.classifier.errors_per_object
        if per_object is None or not isinstance(cascade.steps[-1], TrainedClassifier):
            return {}
        groups = [batch for subset in self._subsets for batch in subset]
        self.shop.detect(f"{self.name}: collecting candidates", groups)
        images = (
            (picture.objects, detections)
            for batch in groups
            for picture, detections in zip(batch.pictures, batch.detections(), strict=True)
        )
        return learn_floors(images, per_object, self.training)

    def _rounds(self, scratch: Cache, floors: dict[str, float], final: dict[str, Entry]) -> None:
        last = len(self._subsets) * self.training.visits
        folders = [scratch.part(f"round-{number}") for number in range(last + 1)]
        states = [{x: folder.entry("state", x) for x in final} for folder in folders[:-1]] + [final]
        kept = [{x: folder.entry("kept", x) for x in final} for folder in folders[:-1]]
        kept.append(self._used)
        done = [
            number
            for number in range(last)
            if all(entry.is_whole() for entry in (*states[number].values(), *kept[number].values()))
        ]
        for number in range(max(done, default=-1) + 1, last + 1):
            title = f"{self.name}, round {number + 1} of {last + 1}"
            log.info(title)
            stage = TrainedClassifier(self.classifier, states[number - 1] if number else {}, floors)
            parts = self._pool(
                self._choose(stage, number, folders[number], title), folders[number], title
            )
            fittings: dict[Entry, Task[State]] = {}
            for label in self._largest_first:
                regions = [kept[number - 1][label], *parts[label]] if number else parts[label]
                fit = Fitting(self.classifier, stage.title, label, regions, stage.states.get(label))
                state, left = states[number][label], kept[number][label]
                fittings[state] = (
                    functools.partial(fit.round, self.budget.working_set - self.budget.room, left)
                    if number < last
                    else functools.partial(fit.last_round, left)
                )
                if not left.is_whole():  # the fit must run again, to store it
                    state.path.unlink(missing_ok=True)
            self.shop.workers.fill(f"{title}: fitting", fittings, self.budget.fits_at_once)
            if number:
                folders[number - 1].clear()

    @functools.cached_property
    def _positives(self) -> Chosen:
        return positives(self.pictures, self.shop.cascade.classes, self.training, self.budget.room)

    @property
    def _largest_first(self) -> list[str]:
        """The order that leaves no worker alone with a long fit at the end."""
        return sorted(self._positives, key=lambda label: -len(self._positives[label]))

    def _choose(self, stage: TrainedClassifier, number: int, folder: Cache, title: str) -> Chosen:
        miner = Miner(stage, self.training, self.budget.room, self.shop.seed)
        if number == 0:
            groups = [batch for subset in reversed(self._subsets) for batch in subset]
            negatives = miner.negatives(self.shop, groups, folder, f"{title}: sampling")
            return {label: self._positives[label] + negatives[label] for label in self._positives}
        visit, subset = divmod(number - 1, len(self._subsets))
        groups = self._subsets[subset]
        # Mining may stop early, so each visit begins at another place.
        start = len(groups) * visit // self.training.visits
        return miner.negatives(
            self.shop, groups[start:] + groups[:start], folder, f"{title}: mining"
        )

    def _pool(self, chosen: Chosen, folder: Cache, title: str) -> dict[str, list[Entry]]:
        by_picture: dict[TrainingImage, dict[str, list[Region]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for label, regions in chosen.items():
            for region in regions:
                by_picture[region.picture][label].append(region)
        parts: dict[str, list[Entry]] = defaultdict(list)
        tasks = []
        for number, group in enumerate(batches(list(by_picture), _POOLING_BATCH)):
            wanted = [dict(by_picture[picture]) for picture in group]
            into = {x: folder.entry("pooled", number, x) for by_class in wanted for x in by_class}
            for label, entry in into.items():
                parts[label].append(entry)
            if not all(entry.is_whole() for entry in into.values()):
                batch = Batch(group, self.shop.cascade, self.shop.store)
                tasks.append(functools.partial(pool_regions, batch, self.classifier, wanted, into))
        self.shop.workers.run(f"{title}: pooling", tasks)
        return parts
