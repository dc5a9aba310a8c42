"""The benchmarks of joint rescoring."""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import mkframe
from benchmarks.bench import MKFRAME, Result, at_most, usage, with_cache
from mkframe.evaluation.intervals import interval, resampled_aps
from mkframe.pipeline.cascade import NOTHING
from mkframe_builtins.datasets.voc_download import data_folder


def table_1(bench):
    out = bench.run.with_name("joint-voc2007")
    with tempfile.TemporaryDirectory() as cache:
        spent = usage([*MKFRAME, "run", "joint-voc2007", "--out", out], with_cache(cache))
    metrics = json.loads((out / "metrics.json").read_text())
    joint, single = 100 * metrics["map"], 100 * metrics["stages"]["subwindow-search"]["map"]
    yield at_most(
        "joint-voc2007 from an empty cache", spent.wall, 2700, lambda x: f"{x / 60:.1f} min"
    )
    met = joint >= 10.1 and joint > single
    yield Result("Its mAP", f"{joint:.1f}", f"single-class: {single:.1f}", target="10.1", met=met)
    yield from subwindow_search(bench)


def area_ap(bench):
    """After `table1`. The interval is from resampling the test images."""
    found = bench.run.with_name("joint-voc2007") / "detections"
    scores = mkframe.evaluate(data_folder() / "VOCdevkit/VOC2007", found, metric="area")
    low, high = interval(np.array(list(resampled_aps(scores, 4952).values())))
    yield Result("Its mean AP50", f"{100 * scores.map:.1f} ({100 * low:.1f} to {100 * high:.1f})")


def subwindow_search(bench):
    """After `table1`."""
    cascade, times = mkframe.load(bench.run.with_name("joint-voc2007")).cascade, []
    for image in bench.images(40):
        view = bench.view(image, cascade)
        for label in cascade.classes:
            start = time.process_time()
            cascade.steps[0].apply(view, {label: NOTHING})
            times.append(time.process_time() - start)
    yield at_most("Subwindow search for a class, median", np.median(times), 0.02)


def added_time(bench):
    """After `mkframe run voc2007-joint`, whose folder lies beside the benchmarks' run."""
    cascade = mkframe.load(bench.run.with_name("voc2007-joint")).cascade
    before = added = 0
    for image in bench.images(60):
        start = time.process_time()
        view, detections = bench.view(image, cascade), dict.fromkeys(cascade.classes, NOTHING)
        for step in cascade.steps[:-1]:
            detections = step.apply(view, detections)
        middle = time.process_time()
        cascade.steps[-1].apply(view, detections)
        before, added = before + middle - start, added + time.process_time() - middle
    yield at_most("joint-mkl's share of detection time", added / before, 0.1, "{:.1%}".format)


def yolov2(bench):
    """It learns on every second image of VOC2007 test, and is scored on the others."""
    source = Path(os.environ["MKFRAME_TEST_DATA"]) / "voc2007-yolov2/detections"
    voc = data_folder() / "VOCdevkit/VOC2007"
    names = (voc / "ImageSets/Main/test.txt").read_text().split()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = folder / "VOC2007"
        (data / "ImageSets").mkdir(parents=True)
        for part in ("Annotations", "JPEGImages"):
            (data / part).symlink_to(voc / part)
        for half, own in (("val", set(names[::2])), ("test", set(names[1::2]))):
            (data / f"ImageSets/{half}.txt").write_text("\n".join(sorted(own)))
            (folder / half).mkdir()
            for file in source.glob("*.txt"):
                lines = [x for x in file.read_text().splitlines() if x.split()[0] in own]
                (folder / half / file.name).write_text("\n".join(lines))
        start = time.perf_counter()
        model = mkframe.rescore_fit(
            data, folder / "val", bench.run.with_name("yolov2"), split="val"
        )
        mkframe.rescore_apply(model, data, folder / "test", folder / "new", split="test")
        yield Result(
            "rescore fit and apply, 2,476 images each", f"{time.perf_counter() - start:.0f} s"
        )
        for metric in ("11-point", "area"):
            old, new = (
                100 * mkframe.evaluate(data, folder / x, metric=metric).map for x in ("test", "new")
            )
            yield Result(
                f"YOLOv2 rescored, {metric} mAP", f"{new:.2f}", f"before: {old:.2f}", met=new >= old
            )
