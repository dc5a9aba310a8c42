"""Images as a browser gets them: whole at a small size, and in tiles where the user zooms in."""

import functools
import io
import threading
from pathlib import Path

from PIL import Image

from mkframe.data.images import Scaling, image_info, read_image
from mkframe.ops.arrays import Pixels

TILE = 1024
_DECODING = threading.Lock()


def whole(path: Path, long_side: int) -> bytes:
    return _jpeg(read_image(path, Scaling(long_side))[0])


def tile(path: Path, level: int, column: int, row: int) -> bytes:
    """Each level halves the image's size."""
    long_side = -(-max(image_info(path).size) >> level)
    with _DECODING:
        pixels = _level(path, path.stat().st_mtime, long_side)
    return _jpeg(pixels[row * TILE :, column * TILE :][:TILE, :TILE])


@functools.lru_cache(2)
def _level(path: Path, _: float, long_side: int) -> Pixels:
    return read_image(path, Scaling(long_side))[0]


def _jpeg(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()
