"""Boxes drawn on an image."""

import colorsys
import itertools
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mkframe.data.images import Scaling, read_image
from mkframe.detection.model import DRAWN, Detection

LONG_SIDE = 1600


class Drawings:
    """A folder of drawn images. No drawing replaces its original, or another of the same call."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._classes = folder, classes
        self._taken: set[str] = set()

    def add(self, path: Path, detections: Sequence[Detection]) -> None:
        numbered = (f"{path.stem}-{number}{DRAWN}" for number in itertools.count(2))
        names = itertools.chain([path.stem + DRAWN], numbered)
        name = next(name for name in names if name.casefold() not in self._taken)
        self._taken.add(name.casefold())
        draw_detections(path, detections, self._classes).save(self._folder / name, quality=90)


def draw_detections(
    path: Path, detections: Sequence[Detection], classes: Sequence[str]
) -> Image.Image:
    """The image, at most 1600 pixels long, with the best boxes on top."""
    pixels, (width, _) = read_image(path, Scaling(LONG_SIDE))
    image = Image.fromarray(pixels)
    pen, scale = ImageDraw.Draw(image), image.width / width
    line = max(2, max(image.size) // 400)
    font = ImageFont.load_default(6 * line)
    for label, score, box in reversed(detections):
        hue = classes.index(label) * 0.618 % 1  # the golden ratio keeps any number of hues apart
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.65, 1))
        x1, y1, x2, y2 = (scale * value for value in box)
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=line)
        caption, corner = f"{label} {score:.2f}", (x1 + line, y1)
        pen.rectangle(pen.textbbox(corner, caption, font), fill=colour)
        pen.text(corner, caption, "black", font)
    return image
