"""The benchmarks that time whole commands, by the wall clock."""

import json
import os
import tarfile
import tempfile
from pathlib import Path

from benchmarks.bench import MKFRAME, Result, at_most, least_wall, megabytes, usage, versus
from benchmarks.peers import peer_command
from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.sources import recognise
from mkframe.workflows.external_detections import read_external


def evaluate(bench):
    if not os.environ.get("MKFRAME_TEST_DATA"):
        yield Result("Scoring detections", "skipped: MKFRAME_TEST_DATA is not set")
        return
    source = Path(os.environ["MKFRAME_TEST_DATA"]) / "voc2007-yolov2"
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), Path(name, "data")
        with tarfile.open(source / "test-annotations.tar.gz") as tar:
            tar.extractall(data, filter="data")
        count = _write_as_coco(folder, source / "detections")
        ours = least_wall([*MKFRAME, "evaluate", data, source / "detections"])
        theirs = least_wall(
            peer_command("coco_evaluation", folder / "truth.json", folder / "found.json"), 2
        )
    yield versus(f"Scoring {count:,} detections", ours, "pycocotools", theirs, 2)


def _write_as_coco(folder, detections):
    given = read_external(
        recognise(folder / "data", Registry()), detections, "test", need_images=False
    )
    split = given.split
    ids = {label: number for number, label in enumerate(split.classes)}

    def entry(image, label, box):
        x1, y1, x2, y2 = box
        return {"image_id": image, "category_id": ids[label], "bbox": [x1, y1, x2 - x1, y2 - y1]}

    objects = [
        (image, item) for image, record in enumerate(split.records) for item in record.objects
    ]
    truth = {
        "info": {},
        "images": [{"id": image} for image in range(len(split.records))],
        "categories": [{"id": number} for number in ids.values()],
        "annotations": [
            entry(image, item.label, item.box)
            | {"id": number, "area": 1, "iscrowd": item.difficult}
            for number, (image, item) in enumerate(objects, 1)
        ],
    }
    found = [
        entry(image, label, box) | {"score": score}
        for label, rows in given.found.items()
        for image, score, box in zip(
            rows.images.tolist(), rows.scores.tolist(), rows.boxes.tolist(), strict=True
        )
    ]
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(json.dumps(found))
    return len(found)


def start_up(bench):
    yield at_most("mkframe --help", least_wall([*MKFRAME, "--help"]), 0.4)
    yield at_most("mkframe list-plugins", least_wall([*MKFRAME, "list-plugins"]), 1)


def detect(bench):
    line, paths = [*MKFRAME, "detect", bench.run], [record.path for record in bench.records]
    yield at_most("detect, one image, with loading", least_wall([*line, paths[0]], 3), 5)
    size = sum(path.stat().st_size for path in (bench.run / "model").rglob("*"))
    yield at_most("The model on disk", size, 150e6, megabytes)
    few, many = (usage([*line, *paths[:count]], watch_memory=True) for count in (20, 200))
    yield at_most("Memory, detecting in 20 images", few.memory, 3e9, megabytes)
    yield at_most("Memory, detecting in 200 images", many.memory, 1.25 * few.memory, megabytes)
    yield at_most("Time for 200 images against 20", many.wall / few.wall, 11, lambda x: f"{x:.1f}×")
    alone = usage([*line, *paths[:200], "--workers", 1])
    assert alone.output == many.output
    yield versus("Two workers, detection", many.wall, "one worker", alone.wall, 1.8)
