"""Chooses the regions that join the working sets: the positives, and each round's negatives."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mkframe.data.annotations import boxes_of
from mkframe.errors import MkframeError
from mkframe.learning.hard_negatives import may_be_negative
from mkframe.learning.samples import jitter_boxes
from mkframe.ops.boxes import Detections, ScoredBoxes
from mkframe.pipeline.cascade import NOTHING
from mkframe.pipeline.contracts.negatives import NegativeRule
from mkframe.pipeline.contracts.training import Training
from mkframe.runtime.accounting import attributed_to
from mkframe.runtime.cache import Entry, seeded_rng
from mkframe.runtime.statefile import State
from mkframe.runtime.workers import batches
from mkframe.training.batch import Batch, packed, unpacked
from mkframe.training.images import TrainingImage
from mkframe.training.rejection import admitted
from mkframe.training.rounds import Round
from mkframe.training.training_set import CachedTrainingSet
from mkframe.training.working_set import Chosen, Region, is_positive

if TYPE_CHECKING:
    from mkframe.training.classifier import PerClassClassifier

MARGIN = -1.0
"""A negative that scores lower would not change the SVM."""
HARD = -0.5
"""A class stops mining once its round is full of negatives that score higher."""
FEWEST_NEGATIVES = 200
"""A first fit gets this many, if need be from boxes that are no candidates."""
KEEP_PER_NEGATIVE = 10
"""In mining, a stage keeps so many boxes for each negative that an image may give. One that narrows
its candidates is then faster, and finds 97% of the same hinge loss."""
WAVE = 64
"""About so many batches are mined between two checks of which classes are full. Fewer could not
fill a class, and would leave a cluster idle."""


def positives(
    images: Sequence[TrainingImage], classes: Sequence[str], options: Training, room: int
) -> Chosen:
    """Up to `room` for each class. The images' order is random, so the first are a fair sample.

    Mirror images come last: they teach less than new objects, and need feature maps of their own.
    """
    chosen: Chosen = {label: [] for label in classes}
    for image in [*images, *(image.mirror() for image in images if options.flip)]:
        for item in image.objects:
            if item.label in chosen and is_positive(item, options):
                chosen[item.label].append(Region(image, item.box, True))
    return {label: regions[:room] for label, regions in chosen.items()}


@dataclass(frozen=True)
class Miner:
    """Finds up to `room` negatives for each class, among the earlier steps' boxes."""

    classifier: PerClassClassifier
    training: CachedTrainingSet
    rejection_thresholds: Mapping[str, float]
    room: int

    def first_negatives(self, this: Round, subsets: Sequence[Sequence[TrainingImage]]) -> Chosen:
        """The first that come, from the subset that will be mined last."""
        groups = [x for subset in reversed(subsets) for x in self.training.runner.batches(subset)]
        chosen = self._search(this, groups, {}, -np.inf, "sampling")
        for label, regions in chosen.items():
            images = (image for batch in groups for image in batch.images)
            lacking = max(min(FEWEST_NEGATIVES, self.room) - len(regions), 0)
            regions += itertools.islice(self._made_up(images, label), lacking)
            if not regions:
                raise MkframeError(
                    f"No box is a negative for '{label}': all overlap its objects. "
                    "Add images with some background, or raise training.negatives.overlap."
                )
        return chosen

    def hard_negatives(
        self, this: Round, previous: Round, images: Sequence[TrainingImage], visit: int
    ) -> Chosen:
        """Those that the previous round's classifier scores highest."""
        groups = self.training.runner.batches(images)
        # Mining may stop early, so each visit begins at another place.
        start = len(groups) * visit // self.training.options.visits
        return self._search(this, groups[start:] + groups[:start], previous.states, HARD, "mining")

    def _search(
        self, this: Round, groups: list[Batch], states: dict[str, Entry], hard: float, doing: str
    ) -> Chosen:
        """Go through the batches until each class has `room` negatives that score over `hard`."""
        training, title = self.training, f"{this.title}: {doing}"
        rule, wanted = training.options.negatives, list(training.classes)
        keep = self.classifier.keep and min(
            self.classifier.keep, KEEP_PER_NEGATIVE * rule.per_image
        )
        classifier = self.classifier.model_copy(update={"keep": keep})
        search = _Search(classifier, states, self.rejection_thresholds, rule, training.seed)
        found: dict[str, list[tuple[float, Region]]] = {label: [] for label in wanted}
        with training.runner.workers.one_bar(title, len(groups)) as workers:
            for number, wave in enumerate(_waves(groups)):
                tasks = {
                    this.folder.entry("mined", number, place): functools.partial(search, x, wanted)
                    for place, x in enumerate(wave)
                }
                for batch, entry in zip(wave, workers.fill(title, tasks), strict=True):
                    mined = unpacked(entry.read(), wanted)
                    for image, negatives in zip(batch.images, mined, strict=True):
                        for label, own in negatives.items():
                            regions = (Region(image, box, False) for box in own.boxes.tolist())
                            found[label] += zip(own.scores.tolist(), regions, strict=True)
                wanted = [x for x in wanted if sum(s > hard for s, _ in found[x]) < self.room]
                if not wanted:
                    break
        return {
            label: [region for _, region in sorted(pairs, key=lambda pair: -pair[0])[: self.room]]
            for label, pairs in found.items()
        }

    def _made_up(self, images: Iterable[TrainingImage], label: str) -> Iterator[Region]:
        """Badly placed boxes and other classes' objects, for a class with few false positives."""
        rule = self.training.options.negatives
        for image in images:
            rng, objects = seeded_rng(self.training.seed, image.key, label), image.objects
            boxes = np.vstack([jitter_boxes(objects, 20, 1.0, image.size, rng), boxes_of(objects)])
            negatives = rule.allowed(ScoredBoxes(boxes, rng.random(len(boxes))), objects, label)
            for box in rule.hardest(negatives).boxes.tolist():
                yield Region(image, box, False)


def _waves(groups: Sequence[Batch]) -> list[Sequence[Batch]]:
    """Of equal size, so that no last one is small."""
    return batches(groups, -(-len(groups) // max(round(len(groups) / WAVE), 1)) or 1)


@dataclass(frozen=True)
class _Search:
    """A worker's task: the hardest negatives in each image of a batch."""

    classifier: PerClassClassifier
    states: Mapping[str, Entry]
    """Empty before the first fit."""
    rejection_thresholds: Mapping[str, float]
    rule: NegativeRule
    seed: int

    def __call__(self, batch: Batch, classes: Sequence[str]) -> State:
        earlier = batch.cascade.steps[-1]
        # Proposals are too many to cache, and only some classes still need them.
        cached = batch.detections() if earlier.component.takes_boxes else None
        mined: list[Detections] = []
        for index, image in enumerate(batch.images):
            view, objects = batch.view(image, labelled=False), image.objects
            found = (
                cached[index] if cached else earlier.apply(view, dict.fromkeys(classes, NOTHING))
            )
            mined.append({})
            for label in classes:
                own = self.rule.allowed(found[label], objects, label)
                if self.states:
                    own = admitted(own, self.rejection_thresholds.get(label))
                    with attributed_to(self.classifier.title, view.name):
                        own = self.classifier.rescored(view, label, own, self.states[label].shared)
                    likely = image.record.partial & (own.scores > 0)
                    own = own[
                        (own.scores > MARGIN)
                        & may_be_negative(own.boxes, objects, label, likely=likely)
                    ]
                elif not cached:  # the best proposals would all be alike
                    rng = seeded_rng(self.seed, image.key, label)
                    own = ScoredBoxes(own.boxes, rng.random(len(own)))
                mined[-1][label] = self.rule.hardest(own)
        return packed(mined)
