"""The rows of what goes beyond the papers: the shared proposer, DINOv2, and few images."""

import csv
import functools
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench import MKFRAME, Result, at_most, megabytes, usage, with_cache
from benchmarks.own_data import LEAST_AP, splits_of, trained
from mkframe.api import boxes_of
from mkframe.ops import box_iou
from mkframe.pipeline.cascade import NOTHING
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.schema import load_recipe
from mkframe.recipe.splits import read_split
from mkframe.runtime.accounting import new_account
from mkframe.training.images import TrainingImage
from mkframe.training.train import train_cascade
from mkframe.workflows.run import cache_and_workers
from mkframe_builtins.datasets.voc_download import data_folder


def shared_proposer(bench):
    """Over all objects of VOC2007 test, the difficult ones too, as Selective Search is scored."""
    recipe = load_recipe("shared-proposer", (), Registry())
    train, test = (read_split(x, need_images=True) for x in (recipe.data.train, recipe.data.test))
    with cache_and_workers(None, [recipe]) as (cache, workers):
        runner = train_cascade(recipe, train, cache, workers).runner
        groups = runner.batches([TrainingImage(record, recipe.scaling) for record in test.records])
        with new_account() as account:
            tasks = [functools.partial(_best_ious, batch) for batch in groups]
            best = np.concatenate(list(workers.stream("Proposing", tasks)))
    for least in (0.5, 0.7, 0.8):
        recall, target = 100 * np.mean(best >= least), 64 if least == 0.7 else None
        title = f"anchor-boxes: recall of 1000 boxes at IoU {least}"
        yield Result(
            title, f"{recall:.1f}", target=str(target or ""), met=target and recall >= target
        )
    spent = sum(account.seconds.values()) / len(test.records)
    yield Result("Its time for an image, from the JPEG", f"{1000 * spent:.0f} ms")


def _best_ious(batch):
    proposer, best = batch.cascade.steps[0], []
    for view in batch.views():
        boxes = proposer.apply(view, {"any": NOTHING})["any"].boxes
        best.append(box_iou(boxes_of(view.objects), boxes).max(axis=1))
    return np.concatenate(best)


def whole_run(recipe, least, bench):
    """From an empty cache. The run stays beside the benchmarks' own."""
    out = bench.run.with_name(recipe)
    with tempfile.TemporaryDirectory() as cache:
        spent = usage([*MKFRAME, "run", recipe, "--out", out], with_cache(cache), True)
    found = 100 * json.loads((out / "metrics.json").read_text())["map"]
    yield Result(f"{recipe}: mAP", f"{found:.1f}", target=str(least), met=found >= least)
    yield at_most("Its time", spent.wall / 60, 150, "{:.1f} min".format)
    yield at_most("Its memory", spent.memory, 8e9, megabytes)


def with_dinov2(name, bench):
    _, metrics, _ = trained(bench, data_folder() / name, f"{name}-dinov2", "dinov2")
    yield Result(f"{name} with DINOv2: area AP", f"{metrics['map']:.3f}")
    yield Result("Its core time", f"{sum(metrics['core_seconds'].values()):.0f} s")


def from_twenty(recipe, bench):
    """The 20 training images are the first in the order of their content's digest."""
    for name in LEAST_AP:
        train, test = splits_of(name)
        few = sorted((x for x in train if x.objects), key=lambda record: record.digest)[:20]
        with tempfile.TemporaryDirectory() as folder:
            _write_table(Path(folder, "train"), few)
            _write_table(Path(folder, "test"), test)
            _, metrics, _ = trained(bench, folder, f"{name}-{recipe}-20", recipe)
        # A class that the 20 images lack counts as 0.
        ap = sum(metrics["ap"].values()) / len({x.label for r in test for x in r.objects})
        yield Result(f"{name} from 20 images, recipe {recipe}: area AP", f"{ap:.3f}")


def _write_table(folder, records):
    folder.mkdir()
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["filename", "class", "xmin", "ymin", "xmax", "ymax"])
        for record in records:
            (folder / record.path.name).symlink_to(record.path)
            for label, (x1, y1, x2, y2), *_ in record.objects:
                table.writerow([record.path.name, label, x1 + 1, y1 + 1, x2, y2])


ROWS = {f"{name}-dinov2": functools.partial(with_dinov2, name) for name in LEAST_AP} | {
    "twenty": functools.partial(from_twenty, "default"),
    "twenty-dinov2": functools.partial(from_twenty, "dinov2"),
    "best": functools.partial(whole_run, "voc2007-best", 35),
    "dinov2": functools.partial(whole_run, "dinov2", 72.5),
    "shared": shared_proposer,
}
