"""Reads what `convert` writes with globox, which shares no code with mkframe."""

from pathlib import Path

import numpy as np
import yaml
from globox import AnnotationSet


def read_outside(form, folder, split):
    """By an image's stem, its labels and its (n, 4) boxes."""
    match form:
        case "yolo":
            labels, images = folder / split / "labels", folder / split / "images"
            suffix = next(images.iterdir()).suffix
            found = AnnotationSet.from_yolo_v5(labels, image_folder=images, image_extension=suffix)
            names = yaml.safe_load((folder / "data.yaml").read_text("utf-8"))["names"]
            listed = (folder / split / "classes.txt").read_text("utf-8").splitlines()
            assert listed == list(names.values())
            found = found.map_labels({str(number): name for number, name in names.items()})
        case "voc":
            found = AnnotationSet.from_pascal_voc(folder / "Annotations")
        case "coco":
            found = AnnotationSet.from_coco(folder / f"annotations/instances_{split}.json")
        case "labelme":
            found = AnnotationSet.from_labelme(folder / split)
    from_one = np.array([1, 1, 0, 0]) * (form == "voc")  # it leaves VOC's corners as they are
    return {
        Path(image.image_id).stem: (
            [x.label for x in image.boxes],
            np.reshape([x.ltrb for x in image.boxes], (-1, 4)) - from_one,
        )
        for image in found
    }
