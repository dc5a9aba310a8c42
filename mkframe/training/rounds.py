"""The fits of bootstrapping, as cached tasks within the memory budget, so that a run can resume."""

import functools
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mkframe.runtime.cache import Cache, Entry
from mkframe.runtime.pruning import GB
from mkframe.runtime.workers import batches
from mkframe.training.batch import Batch
from mkframe.training.images import TrainingImage
from mkframe.training.memory import Budget, plan
from mkframe.training.training_set import CachedTrainingSet
from mkframe.training.working_set import Chosen, Fitting, pool_regions

if TYPE_CHECKING:
    from mkframe.training.classifier import PerClassClassifier

log = logging.getLogger(__name__)

_POOLING_BATCH = 32


@dataclass(frozen=True)
class Round:
    """Where one round's results are cached, by class."""

    number: int
    title: str
    folder: Cache
    classes: Sequence[str]

    @functools.cached_property
    def states(self) -> dict[str, Entry]:
        return {label: self.folder.entry("state", label) for label in self.classes}

    @functools.cached_property
    def kept(self) -> dict[str, Entry]:
        """The regions that stay in the working set. After the last round none does."""
        return {label: self.folder.entry("kept", label) for label in self.classes}

    def is_done(self) -> bool:
        return all(entry.is_whole() for entry in (*self.states.values(), *self.kept.values()))


@dataclass(frozen=True)
class Rounds:
    classifier: PerClassClassifier
    training: CachedTrainingSet
    last: int
    """The number of the last round. Round 0 is the fit before any mining."""

    @functools.cached_property
    def budget(self) -> Budget:
        options, workers = self.training.options, self.training.runner.workers
        return plan(options, len(self.classifier.blocks), workers.count)

    def remaining(self) -> tuple[range, Round | None]:
        """The numbers of the rounds that are still to do, and the round before them."""
        log.info(
            "Expecting to need up to %.1f of %g GB (training.memory): %d regions a fit, %d at once",
            self.budget.expected_bytes / GB, self.training.options.memory,
            self.budget.working_set, self.budget.fits_at_once,
        )  # fmt: skip
        done = next(filter(Round.is_done, map(self._round, range(self.last, -1, -1))), None)
        return range(done.number + 1 if done else 0, self.last + 1), done

    def begin(self, number: int) -> Round:
        this = self._round(number)
        log.info(this.title)
        return this

    def fit(self, chosen: Chosen, previous: Round | None) -> Round:
        """Add the chosen regions to each class's working set, and fit the class."""
        this = self._round(previous.number + 1 if previous else 0)
        pooled = self._pool(chosen, this.folder, this.title)
        keep = self.budget.carried_over if this.number < self.last else 0
        fits, starts = [], previous.states if previous else {}
        for label in self.training.classes:
            parts = [previous.kept[label], *pooled[label]] if previous else pooled[label]
            fits.append(Fitting(self.classifier, label, parts, self.training.seed))
            if not this.kept[label].is_whole():  # the fit must run again, to write it
                this.states[label].path.unlink(missing_ok=True)
        # The largest go first, so that no worker is left alone with a long fit at the end.
        tasks = {
            this.states[x.label]: functools.partial(
                x.round, starts.get(x.label), keep, this.kept[x.label]
            )
            for x in sorted(fits, key=lambda x: -x.size)
        }
        sizes = {this.states[x.label]: x.size for x in fits}
        workers = self.training.runner.workers
        workers.fill(f"{this.title}: fitting", tasks, self.budget.fits_at_once, sizes)
        if previous:
            previous.folder.clear()
        return this

    @property
    def _stage(self) -> str:
        names = dict.fromkeys([self.classifier.name, self.classifier.stage_title])
        stage = f"Stage {len(self.training.runner.cascade.steps)} ({', '.join(names)})"
        return f"{stage} without a fold" if self.training.folds_left_out else stage

    def _round(self, number: int) -> Round:
        title = f"{self._stage}, round {number + 1} of {self.last + 1}"
        folder = self.training.scratch.part(f"round-{number}")
        return Round(number, title, folder, self.training.classes)

    def _pool(self, chosen: Chosen, folder: Cache, title: str) -> dict[str, list[Entry]]:
        """Cache the regions' histograms, in several parts for each class."""
        runner = self.training.runner
        by_image: dict[TrainingImage, Chosen] = defaultdict(lambda: defaultdict(list))
        for label, regions in chosen.items():
            for region in regions:
                by_image[region.image][label].append(region)
        parts: dict[str, list[Entry]] = defaultdict(list)
        tasks = []
        for number, group in enumerate(batches(list(by_image), _POOLING_BATCH)):
            wanted = [dict(by_image[image]) for image in group]
            into = {x: folder.entry("pooled", number, x) for by_class in wanted for x in by_class}
            for label, entry in into.items():
                parts[label].append(entry)
            if not all(entry.is_whole() for entry in into.values()):
                batch = Batch(group, runner.cascade, runner.cache)
                tasks.append(functools.partial(pool_regions, batch, self.classifier, wanted, into))
        runner.workers.run(f"{title}: pooling", tasks)
        return parts
