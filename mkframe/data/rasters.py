"""An open image, of which any window can be read at any scale."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from mkframe.data import images
from mkframe.data.images import ImageLike, Opened
from mkframe.data.tiles import Size, Window
from mkframe.ops.arrays import Pixels
from mkframe.runtime.accounting import attributed_to

_FILTER_REACH = 3
"""In pixels of the result: the bicubic filter looks this far, with one to spare."""


class Raster:
    """A window's pixels do not depend on what was read before it."""

    def __init__(self, opened: Opened, name: str) -> None:
        self._opened, self.name = opened, name
        self.info, self.size, self.windows = opened.info, opened.info.size, opened.windows
        self._decoded: dict[int, Image.Image] = {}

    def whole(self, size: Size) -> Pixels:
        """All of it, scaled to this size."""
        with attributed_to("decoding", self.name), images.decoding(self.name):
            return images.scaled_pixels(self._opened, size)

    def overview(self, size: Size) -> Pixels:
        """The same for display, where the damaged part of a TIFF is black."""
        if not self.windows:
            return self.whole(size)
        pixels = self.windows.read((0, 0, *self.size), images.reduction(self.size, size))
        return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))

    def read(self, size: Size, window: Window) -> Pixels | None:
        """A window of the image as scaled to `size`. None if it is blank, with one colour."""
        if not self.windows and window == (0, 0, *size):
            pixels = self.whole(size)
        else:
            with attributed_to("decoding", self.name), images.decoding(self.name):
                if not (source := self._source(size, window)):
                    return None
                wanted = window[2] - window[0], window[3] - window[1]
                pixels = np.asarray(source[0].resize(wanted, Image.Resampling.BICUBIC, source[1]))
        blank = not (pixels[0] != pixels[0, 0]).any() and not (pixels[1:] != pixels[0]).any()
        return None if blank else pixels

    def _source(
        self, size: Size, window: Window
    ) -> tuple[Image.Image, tuple[float, float, float, float]] | None:
        """Pixels that hold the window at its resolution or a higher one, and its place in them."""
        step = images.reduction(self.size, size)
        if not self.windows:
            image = self._upright(size, step)
            x1, y1, x2, y2 = (np.multiply(window, image.size * 2) / (size * 2)).tolist()
            return image, (x1, y1, x2, y2)
        box = np.multiply(window, self.size * 2) / (size * 2)
        reach = _FILTER_REACH * max(self.size[0] / size[0], self.size[1] / size[1], 1)
        near = np.maximum((box[:2] - reach) // step, 0).astype(int) * step
        far = np.minimum(np.ceil((box[2:] + reach) / step).astype(int) * step, self.size)
        around = (*near.tolist(), *far.tolist())
        if self.windows.is_blank(around):
            return None
        x1, y1, x2, y2 = ((box - np.tile(near, 2)) / step).tolist()
        return Image.fromarray(self.windows.read(around, step)), (x1, y1, x2, y2)

    def _upright(self, size: Size, step: int) -> Image.Image:
        """A JPEG decodes faster at a half, a quarter or an eighth of its size."""
        level = min(int(math.log2(step)), 3) if self._opened.drafts else 0
        if level not in self._decoded:
            least = max(self.size[0] >> level, 1), max(self.size[1] >> level, 1)
            self._decoded = {level: images.upright_image(self._opened, least)}
        return self._decoded[level]


@contextmanager
def open_raster(source: ImageLike, *, whole: bool = False) -> Iterator[Raster]:
    """If it must be `whole`, a JPEG or PNG that has lost pixels is an error."""
    name = "the image" if isinstance(source, np.ndarray | Image.Image) else str(Path(source))
    with images.open_image(source, whole=whole) as opened:
        yield Raster(opened, name)
