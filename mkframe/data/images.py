"""Images as they are displayed: 8-bit RGB, turned as their EXIF says."""

import functools
import hashlib
import io
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import xxhash
from PIL import ExifTags, Image

from mkframe.data import truncation
from mkframe.data.contrast import as_rgb, to_8_bits
from mkframe.errors import UNDECODABLE, ImageError
from mkframe.ops.arrays import Array, Floats, Pixels

if TYPE_CHECKING:
    from mkframe.data.tiff_windows import TiffWindows

type ImageLike = str | os.PathLike[str] | Array | Image.Image

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm"),
    *TIFF_SUFFIXES,
)
"""The suffixes of the image files that mkframe reads, in lower case."""
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".flv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".3gp", ".ogv"),
)
MAX_PIXELS = 120_000_000
MAX_WINDOWED_PIXELS = 40_000_000_000
"""For a TIFF that can be read by window."""
DECODED_AT_ONCE = 32_000_000
"""A TIFF with more pixels is read by window, even where all of it is wanted."""

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_LARGEST_STEP = 256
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


def is_video_name(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def page_path(path: Path, page: int) -> Path:
    """The name of a TIFF's page or a video's frame, from 1. A page is read like a file."""
    return path.with_name(f"{path.name}#{page}")


def file_and_page(path: Path) -> tuple[Path, int | None]:
    match = re.fullmatch(r"(?is)(.+(\.\w+))#([1-9][0-9]{0,8})", path.name)
    if match and match[2].lower() in TIFF_SUFFIXES + VIDEO_SUFFIXES:
        return path.with_name(match[1]), int(match[3])
    return path, None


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


class Opened(NamedTuple):
    info: ImageInfo
    decode: Callable[[tuple[int, int]], Image.Image]
    """Gives the stored pixels, at no less than a (width, height)."""
    drafts: bool = False
    """Whether `decode` heeds that size."""
    windows: TiffWindows | None = None


def image_info(path: Path, content: bytes | None = None) -> ImageInfo:
    """What the header says.

    Given the file's `content`, it also finds `cut_short`, and makes sure that the image decodes.
    """
    with _opened(path, content) as opened, decoding(path):
        if content is not None and not truncation.looks_sound(content):
            opened.decode((1, 1))
        return opened.info


def digest_and_info(path: Path) -> tuple[str, ImageInfo]:
    """Of an image that is known to decode. A TIFF need not fit in memory."""
    with decoding(path):
        if (content := content_of(path)) is not None:
            return xxhash.xxh3_128_hexdigest(content), image_info(path, content)
        name, page = file_and_page(path)
        with _opened(path, None) as opened, name.open("rb") as file:
            opened.decode((1, 1))
            hasher = functools.partial(xxhash.xxh3_128, seed=(page or 1) - 1)
            return hashlib.file_digest(file, cast(Any, hasher)).hexdigest(), opened.info


def image_size(path: Path, content: bytes | None = None) -> tuple[tuple[int, int], bool]:
    """The displayed (width, height), and whether EXIF swapped them."""
    info = image_info(path, content)
    return info.size, info.swapped


def read_image(source: ImageLike, scaling: Scaling) -> tuple[Pixels, tuple[int, int]]:
    """The pixels at the working size, and the original's (width, height).

    A JPEG or PNG that is cut short is used as far as it goes.
    """
    with open_image(source) as opened, decoding(source):
        return scaled_pixels(opened, scaling.working_size(opened.info.size)), opened.info.size


@contextmanager
def open_image(source: ImageLike, *, whole: bool = False) -> Iterator[Opened]:
    """If it must be `whole`, a JPEG or PNG that has lost pixels is an error."""
    if isinstance(source, np.ndarray | Image.Image):
        yield _of_pillow(_from_array(source) if isinstance(source, np.ndarray) else source, None)
        return
    path = Path(source)
    with decoding(path):
        content = content_of(path)
    with _opened(path, content) as opened:
        with decoding(path):
            if whole and content and opened.info.cut_short and truncation.lacks_pixels(content):
                raise ImageError(
                    f"{path} is cut short, and has lost part of its pixels. Copy it again."
                )
        yield opened


def content_of(path: Path) -> bytes | None:
    """None for a TIFF, which may be larger than the memory."""
    try:
        file = file_and_page(path)[0].open("rb")
    except ValueError as error:
        raise ImageError(f"No file can be named {path.name!r}.") from error
    with file:
        return None if file.peek(4).startswith(_TIFF_STARTS) else file.read()


@contextmanager
def decoding(source: ImageLike) -> Iterator[None]:
    """Turns what a decoder raises into a message that names the file."""
    path = source if isinstance(source, str | os.PathLike) else "The image"
    try:
        yield
    except Image.DecompressionBombError as error:
        raise ImageError(
            f"{path} has over {MAX_PIXELS:,} pixels. Scale it down, or save it as a tiled TIFF, "
            f"which may have {MAX_WINDOWED_PIXELS:,}."
        ) from error
    except FileNotFoundError as error:
        raise ImageError(f"{path} does not exist.") from error
    except (PermissionError, IsADirectoryError) as error:
        raise ImageError(f"{path} cannot be read: {error.strerror}.") from error
    except UNDECODABLE as error:
        raise ImageError(f"{path} cannot be decoded as an image. Replace or remove it.") from error


@contextmanager
def _opened(path: Path, content: bytes | None) -> Iterator[Opened]:
    name, page = file_and_page(path)
    with ExitStack() as stack:
        with decoding(path):
            file: Any = name.open("rb") if content is None else io.BytesIO(content)
            stack.enter_context(file)
            start = file.read(12)
            file.seek(0)
            if start.startswith(_TIFF_STARTS):
                opened = _of_tiff(file, page)
            else:
                if start[4:8] == b"ftyp":
                    import pi_heif

                    pi_heif.register_heif_opener()
                opened = _of_pillow(Image.open(file), content)
            if math.prod(opened.info.size) > (
                MAX_WINDOWED_PIXELS if opened.windows else MAX_PIXELS
            ):
                raise Image.DecompressionBombError
        if opened.windows:
            stack.callback(opened.windows.close)
        yield opened


def _of_pillow(image: Image.Image, content: bytes | None) -> Opened:
    """Without its file's `content`, the image is the caller's, and is left as it is."""
    cut_short = content is not None and truncation.is_cut_short(content)
    drafts = content is not None and image.format in ("JPEG", "MPO")

    def decode(least: tuple[int, int]) -> Image.Image:
        if content is None:
            return image
        whole = truncation.closed(content) if cut_short else content
        if (deep := _deep_colour(image, whole)) is not None:
            return _from_array(deep)
        decoded = Image.open(io.BytesIO(whole)) if cut_short or drafts else image
        decoded.draft(None, least)  # a large JPEG decodes at a fraction of its size
        decoded.load()
        return decoded

    orientation = _orientation(image)
    size = (image.height, image.width) if orientation >= 5 else image.size
    return Opened(ImageInfo(size, orientation, cut_short=cut_short), decode, drafts)


def _deep_colour(image: Image.Image, content: bytes) -> Array | None:
    """Pillow keeps only the high byte of 16-bit colour, which holds little of a 10-bit picture."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "PPM", "JPEG2000"):
        return None
    if image.format == "PNG" and content[24] != 16:
        return None
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    return None if values is None or values.dtype == np.uint8 else values[..., 2::-1]


def _of_tiff(file: Any, number: int | None) -> Opened:
    from mkframe.data import tiff
    from mkframe.data.tiff_windows import TiffWindows, has_windows

    page, pages = tiff.find_page(file, number or 1)
    orientation = page.tags.valueof("Orientation", 1)
    size = page.imagewidth, page.imagelength
    windows = TiffWindows(page) if has_windows(page) else None

    def decode(least: tuple[int, int]) -> Image.Image:
        if windows and math.prod(size) > DECODED_AT_ONCE:
            pixels = windows.read((0, 0, *size), reduction(size, least))
            if windows.lost:
                raise EOFError
            return Image.fromarray(pixels)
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

    shown = size[::-1] if orientation in (5, 6, 7, 8) else size
    return Opened(ImageInfo(shown, pages=pages, bands=tiff.bands(page)), decode, windows=windows)


def _orientation(image: Image.Image) -> int:
    try:
        # The base method reads the header only; PNG's own would decode the whole image.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except UNDECODABLE:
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
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else as_rgb(pixels))


def reduction(size: tuple[int, int], least: tuple[int, int]) -> int:
    """The largest whole factor by which a size can shrink, and not fall under another."""
    return max(1, min(size[0] // least[0], size[1] // least[1], _LARGEST_STEP))


def scaled_pixels(opened: Opened, size: tuple[int, int]) -> Pixels:
    """The displayed image at this (width, height)."""
    stored = size[::-1] if opened.info.swapped else size
    image = _rgb(opened.decode(stored)).resize(stored, Image.Resampling.BICUBIC, reducing_gap=3)
    return np.asarray(_turned(image, opened.info.orientation))


def upright_image(opened: Opened, least: tuple[int, int]) -> Image.Image:
    """The displayed image, at no less than this (width, height)."""
    image = opened.decode(least[::-1] if opened.info.swapped else least)
    return _turned(_rgb(image), opened.info.orientation)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip them, not scale them
        image = _from_array(np.asarray(image))
    return image if image.mode == "RGB" else image.convert("RGB")
