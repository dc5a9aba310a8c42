"""Trains one stage by bootstrapping (Sec. 4.2): fit, mine hard negatives, fit again.

The rounds run in step across the classes, so that an image is read once for all of them.
"""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mkframe.data.annotations import boxes_of
from mkframe.detection.cascade import TrainedClassifier
from mkframe.plugin.steps import Classifier
from mkframe.recipe.schema import Training
from mkframe.training.batch import Batch, Picture
from mkframe.training.memory import Budget
from mkframe.training.mining import Chosen, Miner, Region, positives
from mkframe.training.subsets import balanced_subsets
from mkframe.training.working_set import Fitting, pool_regions
from mkframe.training.workshop import Workshop
from mkframe.work.store import Entry, Store
from mkframe.work.workers import batches

log = logging.getLogger(__name__)

_POOLING_BATCH = 32


@dataclass(frozen=True)
class Bootstrapping:
    shop: Workshop
    classifier: Classifier
    pictures: Sequence[Picture]
    training: Training
    budget: Budget
    key: str
    name: str

    def run(self) -> TrainedClassifier:
        store, classes = self.shop.store, self.shop.cascade.classes
        final = {label: store.entry(self.key, label) for label in classes}
        with store.scratch(self.key) as scratch:
            floors = store.entry(self.key).read_or(self._floors)
            if not all(entry.is_whole() for entry in final.values()):
                self._rounds(scratch, floors, final)
        return TrainedClassifier(self.classifier, final, floors)

    @functools.cached_property
    def _subsets(self) -> list[list[Batch]]:
        subsets = balanced_subsets(self.pictures, [1] * self.training.subsets)
        return [self.shop.batches(subset) for subset in subsets if subset]

    def _floors(self) -> dict[str, float]:
        """They come from the errors alone: the earlier stage has seen these images' objects."""
        cascade, per_object = self.shop.cascade, self.classifier.errors_per_object
        if per_object is None or not isinstance(cascade.steps[-1], TrainedClassifier):
            return {}
        groups = [batch for subset in self._subsets for batch in subset]
        self.shop.detect(f"{self.name}: collecting candidates", groups)
        scores, objects = defaultdict(list), Counter[str]()
        for batch in groups:
            for picture, detections in zip(batch.pictures, batch.detections(), strict=True):
                present = picture.objects
                objects.update(item.label for item in present)
                for label, found in detections.items():
                    errors = self.training.negatives.errors(found, boxes_of(present, label))
                    scores[label].append(errors.scores)
        ranked = {label: -np.sort(-np.concatenate(parts)) for label, parts in scores.items()}
        return {
            label: float(ranked[label][per_object * objects[label]])
            for label in cascade.classes
            if per_object * objects[label] < len(ranked[label])
        }

    def _rounds(self, scratch: Store, floors: dict[str, float], final: dict[str, Entry]) -> None:
        last = len(self._subsets) * self.training.visits
        folders = [scratch.part(f"round-{number}") for number in range(last + 1)]
        states = [{x: folder.entry("state", x) for x in final} for folder in folders[:-1]] + [final]
        kept = [{x: folder.entry("kept", x) for x in final} for folder in folders]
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
            fittings = {
                states[number][label]: Fitting(
                    self.classifier,
                    stage.title,
                    label,
                    [kept[number - 1][label], *parts[label]] if number else parts[label],
                    stage.states.get(label),
                    self.budget.working_set - self.budget.room,
                    kept[number][label],
                )
                for label in self._largest_first
            }
            for entry, fitting in fittings.items():
                if number < last and not fitting.kept.is_whole():
                    entry.path.unlink(missing_ok=True)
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

    def _choose(self, stage: TrainedClassifier, number: int, folder: Store, title: str) -> Chosen:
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

    def _pool(self, chosen: Chosen, folder: Store, title: str) -> dict[str, list[Entry]]:
        by_picture: dict[Picture, dict[str, list[Region]]] = defaultdict(lambda: defaultdict(list))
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
