"""Detections in images that the cascade has not learned from: a test split's, or out of fold."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from mkframe.data.annotations import Record, Split
from mkframe.data.results.found import Found
from mkframe.data.tiles import Tile
from mkframe.errors import ImageError
from mkframe.evaluation.matching import by_class
from mkframe.ops.boxes import Detections, rescaled_detections
from mkframe.pipeline.scales import Choice, Scale, candidates, report_choices
from mkframe.pipeline.scanning import scan_files, scan_tiles
from mkframe.pipeline.tiled import claimed
from mkframe.runtime.workers import batches
from mkframe.training.images import TrainingImage
from mkframe.training.runner import Fold, Runner, held_out_detections
from mkframe.training.tiles import TiledSplit

_TILES_AT_ONCE = 16


@dataclass
class HeldOut:
    runner: Runner
    """It has learned from all the training images."""
    split: Split
    folds: Sequence[Fold]
    """They hold the images that are seen whole, or the tiles of the training images."""
    tiled: TiledSplit | None = None
    _choices: dict[Path, Choice] = field(default_factory=dict)

    @classmethod
    def of_test(cls, runner: Runner, split: Split) -> HeldOut:
        """Images like those of training go through the cache, and others as in `detect`."""
        images = [TrainingImage(record, runner.cascade.scaling) for record in split.records]
        ordinary = [x for x in images if candidates(runner.cascade, x.original_size) == ["fit"]]
        return cls(runner, split, [Fold(runner, ordinary)])

    def found(self, steps: Sequence[int]) -> dict[str, Found]:
        """By these of the steps. The first call, which chooses the scales, must have them all."""
        runner = self.runner.with_only(steps)
        seen = held_out_detections([Fold(x.with_only(steps), own) for x, own in self.folds])
        if self.tiled:
            return by_class(self._joined(runner, self.tiled, seen), runner.cascade.classes)
        found = {x.record: rescaled_detections(seen[x], x.size, x.original_size) for x in seen}
        found |= self._scanned(runner, [x for x in self.split.records if x not in found])
        return by_class([found[record] for record in self.split.records], runner.cascade.classes)

    def _scanned(self, runner: Runner, records: Sequence[Record]) -> dict[Record, Detections]:
        by_scale: dict[Scale, list[Record]] = defaultdict(list)
        for record in records:
            choice = self._choices.get(cast(Path, record.path))
            by_scale[choice.scale if choice else "auto"].append(record)
        found = {}
        for scale, own in by_scale.items():
            paths = [cast(Path, record.path) for record in own]
            results = scan_files(runner.cascade, paths, scale, runner.workers, whole=False)
            for record, (path, result) in zip(own, results, strict=True):
                if result.found is None:
                    raise cast(ImageError, result.error)
                found[record] = result.found
                self._choices.setdefault(path, result.choice)
        if "auto" in by_scale:
            report_choices({str(path): choice for path, choice in self._choices.items()})
        return found

    def _joined(
        self, runner: Runner, tiled: TiledSplit, seen: dict[TrainingImage, Detections]
    ) -> list[Detections]:
        """Empty tiles that training had no use for are in no fold, but count too."""
        found: list[dict[Tile, Detections | None]] = [{} for _ in tiled.plans]
        for image, detections in seen.items():
            number, tile = tiled.places[image.record.id]
            found[number][tile] = claimed(detections, tile)
        images = list(zip(self.split.records, tiled.plans, found, strict=True))
        runs = [
            (own, run, functools.partial(scan_tiles, runner.cascade, cast(Path, x.path), plan.size))
            for x, plan, own in images
            for run in batches([y for y in plan.tiles(x.id) if y not in own], _TILES_AT_ONCE)
        ]
        tasks = [functools.partial(scan, run) for _, run, scan in runs]
        for (own, run, _), part in zip(
            runs, runner.workers.stream("Detecting", tasks), strict=True
        ):
            own.update(zip(run, part.found, strict=True))
        return [plan.joined(runner.cascade, own, x.size or plan.size) for x, plan, own in images]
