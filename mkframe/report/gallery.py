"""Hits and mistakes as small pictures. The page draws the boxes over them, so names stay text."""

import base64
import io
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from mkframe.data.annotations import Record
from mkframe.data.images import Scaling
from mkframe.data.rasters import Raster, open_raster
from mkframe.evaluation.error_analysis import HIT, KINDS, ErrorAnalysis
from mkframe.ops.arrays import Floats, Ints, Mask
from mkframe.ops.boxes import areas

SCENES, CROPS = 3, 6
"""In one row of the page."""
SCENE_SIDE, CROP_SIDE = 560, 180
_MOST_NAMES = 12


class Outline(NamedTuple):
    box: Floats
    style: str
    """`hit`, `false` or `object`."""
    name: str = ""


class Example(NamedTuple):
    record: Record
    outlines: list[Outline]
    caption: str
    centre: Floats | None = None
    """The box to crop around. None shows the whole image."""


class Picture(NamedTuple):
    address: str
    size: tuple[int, int]
    outlines: list[Outline]
    caption: str
    source: str


class Chooser(NamedTuple):
    """Picks the examples, among the detections that reach their class's threshold."""

    analysis: ErrorAnalysis
    records: Sequence[Record]

    def overview(self) -> dict[str, list[Example]]:
        analysis, images = self.analysis, len(self.records)
        hit = analysis.shown(HIT)
        hits, false, missed = (
            np.bincount(places, minlength=images)
            for places in (
                analysis.found.images[hit],
                analysis.found.images[analysis.passed & ~hit],
                analysis.truth.images[analysis.without(hit)],
            )
        )
        mistakes = false + missed
        worst = [x for x in np.argsort(-mistakes, kind="stable")[:SCENES] if mistakes[x]]
        ranked = np.argsort(mistakes - hits, kind="stable")[: 2 * SCENES]
        best = [x for x in ranked if hits[x] and x not in worst][:SCENES]

        def scene(image: int) -> Example:
            counts = f"{hits[image]} hit, {false[image]} false, {missed[image]} missed"
            return Example(self.records[image], self._outlines(image), counts)

        by_kind = [self._detections(analysis.shown(kind))[:3] for kind in KINDS]
        return {
            "Best images": list(map(scene, best)),
            "Images with the most mistakes": list(map(scene, worst)),
            "The most confident false positives of each kind": [x for y in by_kind for x in y],
        }

    def of_class(self, label: str) -> dict[str, list[Example]]:
        analysis, number = self.analysis, self.analysis.classes.index(label)
        own, scores = analysis.passed & (analysis.labels == number), analysis.found.scores
        hit = own & analysis.shown(HIT)
        typical = np.median(scores[hit]) if hit.any() else np.inf
        unlabelled = own & analysis.shown("background") & (scores >= typical)
        missed = np.flatnonzero(analysis.without(hit) & (analysis.truth_labels == number))
        largest = missed[np.argsort(-areas(analysis.truth.boxes[missed]), kind="stable")]
        return {
            "Best hits": self._detections(hit),
            "Possibly unlabelled": self._detections(unlabelled),
            "Worst false positives": self._detections(own & ~hit & ~unlabelled),
            "Largest misses": self._objects(largest[:CROPS]),
        }

    def _outlines(self, image: int) -> list[Outline]:
        """An image's detections, and the objects that they do not hit."""
        analysis = self.analysis
        missed = analysis.without(analysis.shown(HIT)) & (analysis.truth.images == image)
        outlines = [
            *map(self._object, np.flatnonzero(missed)),
            *map(self._box, np.flatnonzero(analysis.passed & (analysis.found.images == image))),
        ]
        return outlines if len(outlines) <= _MOST_NAMES else [x._replace(name="") for x in outlines]

    def _detections(self, chosen: Mask) -> list[Example]:
        analysis, examples = self.analysis, []
        for row in np.flatnonzero(chosen)[:CROPS]:
            kind, box = analysis.kinds[row], self._box(row)
            caption, outlines = f"{kind}: {box.name} {analysis.found.scores[row]:.2f}", [box]
            if kind != "background":
                outlines.insert(0, self._object(analysis.targets[row]))
                caption += f", on {outlines[0].name}" * (kind == "class")
            record = self.records[analysis.found.images[row]]
            examples.append(
                Example(record, [x._replace(name="") for x in outlines], caption, box.box)
            )
        return examples

    def _objects(self, rows: Ints) -> list[Example]:
        truth = self.analysis.truth[rows]
        return [
            Example(self.records[image], [Outline(box, "object")], "missed", box)
            for image, box in zip(truth.images, truth.boxes, strict=True)
        ]

    def _box(self, row: np.intp) -> Outline:
        analysis = self.analysis
        style = "hit" if analysis.kinds[row] == HIT else "false"
        return Outline(analysis.found.boxes[row], style, analysis.classes[analysis.labels[row]])

    def _object(self, row: np.intp) -> Outline:
        analysis = self.analysis
        label = analysis.classes[analysis.truth_labels[row]]
        return Outline(analysis.truth.boxes[row], "object", label)


def pictures(groups: Mapping[str, Sequence[Example]]) -> dict[str, list[Picture]]:
    by_path = defaultdict(list)
    made: dict[int, Picture] = {}
    for example in itertools.chain(*groups.values()):
        by_path[example.record.path].append(example)
    for path, own in by_path.items():
        with open_raster(path or "") as raster:
            made |= {id(example): _picture(example, raster) for example in own}
    return {title: [made[id(x)] for x in group] for title, group in groups.items() if group}


def _crop(raster: Raster, corner: Floats, extent: Floats) -> Image.Image:
    """Only that window is read, since the image may be huge. Beyond its edges it is black."""
    scale = min(2 * CROP_SIDE / float(extent.max()), 1)
    width, height = (max(1, round(scale * x)) for x in raster.size)
    window = (scale * np.hstack([corner, corner + extent])).round().astype(int)
    x1, y1, x2, y2 = window.clip(0, (width - 1, height - 1, width, height)).tolist()
    image = Image.new("RGB", (window[2:] - window[:2]).tolist())
    if (
        pixels := raster.read((width, height), (x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))
    ) is not None:
        image.paste(Image.fromarray(pixels), (x1 - window[0], y1 - window[1]))
    return image


def _picture(example: Example, raster: Raster) -> Picture:
    if (box := example.centre) is None:
        corner, extent, side = np.zeros(2), np.array(raster.size), SCENE_SIDE
        image = Image.fromarray(raster.overview(Scaling(side).working_size(raster.size)))
    else:
        extent, side = np.full(2, max(1.5 * (box[2:] - box[:2]).max(), 40)), CROP_SIDE
        corner = (box[:2] + box[2:] - extent) / 2
        image = _crop(raster, corner, extent)
    zoom, content = side / extent.max(), io.BytesIO()
    width, height = (zoom * extent).round().clip(1).astype(int).tolist()
    image.resize((width, height), Image.Resampling.BICUBIC).save(content, "JPEG", quality=75)
    outlines = [
        x._replace(box=(zoom * (x.box - np.tile(corner, 2))).round(1)) for x in example.outlines
    ]
    address = "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
    return Picture(address, (width, height), outlines, example.caption, example.record.id)
