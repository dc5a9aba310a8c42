"""The order in which the page offers a folder's images. It detects in only a few."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mkframe.data.annotations import Record
from mkframe.data.images import image_info
from mkframe.errors import ImageError
from mkframe.labelling.selection import doubt, look, most_useful, picture_groups
from mkframe.labelling.suggestions import SURE, as_object, with_confidence
from mkframe.ops.arrays import Floats
from mkframe.pipeline.model import Model
from mkframe.runtime.cache import key_of
from mkframe.runtime.pools import WorkersLike

NEW_LOOKS = 128
"""The images that each ranking adds to those that it knows."""
SHORTLIST = 12
"""The most varied images, in which the model detects."""
LENGTH = 48


class Queue:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        # In a random order, so that the first looks are a fair sample of the folder.
        self._paths = dict(sorted(paths.items(), key=lambda item: key_of(item[0])))
        self._looks: dict[str, Floats] = {}

    def ranked(
        self, records: Mapping[str, Record], model: Model | None, workers: WorkersLike
    ) -> list[str]:
        """The images without labels that are most worth labelling, the best first."""
        labelled = {name for name, record in records.items() if record.objects is not None}
        self._look_further(labelled)
        names = sorted(self._looks, key=lambda name: name not in labelled)
        known = len(labelled & {*names})
        looks = np.array([self._looks[name] for name in names])
        order = [x for x in most_useful(looks, LENGTH, known) if looks[x].any()]
        if model is None or not order:
            return [names[place] for place in order]

        # A near-duplicate among the labelled images is one of those that look most alike.
        distances = np.square(looks[order[:SHORTLIST], None] - looks[:known]).sum(axis=2)
        alike = sorted({*distances.argsort(axis=1)[:, :1].ravel().tolist()})
        places, compared = list(alike), [records[names[place]] for place in alike]
        doubts = [0.0] * len(alike)
        paths = {self._paths[names[place]]: place for place in order[:SHORTLIST]}
        for path, found in model.detect_found(list(paths), -np.inf, workers):
            if not isinstance(found, ImageError):
                found = with_confidence(found, model.thresholds)
                objects = tuple(as_object(x) for x in found if x.score >= SURE)
                compared.append(Record(path.name, path, objects, image_info(path).size))
                places.append(paths[path])
                doubts.append(doubt(found))
        if len(places) == len(alike):
            return [names[place] for place in order[SHORTLIST:]]
        groups = picture_groups(compared)
        best = most_useful(looks[places], SHORTLIST, len(alike), np.array(doubts), groups)
        fresh = len({*groups[len(alike) :]} - {*groups[: len(alike)]})
        ranked = [places[x] for x in best]
        ranked[fresh:fresh] = order[SHORTLIST:]  # before the near-duplicates
        return [names[place] for place in ranked]

    def _look_further(self, labelled: Collection[str]) -> None:
        unseen = [name for name in self._paths if name not in self._looks]
        names = [x for x in unseen if x in labelled][:NEW_LOOKS]
        names += [x for x in unseen if x not in labelled][:NEW_LOOKS]
        with ThreadPoolExecutor(2) as pool:
            self._looks |= zip(
                names, pool.map(look, map(self._paths.__getitem__, names)), strict=True
            )
