"""What `mkframe serve` does for each upload: `detect`, on workers that keep the model loaded."""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
import numpy as np

from mkframe.data.image_search import find_images
from mkframe.data.images import MAX_PIXELS, image_info
from mkframe.data.results import json_files
from mkframe.errors import ImageError
from mkframe.pipeline.contracts.registry import PluginFiles
from mkframe.pipeline.model import Model, load
from mkframe.pipeline.scales import Scale, checked_scale
from mkframe.pipeline.scanning import scan_image
from mkframe.runtime.pools import LocalPool
from mkframe.runtime.threads import one_thread
from mkframe.runtime.workers import Workers


@dataclass(frozen=True)
class Service:
    model: Model
    scale: Scale
    pool: Workers

    def detect(self, file: Path, name: str, min_score: float | None) -> list[dict[str, Any]]:
        """`detect`'s lines for a file, as if it had this name. Threads may call it at once."""
        pages, results = find_images(file), []
        with _named(file, name):
            # A small file may claim a vast image, which would hold the workers for hours.
            if sum(math.prod(image_info(page).size) for page in pages) > MAX_PIXELS:
                raise ImageError(f"{file} has over {MAX_PIXELS:,} pixels. Use `mkframe detect`.")
            for path, found in self.model.detect_found(pages, min_score, self.pool, self.scale):
                if isinstance(found, ImageError):
                    raise found
                results.append((Path(name + path.name.removeprefix(file.name)), found))
        return list(json_files.as_items(results))


@contextmanager
def _named(file: Path, name: str) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(str(error).replace(str(file), name)) from error


@contextmanager
def service(
    model: str | os.PathLike[str] | Model, scale: Scale, workers: int | None, plugins: PluginFiles
) -> Iterator[Service]:
    detector = model if isinstance(model, Model) else load(model, plugins)
    scale = checked_scale(scale)
    with one_thread(), LocalPool(workers or loky.cpu_count()) as local:
        pool = Workers(local, local.count, advance=lambda: None)
        # So no request waits for a worker to start, and a model that cannot detect is refused now.
        blank = np.zeros((64, 64, 3), np.uint8)
        trial = functools.partial(scan_image, detector.cascade, blank, "fit")
        list(pool.stream("", [trial] * pool.count))
        yield Service(detector, scale, pool)
