"""Writes one set of generated scenes in each format, as the usual tools do."""

import csv
import json
from xml.sax.saxutils import quoteattr

import yaml
from PIL import Image

from mkframe.pipeline.contracts.registry import Registry
from mkframe.recipe.sources import recognise
from mkframe.recipe.splits import read_split
from mkframe.runtime import seeded_rng
from mkframe_builtins.datasets.shapes import HEIGHT, LOOKS, WIDTH, draw_scene

AWKWARD = {"ball": "=red ball", "crate": "<b>caisse/é", "star": "no", "tent": "1"}


def read(path, split="all", **options):
    return read_split(recognise(path, Registry()).named(split), need_images=True, **options)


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


def labelme(folder, split, count, renamed):
    for name, objects in scenes(folder / split, split, count, renamed):
        shapes = [{"label": label, "points": [box[2:], box[:2]]} for label, box in objects]
        content = {"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}
        write(folder / split / f"{name}.json", json.dumps(content))


def kitti(folder, split, count, renamed):
    for name, objects in scenes(folder / split / "image_2", split, count, renamed):
        rows = [f"{x} 0.00 0 -1.5 {' '.join(map(str, box))} {'-1 ' * 7}" for x, box in objects]
        write(folder / split / f"label_2/{name}.txt", "\n".join(rows))


def cvat(folder, split, count, renamed):
    nodes = "".join(
        f'<image name="{name}.png" subset="{split.title()}" width="{WIDTH}" height="{HEIGHT}">'
        + "".join(
            f'<box label={quoteattr(label)} xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>'
            for label, (x1, y1, x2, y2) in objects
        )
        + "</image>"
        for name, objects in scenes(folder / "images", split, count, renamed)
    )
    write(folder / f"task{count}.xml", f"<annotations><version>1.1</version>{nodes}</annotations>")


def label_studio(folder, split, count, renamed):
    def result(label, x1, y1, x2, y2):
        across, down = 100 / WIDTH, 100 / HEIGHT
        corner = {"x": x1 * across, "y": y1 * down, "rectanglelabels": [label]}
        return {"value": corner | {"width": (x2 - x1) * across, "height": (y2 - y1) * down}}

    tasks = [
        {
            "annotations": [{"result": [result(label, *box) for label, box in objects]}],
            "data": {"image": f"/data/upload/3/0a1b2c3d-{name}.png"},
        }
        for name, objects in scenes(folder / "images", split, count, renamed)
    ]
    write(folder / f"{split}.json", json.dumps(tasks))


def createml(folder, split, count, renamed):
    def centred(x1, y1, x2, y2):
        return {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2, "width": x2 - x1, "height": y2 - y1}

    images = [
        {
            "image": f"{name}.png",
            "annotations": [{"label": x, "coordinates": centred(*box)} for x, box in objects],
        }
        for name, objects in scenes(folder / split, split, count, renamed)
    ]
    write(folder / split / "_annotations.createml.json", json.dumps(images))


def via(folder, split, count, renamed):
    def region(label, x1, y1, x2, y2):
        shape = {"name": "polygon", "all_points_x": [x1, x2, x2], "all_points_y": [y1, y1, y2]}
        return {"shape_attributes": shape, "region_attributes": {"Class": label, "seen": "well"}}

    images = {
        name: {"filename": f"{name}.png", "regions": [region(x, *box) for x, box in objects]}
        for name, objects in scenes(folder / split, split, count, renamed)
    }
    write(folder / split / "via_region_data.json", json.dumps(images))


WRITERS = {
    "voc": voc,
    "loose voc": loose_voc,
    "pascal-text": pascal_text,
    "coco": coco,
    "yolo": yolo,
    "csv": csv_table,
    "labelme": labelme,
    "kitti": kitti,
    "cvat": cvat,
    "label-studio": label_studio,
    "createml": createml,
    "via": via,
}


def write_data(form, folder, renamed=None, **splits):
    for split, count in splits.items():
        WRITERS[form](folder, split, count, renamed or {})
    return folder
