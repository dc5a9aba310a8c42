"""What `mkframe serve` does for each upload: `detect`, on workers that keep the model loaded."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
import numpy as np

from mkframe.data.image_search import find_images
from mkframe.data.results import json_files
from mkframe.errors import ImageError
from mkframe.pipeline.contracts.registry import PluginFiles
from mkframe.pipeline.model import Model, load
from mkframe.runtime.pools import LocalPool
from mkframe.runtime.threads import one_thread


@dataclass(frozen=True)
class Service:
    model: Model
    pool: Executor

    def detect(self, file: Path, name: str, min_score: float | None) -> list[dict[str, Any]]:
        """`detect`'s lines for a file, as if it had this name. Threads may call it at once."""
        results = []
        for path, found in self.model.detect_found(find_images(file), min_score, self.pool):
            if isinstance(found, ImageError):
                raise ImageError(str(found).replace(str(file), name))
            results.append((Path(name + path.name.removeprefix(file.name)), found))
        return list(map(json.loads, json_files.as_lines(results)))


@contextmanager
def service(
    model: str | os.PathLike[str] | Model, workers: int | None, plugins: PluginFiles
) -> Iterator[Service]:
    detector = model if isinstance(model, Model) else load(model, plugins)
    detector.detect(np.zeros((64, 64, 3), np.uint8))  # a model that cannot detect is refused now
    with one_thread(), LocalPool(workers or loky.cpu_count()) as pool:
        yield Service(detector, pool)
