"""Boxes drawn on an image."""

import colorsys
import itertools
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mkframe.data.image_search import DRAWN, image_stem
from mkframe.data.images import Scaling, read_image
from mkframe.pipeline.model import Detection

LONG_SIDE = 1600
_MARK = b"Drawn by mkframe"
_THREADS = min(os.cpu_count() or 1, 8)


def drawn(
    results: Iterable[tuple[Path, list[Detection]]], folder: Path, classes: Sequence[str]
) -> Iterator[tuple[Path, list[Detection]]]:
    """Pass the results on, while threads draw them into the folder.

    A drawing replaces nothing but a drawing of an earlier call.
    """

    def save(path: Path, detections: Sequence[Detection], name: str) -> None:
        draw_detections(path, detections, classes).save(folder / name, quality=90, comment=_MARK)

    taken: set[str] = set()
    pending: deque[Future[None]] = deque()
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
    with ThreadPoolExecutor(_THREADS) as threads:
        for path, detections in results:
            stem = image_stem(path)
            names = itertools.chain([stem + DRAWN], (f"{stem}-{n}{DRAWN}" for n in numbers[stem]))
            name = next(x for x in names if x.casefold() not in taken and _is_free(folder / x))
            taken.add(name.casefold())
            pending.append(threads.submit(save, path, detections, name))
            if len(pending) > _THREADS:
                pending.popleft().result()
            yield path, detections
        for drawing in pending:
            drawing.result()


def _is_free(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not os.path.lexists(path)
    with path.open("rb") as file:
        return _MARK in file.read(100)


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
