"""Images of any size. The sets bccd, chess and trees must lie under MKFRAME_DATA."""

import dataclasses
import functools
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import mkframe
from benchmarks.bench import (
    MKFRAME,
    Result,
    at_most,
    core_seconds,
    megabytes,
    seconds,
    usage,
    versus,
    with_cache,
)
from benchmarks.peers import HERE
from benchmarks.public_sets import full_metrics, trained
from mkframe.data.annotations import Record, boxes_of
from mkframe.data.images import read_image
from mkframe.data.results.found import Found
from mkframe.evaluation.precision_recall import score
from mkframe.ops import box_iou
from mkframe.pipeline.contracts.registry import Registry
from mkframe.pipeline.tiled import tiling_of
from mkframe.recipe.files import installed_recipes
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split
from mkframe_builtins.datasets.voc_download import data_folder
from tests.formats import voc_xml
from tests.scenes import METRES, ORIGIN, write_geotiff, write_video

LEAST_SCORE = 0.05
"""In the comparison with SAHI, whose merging slows down with every further box."""


def _model(bench, name):
    """The folder of the model that the set's own row has left, or of a new one."""
    full_metrics(bench, name, "default")
    return bench.run.with_name(f"{name}-default")


@functools.cache
def _records(name, split=None):
    source = recognise(data_folder() / name, Registry())
    return read_split(source.named(split), need_images=True).records


def _moved(objects, corner=(0, 0), factor=1):
    boxes = factor * boxes_of(objects) + np.tile(corner, 2)
    return tuple(x._replace(box=tuple(box)) for x, box in zip(objects, boxes.tolist(), strict=True))


def _mosaic(records, path, columns):
    width, height = records[0].size
    image, objects = Image.new("RGB", (columns * width, -(-len(records) // columns) * height)), ()
    for number, record in enumerate(records):
        corner = number % columns * width, number // columns * height
        image.paste(Image.open(record.path), corner)
        objects += _moved(record.objects, corner)
    image.save(path, quality=95)
    return Record(path.stem, path, objects, image.size)


def _ap(detections, records):
    labels = {item.label for record in records for item in record.objects}
    rows = [(label, (n, p, *box)) for n, own in enumerate(detections) for label, p, box in own]
    found = {x: Found.from_rows([row for label, row in rows if label == x]) for x in labels}
    return score(found, records, "area").map


def _model_ap(model, records):
    return _ap([model.detect(record.path, 0) for record in records], records)


def _children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def scales(bench):
    """With no option: the test images, their mosaic, and each enlarged three times."""
    for name in ("bccd", "chess"):
        model, records = mkframe.load(_model(bench, name)), _records(name)
        own = _model_ap(model, records)
        with tempfile.TemporaryDirectory() as folder:
            columns = math.ceil(len(records) ** 0.5)
            variants = {"mosaic": [_mosaic(records, Path(folder, "mosaic.jpg"), columns)]}
            for record in records:
                path, size = Path(folder, f"{record.id}.jpg"), [3 * x for x in record.size]
                Image.open(record.path).resize(size, Image.Resampling.BILINEAR).save(
                    path, quality=95
                )
                objects = _moved(record.objects, factor=3)
                larger = dataclasses.replace(record, path=path, objects=objects)
                variants.setdefault("enlarged", []).append(larger)
            for kind, images in variants.items():
                ap = _model_ap(model, images)
                peer = f"the images: {own:.3f}"
                yield Result(
                    f"{name}, {kind}: AP50", f"{ap:.3f}", peer, target="−0.03", met=ap >= own - 0.03
                )
        yield _ordinary(name, model, [record.path for record in records[:16]])


def _ordinary(name, model, paths):
    """Against decoding each image and running the cascade on it, with nothing around that."""
    cascade = model.cascade
    bare = core_seconds(
        lambda: [cascade.detect(*read_image(x, cascade.scaling), "") for x in paths]
    )
    whole = core_seconds(lambda: list(model.detect_files(paths, workers=1)))
    return at_most(f"{name}: time added to ordinary images", whole / bare - 1, 0.1, "{:.0%}".format)


def trees(bench):
    """Trained on the left two thirds of the one image, and run on the right third."""
    (record,) = _records("trees")
    width, height = record.size
    with tempfile.TemporaryDirectory() as folder:
        for side, start, end in (
            ("left", 0, 2 * width // 3 + 1),
            ("right", 2 * width // 3 + 1, width),
        ):
            own = [x for x in record.objects if start <= (x.box[0] + x.box[2]) / 2 < end]
            boxes = boxes_of(_moved(own, (-start, 0))).clip(0, (end - start, height) * 2)
            Path(folder, side).mkdir()
            Path(folder, side, "a.xml").write_text(voc_xml([("tree", box) for box in boxes]))
            Image.open(record.path).crop((start, 0, end, height)).save(Path(folder, side, "a.png"))
        for recipe in (x for x in ("default", "dinov2") if x in installed_recipes()):
            words = "train", Path(folder, "left"), "--recipe", recipe
            model = mkframe.load(trained(bench, f"trees-{recipe}", *words)[0])
            count = len(model.detect(Path(folder, "right/a.png")))
            met = abs(count / len(own) - 1) <= 0.15
            yield Result(
                f"trees, {recipe}: count",
                str(count),
                f"labelled: {len(own)}",
                target="±15%",
                met=met,
            )
            ap = mkframe.evaluate(Path(folder, "right"), model).map
            yield Result(f"trees, {recipe}: AP50", f"{ap:.3f}", target="aim: 0.65")


def _raster(path, side):
    """Each of its tiles is an image of bccd, or black: one row of tiles in ten has data."""
    records = _records("bccd")
    width, height = records[0].size
    packed = [zlib.compress(np.asarray(Image.open(x.path)).tobytes(), 1) for x in records]
    black, tiles, objects = zlib.compress(bytes(3 * width * height)), [], []
    for row, column in np.ndindex(-(-side // height), -(-side // width)):
        number = len(tiles) % len(records)
        has_data = row % 20 < 2 and (column + 1) * width <= side and (row + 1) * height <= side
        tiles.append(packed[number] if has_data else black)
        if has_data:
            objects += _moved(records[number].objects, (column * width, row * height))
    write_geotiff(
        path, iter(tiles), shape=(side, side, 3), dtype="u1", tile=(height, width), bigtiff=True
    )
    return objects


def orthophoto(bench):
    with tempfile.TemporaryDirectory() as folder:
        raster, out, spent = Path(folder, "a.tif"), Path(folder, "a.geojson"), {}
        line = [*MKFRAME, "detect", _model(bench, "bccd"), raster, "--format", "geojson"]
        line, environment = [*line, "--out", out, "--workers", 2], with_cache(Path(folder, "cache"))
        for side in (20_000, 40_000):
            objects, before = _raster(raster, side), _children_seconds()
            memory = usage(line, environment, watch_memory=True).memory
            spent[side] = _children_seconds() - before
            yield Result(f"{side:,} × {side:,}: core time", seconds(spent[side]))
            yield at_most(f"{side:,} × {side:,}: memory", memory, 2e9, megabytes)
        yield at_most(
            "time for 4 times the area", spent[40_000] / spent[20_000], 4.6, "{:.1f}×".format
        )
        yield _map_error(json.loads(out.read_text())["features"], objects)
        yield _killed(line, environment, out)


def _map_error(features, objects):
    """Labels and detections differ by chance, so an error of the map shows in the median."""
    rings = np.array([x["geometry"]["coordinates"][0] for x in features])
    found = ((rings[:, [0, 2]] - ORIGIN) / (METRES, -METRES)).reshape(-1, 4)
    farthest = boxes_of(objects[-300:])
    ious = box_iou(farthest, found)
    gaps = (found[ious.argmax(axis=1)] - farthest)[ious.max(axis=1) > 0.5].reshape(-1, 2, 2)
    error = np.abs(np.median(gaps.mean(axis=1), axis=0)).max()
    return at_most("map coordinates in the far corner", error, 1, "{:.2f} pixels".format)


def _killed(line, environment, out):
    expected = out.read_bytes()
    out.unlink()
    unfinished, line = Path(environment["MKFRAME_CACHE"], "unfinished"), list(map(str, line))
    with subprocess.Popen(line, env=environment, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(unfinished.glob("*/*/*.safetensors"))) < 200:
            time.sleep(0.2)
        process.kill()
    log = subprocess.run(line, env=environment, capture_output=True, text=True, check=True).stderr
    kept = log.partition("an earlier run did ")[2].partition("\n")[0]
    met = bool(kept) and out.read_bytes() == expected
    return Result("killed, and run again", f"{kept} kept", target="the same file", met=met)


def sahi(bench):
    """Both are told the scale, and use tiles of one size. SAHI's other options are its defaults."""
    folder, site = _model(bench, "bccd"), HERE / ".peers/sahi"
    if not site.exists():  # beside our own libraries, since it must import the model
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site]
        subprocess.run([*install, "sahi", "shapely", "fire", "termcolor"], check=True)
    model = mkframe.load(folder)
    side = int(tiling_of(model.cascade).side / model.cascade.learned.zoom)
    with tempfile.TemporaryDirectory() as scratch:
        record = _mosaic(_records("bccd") * 4, Path(scratch, "a.jpg"), 16)
        script = HERE / "peer_scripts/sahi_slices.py"
        path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
        line = [sys.executable, script, folder, record.path, side, LEAST_SCORE]
        theirs = json.loads(usage(line, os.environ | {"PYTHONPATH": path}).output.splitlines()[-1])
        wall, processor = time.perf_counter(), time.process_time() + _children_seconds()
        found = model.detect(record.path, LEAST_SCORE, scale="native", workers=2)
        wall, processor = (
            time.perf_counter() - wall,
            time.process_time() + _children_seconds() - processor,
        )
    yield versus("a mosaic of 288 images, on two cores", wall, "SAHI", theirs["wall"], 2)
    yield Result("its core time", seconds(processor), f"SAHI: {seconds(theirs['processor'])}")
    ours, peer = _ap([found], [record]), _ap([theirs["found"]], [record])
    yield Result(
        "its AP50", f"{ours:.3f}", f"SAHI: {peer:.3f}", target="no lower", met=ours >= peer
    )


def damage(bench):
    """Files that have lost their second half."""
    model, records = mkframe.load(_model(bench, "bccd")), _records("bccd")[:24]
    with tempfile.TemporaryDirectory() as folder:
        frames = [np.asarray(Image.open(record.path)) for record in records]
        board = np.asarray(Image.open(_mosaic(records, Path(folder, "a.jpg"), 4).path))
        for path in (
            write_geotiff(Path(folder, "a.tif"), board),
            write_video(Path(folder, "a.mp4"), frames, movflags="faststart"),
        ):
            whole = sum(len(found) for _, found in model.detect_files(path, workers=1))
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
            out = Path(folder, "found.jsonl")
            named = path.name in str(mkframe.detect(model, path, out=out, workers=1))
            kept = len(out.read_text().splitlines()) / whole
            work = f"half of {path.name}: detections kept"
            yield Result(work, f"{kept:.0%}", target="named, over 35%", met=named and kept > 0.35)


ROWS = {row.__name__: row for row in (scales, trees, orthophoto, sahi, damage)}
