"""Images as a browser gets them: whole at a small size, and in tiles where the user zooms in."""

import io
import threading
from contextlib import ExitStack
from pathlib import Path

from PIL import Image

from mkframe.data.images import Scaling
from mkframe.data.rasters import Raster, open_raster
from mkframe.ops.arrays import Pixels

TILE = 1024


def overview(path: Path, long_side: int) -> bytes:
    with open_raster(path) as raster:
        return _jpeg(raster.overview(Scaling(long_side).working_size(raster.size)))


class Tiles:
    """The last image stays open, since a JPEG or PNG can only be decoded whole."""

    def __init__(self) -> None:
        self._lock, self._open = threading.Lock(), ExitStack()
        self._raster: Raster | None = None

    def read(self, path: Path, level: int, column: int, row: int) -> bytes | None:
        """Each level halves the image. None if the tile shows no more than the overview."""
        with self._lock:
            if self._raster is None or self._raster.name != str(path):
                self._raster = None
                self._open.close()
                self._raster = self._open.enter_context(open_raster(path))
            size = self._raster.size
            width, height = Scaling(-(-max(size) >> level)).working_size(size)
            x, y = column * TILE, row * TILE
            if x >= width or y >= height:
                return None
            window = x, y, min(x + TILE, width), min(y + TILE, height)
            pixels = self._raster.read((width, height), window)
        return None if pixels is None else _jpeg(pixels)


def _jpeg(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()
