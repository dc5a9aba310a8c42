"""Six public data sets, which must lie under MKFRAME_DATA, and `mkframe train` on them."""

import csv
import functools
import json
import resource
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import MKFRAME, usage, with_cache
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split
from mkframe_builtins.datasets.voc_download import data_folder

SETS = ("raccoon", "cards", "bccd", "chess", "neu", "aquarium")


class Trained(NamedTuple):
    model: Path
    metrics: dict
    core_seconds: float
    """Of the whole command, scoring and the report too."""
    memory: float


@functools.cache
def splits_of(name):
    """The records to learn from and to score on. Aquarium's published figures are on `valid`."""
    source = recognise(data_folder() / name, Registry())
    data = source.for_training(quiet=True)
    parts = (
        (source.at("train"), source.at("val")) if name == "aquarium" else (data.train, data.test)
    )
    return [read_split(part, need_images=True).records for part in parts]


@contextmanager
def data_set(name, train=None):
    """The set's folder; or a new one with other training records."""
    if train is None and name != "aquarium":
        yield data_folder() / name
        return
    usual, test = splits_of(name)
    with tempfile.TemporaryDirectory() as folder:
        _write_table(Path(folder, "train"), train or usual)
        _write_table(Path(folder, "test"), test)
        yield folder


def _write_table(folder, records):
    folder.mkdir()
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["filename", "class", "xmin", "ymin", "xmax", "ymax"])
        for record in records:
            (folder / record.path.name).symlink_to(record.path)
            rows = [(x, x1 + 1, y1 + 1, x2, y2) for x, (x1, y1, x2, y2), *_ in record.objects]
            table.writerows((record.path.name, *row) for row in rows or [[""] * 5])


def trained(bench, title, *words):
    """A command from an empty cache. Its model stays beside the benchmarks' run, for other rows."""
    out = bench.run.with_name(title)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as cache:
        spent = usage([*MKFRAME, *words, "--out", out], with_cache(cache), True)
    core_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Trained(out, json.loads((out / "metrics.json").read_text()), core_seconds, spent.memory)


def full_metrics(bench, name, recipe):
    """Those that the set's own row has left, or else new ones."""
    file = bench.run.with_name(f"{name}-{recipe}") / "metrics.json"
    if not file.exists():
        with data_set(name) as data:
            trained(bench, f"{name}-{recipe}", "train", data, "--recipe", recipe)
    return json.loads(file.read_text())
