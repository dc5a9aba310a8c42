"""What `mkframe label` does: a folder is labelled, and a model learns from it in the background."""

import functools
import importlib
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import loky
import numpy as np

from mkframe.data.annotations import Object, Record
from mkframe.data.results.csv_files import UTF8_MARK, csv_line
from mkframe.errors import ImageError, MkframeError
from mkframe.labelling.folder import LabelledFolder, state_of
from mkframe.labelling.learner import Learned, Learner
from mkframe.labelling.queue import Queue
from mkframe.labelling.suggestions import as_object, new_among, with_confidence
from mkframe.pipeline.contracts.registry import PluginFiles, Registry
from mkframe.pipeline.model import Detection, Model
from mkframe.recipe.files import preferred_recipe
from mkframe.recipe.schema import RecipeLike, load_recipe
from mkframe.runtime.cache import Cache
from mkframe.runtime.pools import LocalPool
from mkframe.runtime.pruning import in_use
from mkframe.runtime.threads import one_thread
from mkframe.runtime.workers import Workers
from mkframe.training.memory import most_workers
from mkframe.training.train import FEWEST_EXAMPLES
from mkframe.workflows.run import default_folder, output_folder

log = logging.getLogger(__name__)

PAUSES = {"complete": 0.3, "partial": 3.0, "new": 3.0}
"""By an image's state, the seconds without a further edit after which it is learned from."""


class Point(NamedTuple):
    """Of the learning curve."""

    images: int
    ap: float


class Session:
    """Any thread may call it. `learn` runs in one of its own."""

    def __init__(self, folder: LabelledFolder, learner: Learner, out: Path) -> None:
        self.folder, self.out, self._learner = folder, out, learner
        self.learned: Learned | None = None
        self.models = 0
        """How many have been trained."""
        self.curve: list[Point] = []
        self.is_learning = False
        self.problem = ""
        self.counted: float | None = None
        """While the folder is being counted, the share that is done."""
        self._queue = Queue({name: x.path for name, x in folder.records.items() if x.path})
        self._upcoming: list[str] = []
        self._workers = learner.workers.executor or 1
        self._detections = functools.lru_cache(64)(self._detect)
        self._ended = threading.Event()

    def suggestions(self, name: str) -> list[Detection]:
        """The model's detections of objects that have no box yet, with their confidences."""
        path = self.folder.path(name)
        found = self._detections(path, self.models) if self.learned else []
        return new_among(found, self.folder.records[name].objects or ())

    def upcoming(self, count: int) -> list[str]:
        """The images to label next: the most useful ones, other new ones, then partial ones."""
        records = self.folder.records
        found: dict[str, None] = {}
        for names, state in ((self._upcoming, "new"), (records, "new"), (records, "partial")):
            for name in names:
                if len(found) < count and state_of(records[name]) == state:
                    found[name] = None
        return list(found)

    def learn(self) -> None:
        """Retrain on the labels as they are now, and choose the next images."""
        if max(self.folder.counts.values(), default=0) >= FEWEST_EXAMPLES:
            self.is_learning = True
            try:
                self.learned = learned = self._learner.learn(self.folder.labelled())
            finally:
                self.is_learning = False
            self.models += 1
            if learned.ap:
                point = Point(learned.images, sum(learned.ap.values()) / len(learned.ap))
                self.curve = [*(x for x in self.curve if x.images < point.images), point]
        model = self.learned and self.learned.model
        self._upcoming = self._queue.ranked(dict(self.folder.records), model, self._workers)

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Meanwhile, a thread learns whenever the labels have changed."""
        threading.Thread(target=self._keep_learning, daemon=True).start()
        try:
            yield
        finally:
            self._ended.set()

    def save_model(self) -> Path:
        self._model().save(output_folder(self.out, (), "."))
        return self.out.absolute()

    def counts(self) -> str:
        """Each image's counts as CSV: of its boxes and, unless it is complete, the model's."""
        records = dict(self.folder.records)
        objects: dict[str, Iterable[Object] | None] = {x: records[x].objects for x in records}
        names = {x.path: x.id for x in records.values() if x.path and state_of(x) != "complete"}
        if names:
            model, self.counted = self._model(), 0.0
            try:
                for path, found in model.detect_found(list(names), None, self._workers):
                    self.counted += 1 / len(names)
                    objects[names[path]] = _completed(records[names[path]], found)
            finally:
                self.counted = None
        counts = {x: Counter(item.label for item in own or ()) for x, own in objects.items()}
        classes = sorted({label for own in counts.values() for label in own})
        sources = {"new": "model", "partial": "labels and model", "complete": "labels"}
        rows = [
            [name, *[""] * len(classes), "cannot be read"]
            if objects[name] is None
            else [name, *(counts[name][label] for label in classes), sources[state_of(record)]]
            for name, record in records.items()
        ]
        return UTF8_MARK + "".join(map(csv_line, [["image", *classes, "counted by"], *rows]))

    def _model(self) -> Model:
        if self.learned is None:
            raise MkframeError("There is no model yet. Draw a few boxes, and give it some seconds.")
        return self.learned.model

    def _detect(self, path: Path, _: int) -> list[Detection]:
        model = self._model()
        return with_confidence(model.detect(path, -np.inf), model.thresholds)

    def _keep_learning(self) -> None:
        done, seen, since = -1, -1, 0.0
        while not self._ended.wait(0.05):
            if (revision := self.folder.revision) != seen:
                seen, since = revision, time.monotonic()
            if revision == done:
                continue
            changed = [x for x, own in list(self.folder.changed.items()) if own > done]
            pauses = (PAUSES[state_of(self.folder.records[name])] for name in changed)
            if time.monotonic() - since < min(pauses, default=0):
                continue
            done = revision
            try:
                self.learn()
                self.problem = ""
            except Exception as error:  # labelling goes on, and the next edit brings another try
                if not self._ended.is_set():
                    self.problem = str(error)
                    log.error("%s", error, exc_info=not isinstance(error, MkframeError))


def _completed(record: Record, found: list[Detection] | ImageError) -> list[Object] | None:
    if isinstance(found, ImageError):
        return None
    own = record.objects or ()
    return [*own, *map(as_object, new_among(found, own) if own else found)]


@contextmanager
def session(
    folder: str | os.PathLike[str],
    *,
    recipe: RecipeLike | None = None,
    settings: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    data_format: str | None = None,
    workers: int | None = None,
    plugins: PluginFiles = (),
) -> Iterator[Session]:
    """The model trains in other processes, even with one worker, so that it holds up no edit."""
    registry = Registry(plugins)
    checked = load_recipe(preferred_recipe() if recipe is None else recipe, settings, registry)
    if checked.proposer is None:
        raise MkframeError("The recipe has no proposer, so it is one for `mkframe rescore fit`.")
    images = LabelledFolder(Path(folder), registry, data_format)
    count = min(workers or loky.cpu_count(), most_workers(checked.training))
    with in_use(Cache.default()) as cache, one_thread(), LocalPool(count) as pool:
        for _ in range(count):  # they start while the first boxes are drawn
            pool.submit(_load_libraries)
        learner = Learner(checked, cache, Workers(pool, count, advance=lambda: None))
        yield Session(images, learner, Path(out or default_folder(folder, "-label")))


def _load_libraries() -> None:
    importlib.import_module("mkframe.training.train")
    Registry()
