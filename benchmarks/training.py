"""The benchmarks that train."""

import random
import tempfile
from pathlib import Path

from benchmarks.bench import MKFRAME, at_most, megabytes, usage, versus, with_cache
from mkframe.runtime.cache import Cache


def from_empty_cache(bench):
    """It leaves its run and its cache, for the other benchmarks."""
    cache = bench.own_cache
    Cache(cache).clear()
    spent = usage([*MKFRAME, "run", "voc2008", "--out", bench.run], with_cache(cache), True)
    yield at_most("voc2008 from an empty cache", spent.wall, 3600, lambda x: f"{x / 60:.1f} min")
    yield at_most("Its memory", spent.memory, 12e9, megabytes)
    yield at_most(
        "Its cache", sum(path.stat().st_size for path in cache.rglob("*")), 5e9, megabytes
    )


def rescorer_changed(bench):
    setting = f"rescorers.0.overlap={random.uniform(0.25, 0.35)}"  # never one that is cached
    with tempfile.TemporaryDirectory() as out:
        spent = usage(
            [*MKFRAME, "run", "voc2008", "--set", setting, "--out", out], bench.environment
        )
    yield at_most("voc2008 again, with another rescorer option", spent.wall, 60)


def two_workers(bench):
    """On 320 training and 80 test images of VOC2007, for four classes."""
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), bench.records[0].path.parents[1]
        (folder / "ImageSets/Main").mkdir(parents=True)
        for part in ("Annotations", "JPEGImages"):
            (folder / part).symlink_to(source / part)
        for split, records in (("trainval", bench.records[:320]), ("test", bench.records[320:400])):
            (folder / f"ImageSets/Main/{split}.txt").write_text("\n".join(r.id for r in records))
        line = [*MKFRAME, "run", "voc2007", "--data", folder, "--out", folder / "run"]
        line += ["--set", "classes=[car, chair, dog, person]"]
        one, two = (
            usage([*line, "--workers", n], with_cache(folder / f"cache{n}")).wall for n in (1, 2)
        )
    yield versus("Two workers, training", two, "one worker", one, 1.8)
