"""`--draw`: a picture for each image, and a video for each video."""

import itertools
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mkframe.data import video
from mkframe.data.image_search import DRAWN, DRAWN_VIDEO, image_stem
from mkframe.data.images import file_and_page, is_video_name
from mkframe.data.rasters import open_raster
from mkframe.pipeline.drawing import STYLES, draw_detections, drawn_size, style_for
from mkframe.pipeline.model import Detection
from mkframe.runtime.statefile import atomic_write

type Results = Iterable[tuple[Path, list[Detection]]]

_MARK = "Drawn by mkframe"
_THREADS = min(os.cpu_count() or 1, 8)


@dataclass
class Drawings:
    """A drawing replaces nothing but a drawing of an earlier call."""

    folder: Path
    classes: Sequence[str]
    style: str = "auto"
    _taken: set[str] = field(default_factory=set)
    _numbers: dict[str, Iterator[int]] = field(
        default_factory=lambda: defaultdict(lambda: itertools.count(2))
    )

    def of(self, results: Results) -> Results:
        """Pass the results on, while they are drawn."""
        pending: deque[Future[None]] = deque()
        with ThreadPoolExecutor(_THREADS) as threads:
            for file, group in itertools.groupby(results, lambda x: file_and_page(x[0])[0]):
                if is_video_name(file):
                    yield from self._video(file, group)
                    continue
                for path, detections in group:
                    out = self._free_path(image_stem(path), DRAWN)
                    pending.append(threads.submit(self._image, path, detections, out))
                    if len(pending) > _THREADS:
                        pending.popleft().result()
                    yield path, detections
            for drawing in pending:
                drawing.result()

    def _image(self, path: Path, detections: Sequence[Detection], out: Path) -> None:
        with open_raster(path) as raster:
            size = drawn_size(raster.size, detections)
            pixels = raster.overview(size)
        style = style_for(detections, raster.size, size) if self.style == "auto" else self.style
        image = draw_detections(pixels, raster.size, detections, self.classes, style)
        image.save(out, quality=90, subsampling=0, comment=_MARK)

    def _video(self, file: Path, results: Results) -> Results:
        """So that the style does not flicker, it stays that of the most crowded frame so far."""
        style = STYLES[0] if self.style == "auto" else self.style
        with (
            atomic_write(self._free_path(file.stem, DRAWN_VIDEO)) as partial,
            video.video_writer(partial, file, _MARK) as add,
            closing(video.read_video(file)) as frames,
        ):
            for (path, detections), frame in zip(results, frames, strict=False):
                size = frame.pixels.shape[1::-1]
                if self.style == "auto":
                    style = max(style, style_for(detections, size, size), key=STYLES.index)
                image = draw_detections(frame.pixels, size, detections, self.classes, style)
                add(frame._replace(pixels=np.asarray(image)))
                yield path, detections

    def _free_path(self, stem: str, ending: str) -> Path:
        names = itertools.chain(
            [stem + ending], (f"{stem}-{n}{ending}" for n in self._numbers[stem])
        )
        name = next(
            x for x in names if x.casefold() not in self._taken and _is_free(self.folder / x)
        )
        self._taken.add(name.casefold())
        return self.folder / name


def _is_free(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not os.path.lexists(path)
    if is_video_name(path):
        return video.comment_of(path) == _MARK
    with path.open("rb") as file:
        return _MARK.encode() in file.read(100)
