"""What the benchmarks share: real inputs, clocks, and the form of a result."""

import functools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import mkframe
from mkframe.api import View, boxes_of
from mkframe.data.images import Scaling, read_image
from mkframe.pipeline.cascade import NOTHING, word_groups_of
from mkframe.runtime.cache import Cache
from mkframe_builtins.datasets import Voc

MKFRAME = [sys.executable, "-m", "mkframe"]


class Result(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    ratio: float | None = None
    limit_share: float | None = None
    target: str = ""
    met: bool | None = None

    def cells(self) -> list[str]:
        ratio = "" if self.ratio is None else f"{self.ratio:,.{2 if self.ratio < 10 else 0}f}×"
        share = "" if self.limit_share is None else f"{self.limit_share:.0%}"
        met = {None: "", True: "yes", False: "NO"}[self.met]
        return [self.work, self.ours, self.peer, ratio, share, self.target, met]


def versus(work, ours, peer_name, peer, least_ratio, limit_share=None) -> Result:
    ratio = peer / ours
    peer_text = f"{peer_name}: {seconds(peer)}"
    return Result(
        work, seconds(ours), peer_text, ratio, limit_share, f"{least_ratio}×", ratio >= least_ratio
    )


def at_most(work, value, most, unit=None) -> Result:
    unit = unit or seconds
    return Result(work, unit(value), target=unit(most), met=bool(value <= most))


def seconds(value: float) -> str:
    return f"{1000 * value:.3g} ms" if value < 0.9995 else f"{value:.{3 if value < 999 else 4}g} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:,.0f} MB"


def core_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of some repeats."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


class Usage(NamedTuple):
    wall: float
    memory: float
    """The peak over the process and its workers, with shared pages counted once."""
    output: str


def usage(line, env=None, watch_memory=False) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak, ended = time.perf_counter(), [0], threading.Event()
        process = psutil.Popen(list(map(str, line)), stdout=output, stderr=errors, env=env)

        def watch():
            while not ended.wait(min(0.05 + (time.perf_counter() - start) / 50, 1)):
                try:
                    family = [process, *process.children(recursive=True)]
                    peak.append(sum(member.memory_full_info().pss for member in family))
                except psutil.Error:
                    continue  # one of them has just ended

        if watch_memory:
            threading.Thread(target=watch).start()
        status, wall = process.wait(), time.perf_counter() - start
        ended.set()
        output.seek(0)
        errors.seek(0)
        if status:
            raise subprocess.SubprocessError(f"{line} failed:\n{errors.read()}")
        return Usage(wall, max(peak), output.read())


def least_wall(line, repeats=5) -> float:
    return min(usage(line).wall for _ in range(repeats))


def with_cache(folder):
    return os.environ | {"MKFRAME_CACHE": str(folder)}


@dataclass
class Bench:
    run: Path

    @property
    def own_cache(self):
        return self.run.resolve().with_name(f"{self.run.name}-cache")

    @property
    def cache(self):
        """The cache that the run filled: the benchmark `full`'s, or else the user's."""
        return self.own_cache if self.own_cache.is_dir() else Cache.default().folder

    @property
    def environment(self):
        return with_cache(self.cache)

    @functools.cached_property
    def model(self):
        return mkframe.load(self.run)

    @functools.cached_property
    def records(self):
        """Images that neither the model nor any tuning has seen."""
        return Voc(year=2007, split="trainval").read().records

    def images(self, count):
        return [read_image(record.path, Scaling(500))[0] for record in self.records[:count]]

    def view(self, image, cascade=None):
        channels = (cascade or self.model.cascade).channels
        maps = {name: channel.extract(image, "") for name, channel in channels.items()}
        return View("", image.shape[1::-1], maps.__getitem__, word_groups=word_groups_of(channels))

    @functools.cached_property
    def regions(self):
        """The 18 blocks of 5,000 regions, and which of them are a person."""
        stages, parts, labels = self.model.cascade.steps, [], []
        for record in (r for r in self.records if len(boxes_of(r.objects, "person"))):
            view, people = (
                self.view(read_image(record.path, Scaling(500))[0]),
                boxes_of(record.objects, "person"),
            )
            found = stages[0].apply(view, {"person": NOTHING})["person"]
            rule = mkframe.api.NegativeRule(per_image=12)
            allowed = rule.allowed(
                found, [mkframe.api.Object("person", x) for x in people], "person"
            )
            boxes = np.concatenate([people, rule.hardest(allowed).boxes])
            parts.append(view.for_class("person").pool(boxes, stages[1].component.blocks))
            labels += [number < len(people) for number in range(len(boxes))]
            if len(labels) >= 5000:
                break
        return [np.concatenate(rows)[:5000] for rows in zip(*parts, strict=True)], np.array(
            labels[:5000]
        )

    @functools.cached_property
    def operations_per_second(self):
        """The machine's limit: vector operations on floats, as a large matrix product reaches it.

        A fused multiply-add counts as two.
        """
        matrix = np.ones((2000, 2000), np.float32)
        return 2 * 2000**3 / core_seconds(lambda: matrix @ matrix)

    @functools.cached_property
    def bytes_per_second(self):
        """The machine's other limit: copying between arrays that outgrow the inner caches."""
        source, target = np.ones((2, 1 << 22), np.float32)
        return 2 * source.nbytes / core_seconds(lambda: np.copyto(target, source), 20)
