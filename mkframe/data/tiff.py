"""TIFF as instruments write it: several pages, many bands, and any number type."""

import functools
import io
import os
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from mkframe.errors import UNDECODABLE
from mkframe.ops.arrays import Array

_GDAL_NODATA = 42113
_PLAIN_VALUES = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)


def find_page(file: Any, number: int) -> tuple[Any, int]:
    """A page, counted from 1, and how many there are. Thumbnails and masks do not count."""
    opened = TiffFile(file)
    if isinstance(file, io.BytesIO):
        places = _full_pages(opened)
    else:
        status = os.fstat(file.fileno())
        places = _full_pages_of(file.name, (status.st_ino, status.st_size, status.st_mtime_ns))
    offset, place = places[number - 1]
    opened.filehandle.seek(offset)
    return TiffPage(opened, place), len(places)


@functools.lru_cache(8)
def _full_pages_of(name: str, version: object) -> list[tuple[int, int]]:
    """Remembered, or a stack would be searched once for each of its pages."""
    with TiffFile(name) as opened:
        return _full_pages(opened)


def _full_pages(opened: TiffFile) -> list[tuple[int, int]]:
    """If the list of pages breaks off, the last is one past the file's end."""
    full, file = [], opened.filehandle
    try:
        for number, page in enumerate(x.aspage() for x in opened.pages):
            if not (page.is_reduced or page.is_mask):
                full.append((page.offset, number))
        file.seek(opened.pages.next_page_offset or 0)
        ends = file.read(opened.tiff.offsetsize) == bytes(opened.tiff.offsetsize)
    except UNDECODABLE:
        ends = False
    return (full or [(opened.pages.first.offset, 0)]) + [(file.size, len(full))] * (not ends)


def bands(page: Any) -> int:
    """Alpha does not count, and CMYK counts as three."""
    if page.photometric not in _PLAIN_VALUES:
        return 3
    return page.samplesperpixel - sum(x != EXTRASAMPLE.UNSPECIFIED for x in page.extrasamples)


def has_plain_values(page: Any) -> bool:
    return page.photometric in _PLAIN_VALUES and page.bitspersample >= 8


def is_ordinary(page: Any) -> bool:
    """Whether it is left to Pillow, which knows palettes, CMYK and fax codes."""
    if not has_plain_values(page):
        return True
    usual_bands = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    first = page.index == 0  # Pillow reaches a later page only through all those before it
    return first and page.dtype == np.uint8 and bands(page) == usual_bands


def first_bands(page: Any) -> Array:
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return shown(page, planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1))


def shown(page: Any, values: Array) -> Array:
    """(height, width, 1 to 3) of some of its values, with NaN where it declares to have no data."""
    values = values[..., : min(bands(page), 3)]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return ~values if values.dtype.kind in "iu" else -values
    if _GDAL_NODATA in page.tags and values.dtype != np.uint8:
        return np.where(values == page.nodata, np.float32("nan"), values)
    return values
