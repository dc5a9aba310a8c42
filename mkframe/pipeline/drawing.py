"""Boxes drawn on an image."""

import colorsys
import itertools
import os
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mkframe.data.images import Scaling, read_image
from mkframe.pipeline.model import DRAWN, Detection

LONG_SIDE = 1600
_THREADS = min(os.cpu_count() or 1, 8)


def drawn(
    results: Iterable[tuple[Path, list[Detection]]], folder: Path, classes: Sequence[str]
) -> Iterator[tuple[Path, list[Detection]]]:
    """Pass the results on, while threads draw them into the folder.

    No drawing replaces its original, or another of the same call.
    """

    def save(path: Path, detections: Sequence[Detection], name: str) -> None:
        draw_detections(path, detections, classes).save(folder / name, quality=90)

    taken: set[str] = set()
    pending: deque[Future[None]] = deque()
    # Reading an image changes the warning filters, which threads may restore out of turn.
    with warnings.catch_warnings(), ThreadPoolExecutor(_THREADS) as threads:
        for path, detections in results:
            numbered = (f"{path.stem}-{number}{DRAWN}" for number in itertools.count(2))
            names = itertools.chain([path.stem + DRAWN], numbered)
            name = next(name for name in names if name.casefold() not in taken)
            taken.add(name.casefold())
            pending.append(threads.submit(save, path, detections, name))
            if len(pending) > _THREADS:
                pending.popleft().result()
            yield path, detections
        for drawing in pending:
            drawing.result()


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
