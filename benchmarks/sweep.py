"""Every command and Python entry point, on a small and a large input."""

import functools
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import mkframe
from benchmarks.bench import MKFRAME, Result, seconds, usage, with_cache
from benchmarks.public_sets import splits_of
from mkframe.estimators import MklClassifier
from mkframe_builtins.datasets import Voc
from mkframe_builtins.datasets.voc_download import data_folder
from tests.app.servers import eventually, started
from tests.scenes import write_video


def every_entry(bench):
    raccoon, chess, voc = (data_folder() / x for x in ("raccoon", "chess", "VOCdevkit/VOC2008"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, out, photo = folder / "model", folder / "out", folder / "photo.jpg"
        own, full = with_cache(folder / "cache"), bench.environment
        Image.open(bench.records[0].path).resize((6000, 4000)).save(photo)
        few = _detections(folder / "few.jsonl", splits_of("raccoon")[1], 5)
        many = _detections(folder / "many.jsonl", Voc(year=2008, split="val").read().records, 200)
        found, default = bench.run / "detections", ["--recipe", "default"]
        lines = {
            "check-data, 200 images": ["check-data", raccoon],
            "check-data, 4,332 images": ["check-data", voc],
            "train, 200 images": ["train", raccoon, *default, "--out", model],
            "train again, from the cache": ["train", raccoon, *default, "--out", model],
            "detect, one photo of 24 megapixels": ["detect", model, photo],
            "detect --draw, that photo": ["detect", model, photo, "--draw", out],
            "detect, 289 photos of 3 megapixels": ["detect", model, chess],
            "detect --draw, those photos": ["detect", model, chess, "--draw", out / "many"],
            "evaluate a model, 40 images": ["evaluate", raccoon, model],
            "evaluate, 200 detections": ["evaluate", raccoon, few],
            "evaluate, 444,200 detections": ["evaluate", voc, many, "--split", "val"],
            "The same by COCO's metric": [
                "evaluate",
                voc,
                many,
                "--split",
                "val",
                "--metric",
                "coco",
            ],
            "rescore fit, 40 images": ["rescore", "fit", raccoon, few, "--out", out / "a"],
            "rescore apply, 40 images": [
                "rescore",
                "apply",
                out / "a",
                raccoon,
                few,
                "--out",
                out / "a.jsonl",
            ],
            "rescore fit, 2,221 images": ["rescore", "fit", voc, found, "--out", out / "b"],
            "rescore apply, 2,221 images": [
                "rescore",
                "apply",
                out / "b",
                voc,
                found,
                "--out",
                out / "c",
            ],
            "new-plugin": ["new-plugin", "edges", "--out", out / "edges"],
            "cache, a small one": ["cache"],
        }
        for title, words in lines.items():
            yield Result(title, seconds(usage([*MKFRAME, *words], own).wall))
        yield Result("cache, after voc2008", seconds(usage([*MKFRAME, "cache"], full).wall))
        line = [*MKFRAME, "ablate", "voc2008", "--vary", "stages=2,1", "--out", out / "ablation"]
        yield Result("ablate voc2008, from the cache", seconds(usage(line, full).wall))
        yield from _labelling(model, photo, folder)
        yield from _in_python(model, photo)


def _labelling(model, photo, folder):
    """And the other commands that take a folder of any size: here 5 images, or 4,332."""
    many, few = data_folder() / "VOCdevkit/VOC2008", folder / "five"
    own, paths = with_cache(folder / "cache"), sorted((many / "JPEGImages").iterdir())
    for part, suffix in (("JPEGImages", ".jpg"), ("Annotations", ".xml")):
        (few / part).mkdir(parents=True)
        for path in paths[:5]:
            shutil.copy((many / part / path.name).with_suffix(suffix), few / part)
    for data, count in ((few, 5), (many, len(paths))):
        images, out, clip = data / "JPEGImages", folder / str(count), folder / f"{count}.mp4"
        frames = (np.asarray(Image.open(x).resize((1280, 720))) for x in paths[: min(count, 300)])
        write_video(clip, list(frames))
        prelabel = ["prelabel", model, images, "--format", "coco", "--out"]
        lines = {
            "convert": ["convert", data, "--format", "yolo", "--out", out / "converted"],
            "prelabel": [*prelabel, out / "all"],
            "prelabel --pick 50": [*prelabel, out / "picked", "--pick", 50],
        }
        for title, words in lines.items():
            yield Result(f"{title}, {count:,} images", seconds(usage([*MKFRAME, *words], own).wall))
        spent = usage([*MKFRAME, "detect", model, clip], own).wall
        yield Result(f"detect, {min(count, 300)} frames of 720p", seconds(spent))
        start = time.perf_counter()
        with started("label", shutil.copytree(images, out / "unlabelled"), env=own) as server:
            eventually(lambda: server.ask("/api/status").json["upcoming"])
            spent = time.perf_counter() - start
        yield Result(f"label, to the first of {count:,} images", seconds(spent))
    with started("serve", model, env=own) as server:
        for title, path in (("0.2", paths[0]), ("24", photo)):
            answer, content = functools.partial(server.ask, "/detect"), path.read_bytes()
            assert answer(content).status == 200
            start = time.perf_counter()
            answer(content)
            yield Result(f"serve, {title} megapixels", seconds(time.perf_counter() - start))


def _in_python(model, photo):
    loaded, large = mkframe.load(model), np.asarray(Image.open(photo))
    rows = np.random.default_rng(0).random((5000, 64))
    labels = rows[:, 0] > rows[:, 1]
    calls = {
        "load": lambda: mkframe.load(model),
        "Model.detect, an array of 320 × 240": lambda: loaded.detect(large[:240, :320]),
        "Model.detect, an array of 24 megapixels": lambda: loaded.detect(large),
        "MklClassifier.fit, 200 rows": lambda: MklClassifier().fit(rows[:200], labels[:200]),
        "MklClassifier.fit and predict, 5,000 rows": lambda: (
            MklClassifier().fit(rows, labels).predict(rows)
        ),
    }
    for title, call in calls.items():
        call()  # imports and first reads
        start = time.perf_counter()
        call()
        yield Result(title, seconds(time.perf_counter() - start))


def _detections(path, records, per_image):
    """Boxes around each image's objects."""
    rng = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for record in records:
            for number in rng.integers(len(record.objects), size=per_image):
                label, box, *_ = record.objects[number]
                box = np.add(box, np.tile(rng.normal(0, 30, 2), 2)).round(1).tolist()
                line = {"image": record.id, "label": label, "score": rng.random(), "box": box}
                print(json.dumps(line), file=file)
    return path
