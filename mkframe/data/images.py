"""Images as they are displayed: 8-bit RGB, turned as their EXIF says."""

import io
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import ExifTags, Image

from mkframe.data import truncation
from mkframe.data.contrast import to_8_bits
from mkframe.errors import ImageError
from mkframe.ops.arrays import Array, Floats, Pixels

ImageLike: TypeAlias = "str | os.PathLike[str] | Array | Image.Image"

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm"),
    *TIFF_SUFFIXES,
)
MAX_PIXELS = 120_000_000

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_UNDECODABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, LookupError, RuntimeError, TypeError),
    *(ArithmeticError, struct.error, zlib.error),
)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def page_path(path: Path, page: int) -> Path:
    """The name of one page of a TIFF, counted from 1. It is read like a file's."""
    return path.with_name(f"{path.name}#{page}")


def file_and_page(path: Path) -> tuple[Path, int | None]:
    match = re.fullmatch(r"(?is)(.+\.tiff?)#([1-9][0-9]{0,8})", path.name)
    return (path.with_name(match[1]), int(match[2])) if match else (path, None)


class Scaling(NamedTuple):
    """How images are brought to the size at which the channels see them."""

    long_side: int
    enlarge: bool = False
    """Whether smaller images are scaled to the long side too."""

    def working_size(self, size: tuple[int, int]) -> tuple[int, int]:
        scale = self.long_side / max(size)
        scale = scale if self.enlarge else min(scale, 1.0)
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class ImageInfo(NamedTuple):
    size: tuple[int, int]
    """The displayed (width, height)."""
    orientation: int = 1
    """EXIF's number for how the stored pixels are turned for display."""
    pages: int = 1
    """A file's own name stands for its first page."""
    bands: int = 3
    """Those after the third are not read."""
    cut_short: bool = False

    @property
    def swapped(self) -> bool:
        """Whether EXIF exchanges the width and the height."""
        return self.orientation >= 5

    def displayed(self, boxes: Floats) -> Floats:
        """(n, 4) boxes that were drawn on the stored pixels, moved to the displayed image."""
        corners = boxes.reshape(-1, 2, 2)[..., :: -1 if self.swapped else 1]
        flipped = [self.orientation in (2, 3, 6, 7), self.orientation in (3, 4, 7, 8)]
        return np.sort(np.where(flipped, self.size - corners, corners), axis=1).reshape(-1, 4)


class _Opened(NamedTuple):
    info: ImageInfo
    decode: Callable[[tuple[int, int]], Image.Image]
    """Gives the stored pixels, at no less than a (width, height)."""


def image_info(path: Path, content: bytes | None = None) -> ImageInfo:
    """What the header says.

    Given the file's `content`, it also finds `cut_short`, and makes sure that the image decodes.
    """
    with _opened(path, content) as (info, decode):
        if content is not None and not truncation.looks_sound(content):
            decode((1, 1))
        return info


def image_size(path: Path, content: bytes | None = None) -> tuple[tuple[int, int], bool]:
    """The displayed (width, height), and whether EXIF swapped them."""
    info = image_info(path, content)
    return info.size, info.swapped


def read_image(source: ImageLike, scaling: Scaling) -> tuple[Pixels, tuple[int, int]]:
    """The pixels at the working size, and the original's (width, height).

    A JPEG or PNG that is cut short is used as far as it goes.
    """
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        return _working_pixels(_of_pillow(source, None), scaling)
    pixels, size, _ = read_file(Path(source), scaling)
    return pixels, size


def read_file(
    path: Path, scaling: Scaling, *, whole: bool = False
) -> tuple[Pixels, tuple[int, int], ImageInfo]:
    """As `read_image`. If it must be `whole`, an image that has lost pixels is an error."""
    with _decoding(path), file_and_page(path)[0].open("rb") as file:
        content = None if file.peek(4).startswith(_TIFF_STARTS) else file.read()
    with _opened(path, content) as opened:
        if whole and content and opened.info.cut_short and truncation.lacks_pixels(content):
            raise ImageError(
                f"{path} is cut short, and has lost part of its pixels. Copy it again."
            )
        return *_working_pixels(opened, scaling), opened.info


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise ImageError(f"{path} has over {MAX_PIXELS:,} pixels. Scale it down.") from error
    except FileNotFoundError as error:
        raise ImageError(f"{path} does not exist.") from error
    except PermissionError as error:
        raise ImageError(f"{path} cannot be read: {error.strerror}.") from error
    except _UNDECODABLE as error:
        raise ImageError(f"{path} cannot be decoded as an image. Replace or remove it.") from error


@contextmanager
def _opened(path: Path, content: bytes | None) -> Iterator[_Opened]:
    name, page = file_and_page(path)
    with _decoding(path), name.open("rb") if content is None else io.BytesIO(content) as file:
        start = file.read(12)
        file.seek(0)
        if start.startswith(_TIFF_STARTS):
            info, decode = _of_tiff(file, page)
        else:
            if start[4:8] == b"ftyp":
                import pi_heif

                pi_heif.register_heif_opener()
            info, decode = _of_pillow(Image.open(file), content)
        if info.size[0] * info.size[1] > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield _Opened(info, decode)


def _of_pillow(image: Image.Image, content: bytes | None) -> _Opened:
    """Without its file's `content`, the image is the caller's, and is left as it is."""
    cut_short = content is not None and truncation.is_cut_short(content)

    def decode(least: tuple[int, int]) -> Image.Image:
        if content is None:
            return image
        whole = truncation.closed(content) if cut_short else content
        if (deep := _deep_colour(image, whole)) is not None:
            return _from_array(deep)
        decoded = Image.open(io.BytesIO(whole)) if cut_short else image
        decoded.draft(None, least)  # a large JPEG decodes at a fraction of its size
        decoded.load()
        return decoded

    orientation = _orientation(image)
    size = (image.height, image.width) if orientation >= 5 else image.size
    return _Opened(ImageInfo(size, orientation, cut_short=cut_short), decode)


def _deep_colour(image: Image.Image, content: bytes) -> Array | None:
    """Pillow keeps only the high byte of 16-bit colour, which holds little of a 10-bit picture."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "PPM", "JPEG2000"):
        return None
    if image.format == "PNG" and content[24] != 16:
        return None
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    return None if values is None or values.dtype == np.uint8 else values[..., 2::-1]


def _of_tiff(file: Any, number: int | None) -> _Opened:
    from mkframe.data import tiff

    page, pages = tiff.find_page(file, number or 1)
    orientation = page.tags.valueof("Orientation", 1)

    def decode(_: tuple[int, int]) -> Image.Image:
        if max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
            raise EOFError
        if tiff.is_ordinary(page):
            ordinary = Image.open(file)
            ordinary.seek(page.index)
            ordinary.load()  # which turns it too
            return ordinary
        if page.size > 4 * MAX_PIXELS:
            raise Image.DecompressionBombError
        return _turned(_from_array(tiff.first_bands(page)), orientation)

    size = page.imagewidth, page.imagelength
    size = size[::-1] if orientation in (5, 6, 7, 8) else size
    return _Opened(ImageInfo(size, pages=pages, bands=tiff.bands(page)), decode)


def _orientation(image: Image.Image) -> int:
    try:
        # The base method reads the header only; PNG's own would decode the whole image.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except _UNDECODABLE:
        return 1
    # Pillow turns a TIFF itself, as it loads it.
    return orientation if orientation in _TURNS and image.format != "TIFF" else 1


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _from_array(array: Array) -> Image.Image:
    if array.ndim == 2:
        array = array[..., None]
    # More bands than columns is most likely a tensor that has its bands first.
    if array.ndim != 3 or not array.size or (len(array) <= 4 < array.shape[2]):
        raise ImageError(
            f"An image array is (height, width) or (height, width, bands), not {array.shape}."
        )
    if array.dtype.kind not in "biuf":
        raise ImageError(f"An image array holds real numbers, not {array.dtype}.")
    pixels = to_8_bits(array[..., :3])
    if pixels.shape[2] == 2:
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, 1)))
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _working_pixels(opened: _Opened, scaling: Scaling) -> tuple[Pixels, tuple[int, int]]:
    info = opened.info
    working = scaling.working_size(info.size[::-1] if info.swapped else info.size)
    image = opened.decode(working)
    if image.mode.startswith(("I", "F")):  # Pillow would clip them, not scale them
        image = _from_array(np.asarray(image))
    if image.mode != "RGB":  # it would be copied
        image = image.convert("RGB")
    image = image.resize(working, Image.Resampling.BICUBIC, reducing_gap=3)
    return np.asarray(_turned(image, info.orientation)), info.size
