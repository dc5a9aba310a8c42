"""A TIFF read by window, so that memory does not grow with its area."""

import functools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC

from mkframe.data import tiff
from mkframe.data.contrast import as_rgb, stretch_for
from mkframe.data.tiles import Window
from mkframe.errors import UNDECODABLE
from mkframe.ops.arrays import Array, Pixels

LARGEST_SEGMENT = 2**26
"""In values. A segment is a tile or a strip of the file, which can only be decoded whole."""
_CACHED_BYTES = 2**28
_BAND_PIXELS = 2**24
_RAW_PIXELS = 2**20
"""Strips without compression may be cut anywhere, and are read in pieces of this size."""
_SAMPLED_PIXELS = 2**23
_BLACK = np.zeros((1, 1, 3), np.uint8)


def has_windows(page: Any) -> bool:
    as_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return (
        (as_jpeg or tiff.has_plain_values(page))
        and page.imagedepth == page.tags.valueof("Orientation", 1) == 1
        and (_is_raw(page) or math.prod(page.chunks) <= LARGEST_SEGMENT)
    )


def _is_raw(page: Any) -> bool:
    return page.is_final and not page.is_tiled


class TiffWindows:
    """A segment that cannot be decoded is black, and is noted in `lost`."""

    def __init__(self, page: Any) -> None:
        self._page, self._file = page, page.parent.filehandle
        self._width, self._height = page.imagewidth, page.imagelength
        self.in_strips = not page.is_tiled
        strip = -(-_RAW_PIXELS // self._width) if _is_raw(page) else page.rowsperstrip
        self._rows = strip if self.in_strips else page.tilelength
        self._columns = self._width if self.in_strips else page.tilewidth
        self._grid = -(-self._height // self._rows), -(-self._width // self._columns)
        self._planes = min(page.shaped[0], tiff.bands(page), 3)
        self._flat: dict[tuple[bytes, ...], Pixels] = {}
        # Neighbouring windows share segments: of a file in strips, all of them.
        kept = _CACHED_BYTES // (1 if self.in_strips else 8) // (3 * self._rows * self._columns)
        self._segment = functools.lru_cache(max(kept, 2))(self._decode)
        self.lost: set[int] = set()

    def close(self) -> None:
        self._segment.cache_clear()

    def is_blank(self, window: Window) -> bool:
        """Whether all its segments have one and the same colour."""
        colours: set[bytes] = set()
        for number in self._numbers(window):
            pixels = self._segment(number)
            if pixels.size > 3 or len(colours := colours | {pixels.tobytes()}) > 1:
                return False
        return True

    def read(self, window: Window, step: int = 1) -> Pixels:
        """Each pixel is the mean of `step` × `step` of the file's."""
        x1, y1, x2, y2 = window
        rows = step * max(1, _BAND_PIXELS // (x2 - x1) // step)
        bands = (self._band((x1, y, x2, min(y + rows, y2))) for y in range(y1, y2, rows))
        return np.concatenate([_reduced(band, step) for band in bands])

    def _band(self, window: Window) -> Pixels:
        x1, y1, x2, y2 = window
        band = np.zeros((y2 - y1, x2 - x1, 3), np.uint8)
        for number in self._numbers(window):
            pixels, (x, y) = self._segment(number), self._corner(number)
            part = band[max(y - y1, 0) : y + self._rows - y1, max(x - x1, 0) :][
                :, : self._columns + min(x - x1, 0)
            ]
            if pixels.size > 3:
                part[:] = pixels[max(y1 - y, 0) : y2 - y, max(x1 - x, 0) : x2 - x]
            elif pixels.any():
                part[:] = np.tile(pixels, (part.shape[1], 1))  # whole rows copy faster
        return band

    def _numbers(self, window: Window) -> list[int]:
        x1, y1, x2, y2 = window
        return [
            row * self._grid[1] + column
            for row in range(y1 // self._rows, -(-y2 // self._rows))
            for column in range(x1 // self._columns, -(-x2 // self._columns))
        ]

    def _corner(self, number: int) -> tuple[int, int]:
        row, column = divmod(number, self._grid[1])
        return column * self._columns, row * self._rows

    def _decode(self, number: int) -> Pixels:
        """A segment of one colour comes as one pixel, and those that repeat it are not decoded."""
        try:
            stored = self._stored(number)
            if not all(stored) or stored in self._flat:
                return self._flat.get(stored, _BLACK)
            values = self._values(number, stored)
        except UNDECODABLE:
            self.lost.add(number)
            return _BLACK
        pixels = as_rgb(values if values.dtype == np.uint8 else self._stretch(values))
        if (pixels[1:] != pixels[0]).any() or (pixels[0] != pixels[0, 0]).any():
            return pixels
        if pixels.shape[:2] == (self._rows, self._columns) and len(self._flat) < 8:
            self._flat[stored] = pixels[:1, :1].copy()
        return pixels[:1, :1].copy()

    def _stored(self, number: int) -> tuple[bytes, ...]:
        """Each plane's bytes. A sparse file has none where it has no data."""
        page, parts, top = self._page, [], self._corner(number)[1]
        for plane in range(self._planes):
            if _is_raw(page):
                row = self._width * page.shaped[4] * page.dtype.itemsize
                start = page.dataoffsets[0] + (plane * self._height + top) * row
                length = min(self._rows, self._height - top) * row
            else:
                index = plane * math.prod(self._grid) + number
                start, length = page.dataoffsets[index], page.databytecounts[index]
            if start + length > self._file.size:
                raise EOFError
            self._file.seek(start)
            parts.append(self._file.read(length))
        return tuple(parts)

    def _values(self, number: int, stored: tuple[bytes, ...]) -> Array:
        page, (x, y) = self._page, self._corner(number)
        if _is_raw(page):
            dtype = page.dtype.newbyteorder(page.parent.byteorder)
            planes = [np.frombuffer(data, dtype).reshape(-1, *page.shaped[3:]) for data in stored]
        else:
            jpeg = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader}
            planes = [page.decode(data, number, **jpeg)[0][0] for data in stored]
        values = np.dstack(planes) if len(planes) > 1 else planes[0]
        values = values[: min(self._rows, self._height - y), : self._width - x]
        if len(values) < min(self._rows, self._height - y):
            raise EOFError
        return tiff.shown(page, values)

    @functools.cached_property
    def _stretch(self) -> Callable[[Array], Pixels]:
        """One for all windows, from segments all over the image. Empty ones are short."""
        numbers = np.arange(math.prod(self._grid))
        if not _is_raw(self._page):
            lengths = np.array(self._page.databytecounts[: len(numbers)])
            numbers = np.flatnonzero(lengths >= lengths.max() / 16)
        count = max(_SAMPLED_PIXELS // (self._rows * self._columns), 4)
        rows = []
        for number in np.random.default_rng(0).permutation(numbers)[:count].tolist():
            with suppress(*UNDECODABLE):
                values = self._values(number, self._stored(number))[::8].astype(np.float64)
                lacking = (0, 0), (0, self._columns - values.shape[1]), (0, 0)
                rows.append(np.pad(values, lacking, constant_values=np.nan))
        return stretch_for(np.concatenate(rows or [np.zeros((1, 1))]))


def _reduced(pixels: Array, step: int) -> Array:
    if step == 1:
        return pixels
    height, width = pixels.shape[:2]
    if height % step or width % step:
        pixels = cv2.copyMakeBorder(
            pixels, 0, -height % step, 0, -width % step, cv2.BORDER_REPLICATE
        )
    size = -(-width // step), -(-height // step)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
