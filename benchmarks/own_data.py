"""`mkframe train` without options on four public sets, which must lie under MKFRAME_DATA."""

import functools
import json
import re
import resource
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import mkframe
from benchmarks.bench import MKFRAME, Result, at_most, megabytes, usage, versus, with_cache
from benchmarks.peers import run_peer
from mkframe.data.results.found import Found
from mkframe.evaluation.precision_recall import score
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split
from mkframe_builtins.datasets.voc_download import data_folder

LEAST_AP = {"raccoon": 0.72, "bccd": 0.75, "chess": 0.75, "aquarium": 0.25}


def trained(bench, data, name, recipe="default"):
    """From an empty cache. The model stays beside the benchmarks' run."""
    out = bench.run.with_name(name)
    with tempfile.TemporaryDirectory() as cache:
        line = [*MKFRAME, "train", data, "--recipe", recipe, "--out", out]
        spent = usage(line, with_cache(cache), True)
    return out, json.loads((out / "metrics.json").read_text()), spent


def splits_of(name):
    """The records that `train` learns from, and those that it is scored on."""
    data = recognise(data_folder() / name, Registry()).for_training()
    return [read_split(part, need_images=True).records for part in (data.train, data.test)]


def _at_least(work, ap, least):
    return Result(work, f"{ap:.3f}", target=f"{least:.3f}", met=bool(ap >= least))


def _one_set(name, bench):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    model, metrics, spent = trained(bench, data_folder() / name, name)
    core_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    yield _at_least(f"{name}: area AP", metrics["map"], LEAST_AP[name])
    yield at_most(f"{name}: training", spent.wall, 120 if name == "raccoon" else 1200)
    yield at_most(f"{name}: memory", spent.memory, 6e9, megabytes)
    if name == "raccoon":
        yield from _dlib(core_seconds)
    elif name == "chess":
        yield from _moved_copies(model, metrics["map"] - 0.1)
    elif name == "bccd":
        yield _at_least(
            "bccd without a fifth of its boxes", _fewer_boxes(bench), metrics["map"] - 0.1
        )


ROWS = {name: functools.partial(_one_set, name) for name in LEAST_AP}


def _dlib(ours):
    """It refuses boxes of other shapes than its window's, so each takes the median shape."""
    train, test = splits_of("raccoon")
    boxes = [np.array([item.box for item in record.objects]) for record in train]
    sizes = np.concatenate(boxes)[:, 2:] - np.concatenate(boxes)[:, :2]
    stretch = np.median(sizes[:, 0] / sizes[:, 1]) ** (np.array([1, -1]) / 2)
    listed = []
    for record, own in zip(train, boxes, strict=True):
        centres, sides = (own[:, :2] + own[:, 2:]) / 2, np.sqrt((own[:, 2:] - own[:, :2]).prod(1))
        reach = sides[:, None] * stretch / 2
        if sides.min() >= 80:  # its window's size
            listed.append(
                (str(record.path), np.hstack([centres - reach, centres + reach]).tolist())
            )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "data.json")
        file.write_text(json.dumps({"train": listed, "test": [str(x.path) for x in test]}))
        theirs = run_peer("dlib_trainer", file)
    ap = score({"raccoon": Found.from_rows(theirs["found"])}, test, "area").map
    yield versus("raccoon: core time", ours, f"dlib, AP {ap:.2f}", theirs["seconds"], 1)


def _moved_copies(model, least):
    """The scene is scaled and shifted in a frame of the same size, and then the frame is scaled."""
    source = data_folder() / "chess/test"
    for zoom, shift, frame in ((1, 0.04, 1), (0.8, 0.15, 1), (1.15, -0.07, 1), (1, 0, 0.4)):
        content = json.loads((source / "_annotations.coco.json").read_text())
        with tempfile.TemporaryDirectory() as folder:
            for entry in content["images"]:
                image = Image.open(source / entry["file_name"])
                corner = np.rint(np.multiply(image.size, shift * frame)).astype(int)
                canvas = Image.new("RGB", tuple(round(x * frame) for x in image.size), "grey")
                canvas.paste(
                    image.resize([round(x * zoom * frame) for x in image.size]), tuple(corner)
                )
                canvas.save(Path(folder, entry["file_name"]), quality=92)
                for item in (x for x in content["annotations"] if x["image_id"] == entry["id"]):
                    item["bbox"] = (
                        np.multiply(item["bbox"], zoom * frame) + np.append(corner, (0, 0))
                    ).tolist()
            Path(folder, "test.json").write_text(json.dumps(content))
            ap = mkframe.evaluate(folder, model).map
        yield _at_least(f"chess: zoom {zoom}, shift {shift:.0%}, image × {frame}", ap, least)


def _fewer_boxes(bench):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        data = shutil.copytree(data_folder() / "bccd", Path(folder, "bccd"))
        for name in (data / "ImageSets/Main/trainval.txt").read_text().split():
            path = data / f"Annotations/{name}.xml"
            pattern = re.compile(r"<object>.*?</object>", re.DOTALL)
            path.write_text(pattern.sub(lambda x: x[0] * (rng.random() >= 0.2), path.read_text()))
        return trained(bench, data, "bccd-fewer")[1]["map"]
