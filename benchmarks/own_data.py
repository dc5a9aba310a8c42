"""`mkframe train` without options on the public sets, beside YOLO11n and dlib."""

import dataclasses
import functools
import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import mkframe
from benchmarks.bench import Result, at_most, core_seconds, megabytes, versus
from benchmarks.peers import run_peer
from benchmarks.public_sets import SETS, data_set, full_metrics, splits_of, trained
from mkframe.data.results.found import Found
from mkframe.evaluation.precision_recall import score
from mkframe_builtins.datasets.voc_download import data_folder

TARGETS = {
    "default": {"raccoon": (0.75, 0.32), "cards": (0.91, 0.60), "bccd": (0.89, 0.56),
                "chess": (0.98, 0.75), "neu": (0.54, 0.21), "aquarium": (0.42, 0.17)},
    "dinov2": {"raccoon": (0.89, 0.62), "cards": (0.94, 0.83), "bccd": (0.91, 0.63),
               "chess": (0.98, 0.79), "neu": (0.70, 0.36), "aquarium": (0.76, 0.45)},
}  # fmt: skip
"""AP50 and AP50-95. A set may fall `SLACK` short of them."""
SLACK = 0.03
YOLO_EPOCHS = 100


def _at_least(work, value, least):
    return Result(work, f"{value:.3f}", target=f"{least:.3f}", met=bool(value >= least))


def _one_set(name, recipe, bench):
    title = f"{name}-{recipe}"
    with data_set(name) as data:
        done = trained(bench, title, "train", data, "--recipe", recipe)
    for key, least in zip(("map", "map50_95"), TARGETS[recipe][name], strict=True):
        yield _at_least(f"{title}: {key}", done.metrics[key], least - SLACK)
    yield at_most(f"{title}: memory", done.memory, 6e9, megabytes)
    theirs = _yolo()["training"] * YOLO_EPOCHS * len(splits_of(name)[0])
    yield versus(f"{title}: training, core time", done.core_seconds, "YOLO11n", theirs, 20)


def _detection(bench):
    """From the file, on one core. YOLO11n's time leaves out decoding, scaling and NMS."""
    for name in SETS:
        full_metrics(bench, name, "default")
        model = mkframe.load(bench.run.with_name(f"{name}-default"))
        files = [record.path for record in splits_of(name)[1][:20]]
        ours = core_seconds(lambda model=model, files=files: list(map(model.detect, files)), 2)
        result = versus(f"{name}: detecting", ours / len(files), "YOLO11n", _yolo()["detection"], 2)
        yield result._replace(target="", met=None)


@functools.cache
def _yolo():
    """It scales every image to 640 pixels, so one set stands for all. This one loads fastest."""
    records = splits_of("neu")[0][::25]
    classes, labels = sorted({item.label for x in records for item in x.objects}), []
    for record in records:
        corners = np.reshape([item.box for item in record.objects], (-1, 2, 2)) / record.size
        rows = np.hstack([corners.mean(axis=1), np.diff(corners, axis=1)[:, 0]]).tolist()
        numbers = [classes.index(item.label) for item in record.objects]
        labels.append([[number, *row] for number, row in zip(numbers, rows, strict=True)])
    with tempfile.TemporaryDirectory() as folder:
        file, images = Path(folder, "data.json"), [str(x.path) for x in records]
        file.write_text(json.dumps({"images": images, "labels": labels, "classes": classes}))
        return run_peer("yolo", file, environment="yolo")


def _from_ten(recipe, bench):
    """The first ten in the order of their content's digest. A class that they lack counts as 0."""
    shares = []
    for name in SETS:
        train, test = splits_of(name)
        few = sorted((x for x in train if x.objects), key=lambda record: record.digest)[:10]
        with data_set(name, few) as data:
            done = trained(bench, f"{name}-{recipe}-10", "train", data, "--recipe", recipe)
        ap = sum(done.metrics["ap"].values()) / len({x.label for r in test for x in r.objects})
        shares.append(ap / full_metrics(bench, name, recipe)["map"])
        yield Result(f"{name}-{recipe}: AP50 from 10 images", f"{ap:.3f}")
    yield _at_least("Its mean share of the full AP50", np.mean(shares), 0.7)


def _partial(name, recipe, bench):
    rng = np.random.default_rng(0)
    thinned = [
        dataclasses.replace(x, objects=tuple(item for item in x.objects if rng.random() < 1 / 3))
        for x in splits_of(name)[0]
    ]
    with data_set(name, thinned) as data:
        words = "train", data, "--recipe", recipe, "--partial"
        metrics = trained(bench, f"{name}-{recipe}-partial", *words).metrics
    least = 0.9 * full_metrics(bench, name, recipe)["map"]
    yield _at_least(f"{name}-{recipe}: AP50 from a third of the boxes", metrics["map"], least)
    for key in ("precision", "recall"):
        mean = np.mean([own[key] or 0 for own in metrics["classes"].values()])
        yield Result(f"Its mean {key} at the thresholds", f"{mean:.2f}")


def _dlib(bench):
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
    ours = sum(full_metrics(bench, "raccoon", "default")["core_seconds"].values())
    ap = score({"raccoon": Found.from_rows(theirs["found"])}, test, "area").map
    yield versus("raccoon: core time", ours, f"dlib, AP {ap:.2f}", theirs["seconds"], 1)


def _moved_copies(bench):
    """The scene is scaled and shifted in a frame of the same size, and then the frame is scaled."""
    least = full_metrics(bench, "chess", "default")["map"] - 0.1
    model, source = bench.run.with_name("chess-default"), data_folder() / "chess/test"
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


ROWS = {"own-detection": _detection, "dlib": _dlib, "moved": _moved_copies}
for _recipe in TARGETS:
    ROWS[f"ten-{_recipe}"] = functools.partial(_from_ten, _recipe)
    for _name in SETS:
        ROWS[f"{_name}-{_recipe}"] = functools.partial(_one_set, _name, _recipe)
        ROWS[f"{_name}-{_recipe}-partial"] = functools.partial(_partial, _name, _recipe)
