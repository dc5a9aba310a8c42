"""Detections drawn on an image, so that the objects stay visible however crowded they are."""

import colorsys
import functools
from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mkframe.data.tiles import Size
from mkframe.ops.arrays import Floats, Pixels
from mkframe.ops.boxes import areas, intersection_over_area, rescaled
from mkframe.pipeline.model import Detection

STYLES = ("captions", "boxes", "dots")
"""From the sparsest scene to the most crowded."""
LONG_SIDE, OVERVIEW_SIDE = 1600, 4000
MOST_CAPTIONS = 30
SMALLEST_BOX = 12
"""In drawn pixels. A smaller box would be mostly outline."""
_LEGEND_ROWS = 12


def drawn_size(size: Size, detections: Sequence[Detection]) -> Size:
    """At most 1,600 pixels long or, where the objects would be too small there, 4,000."""
    wanted = 2 * SMALLEST_BOX * max(size) / _typical_side(_boxes(detections))
    factor = min(np.clip(wanted, LONG_SIDE, OVERVIEW_SIDE) / max(size), 1)
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def style_for(detections: Sequence[Detection], size: Size, drawn: Size) -> str:
    """Captions if they would cover no other box, and dots if boxes would hide the objects."""
    boxes = rescaled(_boxes(detections), size, drawn)
    if _typical_side(boxes) < SMALLEST_BOX and len(boxes) > MOST_CAPTIONS:
        return "dots"
    if len(boxes) > MOST_CAPTIONS:
        return "boxes"
    font = _font(drawn)
    captions = np.array(
        [_caption(x, box, font, drawn)[1] for x, box in zip(detections, boxes, strict=True)]
    )
    covered = intersection_over_area(boxes[:, None], captions.reshape(1, -1, 4)).sum(axis=1)
    return "boxes" if np.count_nonzero(covered > 0.1) > len(boxes) / 5 else "captions"


def draw_detections(
    pixels: Pixels, size: Size, detections: Sequence[Detection], classes: Sequence[str], style: str
) -> Image.Image:
    """`pixels` show an image of this `size`. The best boxes are on top."""
    image = Image.fromarray(pixels)
    pen, font = ImageDraw.Draw(image, "RGBA"), _font(image.size)
    boxes = rescaled(_boxes(detections), size, image.size)
    line = int(np.clip(_typical_side(boxes) / 20, 1, max(2, max(image.size) // 400)) + 0.5)
    colours = {label: _colour(number) for number, label in enumerate(classes)}
    ranked = list(zip(detections, boxes.tolist(), strict=True))[::-1]
    for (label, _, _), (x1, y1, x2, y2) in ranked:
        if style == "dots":
            radius = np.clip(min(x2 - x1, y2 - y1) / 5, 2.5, 4 * line)
            pen.circle(((x1 + x2) / 2, (y1 + y2) / 2), radius, colours[label], "black")
        else:
            pen.rectangle((x1, y1, x2, y2), outline=colours[label], width=line)
    if style == "captions":
        texts = [(x.label, *_caption(x, box, font, image.size)) for x, box in ranked]
    else:  # a legend names the classes instead
        texts, height = [], _line_height(font)
        counts = Counter(detection.label for detection in detections).most_common(_LEGEND_ROWS)
        for row, (label, count) in enumerate(counts):
            text = f" {_one_line(label)}: {count:,} "
            texts.append((label, text, (0, row * height, font.getlength(text), (row + 1) * height)))
    for label, text, place in texts:
        pen.rectangle(place, (*colours[label], 180))
        pen.text(place[:2], text, "black", font)
    return image


def _one_line(label: str) -> str:
    return " ".join(label.split())


def _caption(
    detection: Detection, box: Sequence[float], font: ImageFont.FreeTypeFont, size: Size
) -> tuple[str, tuple[float, float, float, float]]:
    """Its text and its place: above the box or, at the image's top, below it."""
    text = f" {_one_line(detection.label)} {detection.score:.2f} "
    width, height = font.getlength(text), _line_height(font)
    x, y = max(min(box[0], size[0] - width), 0), box[1] - height
    if y < 0:
        y = box[3] if box[3] + height <= size[1] else 0
    return text, (x, y, x + width, y + height)


@functools.lru_cache(8)
def _font(size: Size) -> ImageFont.FreeTypeFont:
    return cast(ImageFont.FreeTypeFont, ImageFont.load_default(max(11, max(size) // 80)))


def _line_height(font: ImageFont.FreeTypeFont) -> int:
    return sum(font.getmetrics())


def _colour(number: int) -> tuple[int, ...]:
    hue = (0.15 + number * 0.618) % 1  # the golden ratio keeps any number of hues apart
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.75, 1))


def _boxes(detections: Sequence[Detection]) -> Floats:
    return np.array([detection.box for detection in detections]).reshape(-1, 4)


def _typical_side(boxes: Floats) -> float:
    return max(float(np.median(areas(boxes))), 1e-6) ** 0.5 if len(boxes) else np.inf
