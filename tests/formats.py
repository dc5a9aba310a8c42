"""Writes one set of generated scenes in each format, as the usual tools do."""

import csv
import json

import yaml
from PIL import Image

from mkframe.runtime import seeded_rng
from mkframe_builtins.datasets.shapes import HEIGHT, LOOKS, WIDTH, draw_scene

AWKWARD = {"ball": "=red ball", "crate": "<b>caisse/é", "star": "no", "tent": "1"}


def scenes(folder, split, count, renamed):
    """Saves the images, and gives each one's name and objects."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        image, objects = draw_scene(seeded_rng(split, number))
        Image.fromarray(image).save(folder / f"{split}{number}.png", compress_level=1)
        yield f"{split}{number}", [(renamed.get(x.label, x.label), x.box) for x in objects]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def voc_xml(objects):
    nodes = "".join(
        f"<object><name><![CDATA[{label}]]></name><bndbox><xmin>{x1 + 1}</xmin>"
        f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for label, (x1, y1, x2, y2) in objects
    )
    return f"<annotation>{nodes}</annotation>"


def voc(folder, split, count, renamed):
    images = dict(scenes(folder / "JPEGImages", split, count, renamed))
    write(folder / f"ImageSets/Main/{split}.txt", "\n".join(images))
    for name, objects in images.items():
        write(folder / f"Annotations/{name}.xml", voc_xml(objects))


def loose_voc(folder, split, count, renamed):
    for name, objects in scenes(folder / split, split, count, renamed):
        write(folder / split / f"{name}.xml", voc_xml(objects))


def pascal_text(folder, split, count, renamed):
    images = dict(scenes(folder / "PNGImages", split, count, renamed))
    write(folder / f"ImageSets/{split}.txt", "\n".join(images))
    for name, objects in images.items():
        lines = [
            f'Bounding box for object {n} "PAS{label}Left" (Xmin, Ymin) - (Xmax, Ymax) : '
            f"({x1 + 1:g}, {y1 + 1:g}) - ({x2:g}, {y2:g})"
            for n, (label, (x1, y1, x2, y2)) in enumerate(objects, 1)
        ]
        write(
            folder / f"Annotations/{name}.txt",
            "\n".join(["# PASCAL Annotation Version 1.00", *lines]),
        )


def classes(renamed):
    return list(dict.fromkeys(renamed.get(label, label) for label in LOOKS))


def coco(folder, split, count, renamed):
    images, labels = dict(scenes(folder / f"{split}2027", split, count, renamed)), classes(renamed)
    boxes = [(image, *item) for image, objects in enumerate(images.values()) for item in objects]
    content = {
        "info": {},
        "images": [{"id": n, "file_name": f"{name}.png"} for n, name in enumerate(images)],
        "categories": [{"id": 3 * n, "name": label} for n, label in enumerate(labels)],
        "annotations": [
            {"id": n, "image_id": image, "category_id": 3 * labels.index(label), "iscrowd": 0}
            | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
            for n, (image, label, (x1, y1, x2, y2)) in enumerate(boxes, 1)
        ],
    }
    write(folder / f"annotations/instances_{split}2027.json", json.dumps(content))


def yolo(folder, split, count, renamed):
    labels = classes(renamed)
    for name, objects in scenes(folder / "images" / split, split, count, renamed):
        rows = [
            f"{labels.index(label)} {(x1 + x2) / 2 / WIDTH:.6f} {(y1 + y2) / 2 / HEIGHT:.6f} "
            f"{(x2 - x1) / WIDTH:.6f} {(y2 - y1) / HEIGHT:.6f}"
            for label, (x1, y1, x2, y2) in objects
        ]
        write(folder / f"labels/{split}/{name}.txt", "\n".join(rows))
    places = {path.name: f"images/{path.name}" for path in (folder / "images").iterdir()}
    write(folder / "data.yaml", yaml.safe_dump(places | {"names": labels}))


def csv_table(folder, split, count, renamed):
    images = dict(scenes(folder / "images", split, count, renamed))
    with (folder / f"{split}_labels.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["filename", "class", "xmin", "ymin", "xmax", "ymax"])
        for name, objects in images.items():
            for label, (x1, y1, x2, y2) in objects:
                writer.writerow([f"{name}.png", label, *(int(x) for x in (x1 + 1, y1 + 1, x2, y2))])


WRITERS = {
    "voc": voc,
    "loose voc": loose_voc,
    "pascal-text": pascal_text,
    "coco": coco,
    "yolo": yolo,
    "csv": csv_table,
}


def write_data(form, folder, renamed=None, **splits):
    for split, count in splits.items():
        WRITERS[form](folder, split, count, renamed or {})
    return folder
