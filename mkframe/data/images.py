"""Images as they are displayed: 8-bit RGB, turned as their EXIF says."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageFile

from mkframe.errors import ImageError
from mkframe.ops.arrays import Array, Pixels

ImageLike: TypeAlias = "str | os.PathLike[str] | Array | Image.Image"

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")
MAX_PIXELS = 120_000_000

ImageFile.LOAD_TRUNCATED_IMAGES = True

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


class Scaling(NamedTuple):
    """How images are brought to the size at which the channels see them."""

    long_side: int
    enlarge: bool = False
    """Whether smaller images are scaled to the long side too."""

    def working_size(self, size: tuple[int, int]) -> tuple[int, int]:
        scale = self.long_side / max(size)
        scale = scale if self.enlarge else min(scale, 1.0)
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def image_size(path: Path, content: bytes | None = None) -> tuple[tuple[int, int], bool]:
    """The displayed (width, height), and whether EXIF swapped them.

    Given the file's `content`, it also makes sure that the image can be decoded.
    """
    with _opened(path, content) as image:
        swapped = _orientation(image) >= 5
        if content is not None and image.format not in ("JPEG", "MPO", "PNG"):
            image.load()  # those three are used as far as they go
        return ((image.height, image.width) if swapped else image.size), swapped


def read_image(
    source: ImageLike, scaling: Scaling, *, follow_exif: bool = True
) -> tuple[Pixels, tuple[int, int]]:
    """The pixels at the working size, and the original's (width, height)."""
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        return _working_pixels(source, source.size, scaling, follow_exif)
    with _opened(Path(source)) as image:
        size = image.size
        image.draft(None, scaling.working_size(size))  # a large JPEG decodes at a fraction of it
        return _working_pixels(image, size, scaling, follow_exif)


@contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    try:
        file = path if content is None else io.BytesIO(content)
        with warnings.catch_warnings(action="ignore"), Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise ImageError(f"{path} has over {MAX_PIXELS:,} pixels. Scale it down.") from error
    except FileNotFoundError as error:
        raise ImageError(f"{path} does not exist.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise ImageError(f"{path} cannot be decoded as an image. Replace or remove it.") from error


def _orientation(image: Image.Image) -> int:
    try:
        # The base method reads the header only; PNG's own would decode the whole image.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (OSError, ValueError, SyntaxError):
        return 1
    # Pillow turns a TIFF itself, as it loads it.
    return orientation if orientation in _TURNS and image.format != "TIFF" else 1


def _from_array(array: Array) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not array.size or array.shape[2:] not in ((), (3,), (4,)) or array.ndim < 2:
        raise ImageError(
            f"An image array is (height, width) or (height, width, 3), not {array.shape}."
        )
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    elif array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    if array.dtype != np.uint8:
        raise ImageError(
            f"An image array holds uint8, uint16 or floats in 0-1, not this {array.dtype}."
        )
    return Image.fromarray(array)


def _working_pixels(
    image: Image.Image, size: tuple[int, int], scaling: Scaling, follow_exif: bool
) -> tuple[Pixels, tuple[int, int]]:
    orientation = _orientation(image) if follow_exif else 1
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        image = _from_array(np.asarray(image).astype(np.uint16))
    if image.mode != "RGB":  # it would be copied
        image = image.convert("RGB")
    image = image.resize(scaling.working_size(size), Image.Resampling.BICUBIC, reducing_gap=3)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    return np.asarray(image), ((size[1], size[0]) if orientation >= 5 else size)
