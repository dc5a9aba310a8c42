"""A cascade run on files and frames of any size, on the workers."""

import functools
import inspect
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from mkframe.data import video
from mkframe.data.images import (
    ImageInfo,
    ImageLike,
    file_and_page,
    image_info,
    is_video_name,
    page_path,
)
from mkframe.data.rasters import Raster, open_raster
from mkframe.data.tiles import Size, Tile
from mkframe.errors import DamagedFileError, ImageError
from mkframe.ops.boxes import Detections
from mkframe.pipeline.cascade import Cascade, TrainedChannel, TrainedStep
from mkframe.pipeline.scales import Choice, Scale, Search, candidates, plan_at, scale_name
from mkframe.pipeline.tiled import detect_tile
from mkframe.runtime import statefile
from mkframe.runtime.cache import Cache, key_of
from mkframe.runtime.fingerprint import package_digest
from mkframe.runtime.pools import WorkersLike, start_workers
from mkframe.runtime.workers import BATCH, Task, Workers, batches

log = logging.getLogger(__name__)

FEW_IMAGES = 64
"""Fewer may not keep all workers busy, and so their tiles are shared out."""
MANY_TILES = 64
"""From here on they are shared out in any case, and kept so that a killed run continues."""
FRAMES_AT_ONCE = 4
_TILES_AT_ONCE, _MOST_TASKS = 4, 2000
_PIXELS_FOR_A_WORKER = 3e6
"""Less work than this takes no longer than starting one."""
_LONGEST_GAP = 16
"""In frames, between two looks for a video's scale."""


class Scanned(NamedTuple):
    found: Detections | None
    """None if nothing could be read."""
    error: ImageError | None = None
    info: ImageInfo | None = None
    choice: Choice = Choice("fit")
    time: float | None = None
    """Of a video's frame, in seconds."""


class _Pending(NamedTuple):
    """An image whose scale is chosen, and whose tiles are yet to be shared out."""

    info: ImageInfo
    choice: Choice
    by_window: bool
    in_strips: bool


class Part(NamedTuple):
    found: list[Detections | None]
    damaged: bool


def scan_image(cascade: Cascade, image: ImageLike, choice: Scale | Choice) -> Scanned:
    """In this process."""
    result = _scan(cascade, image, choice, whole=True, most_tiles=math.inf)
    assert isinstance(result, Scanned)
    return result


def scan_files(
    cascade: Cascade,
    files: Sequence[Path],
    scale: Scale,
    workers: WorkersLike | Workers,
    *,
    whole: bool,
) -> Iterator[tuple[Path, Scanned]]:
    """A result for each image and each frame of a video. `whole` is as for `open_raster`."""
    few = len(files) < FEW_IMAGES
    loads = [_load(cascade, x, scale) if few or is_video_name(x) else 0.5 for x in files]
    with ExitStack() as stack:
        if not isinstance(pool := workers, Workers):
            pool = stack.enter_context(start_workers(pool, math.ceil(sum(loads))))
        scan = _Scan(cascade, files, pool, stack)
        for are_videos, group in itertools.groupby(files, is_video_name):
            if are_videos:
                for path in group:
                    yield from _scan_video(cascade, path, scale, pool)
                continue
            paths = list(group)
            size = 1 if max(loads) > 0.5 else max(2, min(BATCH, len(paths) // 16))
            most = _TILES_AT_ONCE if pool.count > 1 and len(paths) < 2 * pool.count else MANY_TILES
            tasks = [
                # A cluster's workers start in other folders.
                functools.partial(_scan_batch, cascade, x, scale, whole, most)
                for x in batches([path.absolute() for path in paths], size)
            ]
            results = itertools.chain.from_iterable(pool.stream("Detecting", tasks))
            for path, result in zip(paths, results, strict=True):
                yield path, scan.finished(path, result) if isinstance(result, _Pending) else result


def scan_frames(
    cascade: Cascade, frames: Iterable[ImageLike], scale: Scale, pool: Workers, count: int = 0
) -> Iterator[Scanned]:
    """Frames of one size share their evidence, which is gathered until it settles the scale."""
    at_once = FRAMES_AT_ONCE if pool.executor else 1
    failure: list[ImageError] = []

    def chosen() -> Iterator[tuple[ImageLike, Choice]]:
        searches: dict[Size, Search] = {}
        try:
            for number, frame in enumerate(frames):
                with open_raster(frame) as raster:
                    is_new = raster.size not in searches
                    search = searches.setdefault(
                        raster.size, Search(cascade, candidates(cascade, raster.size, scale))
                    )
                    is_due = number.bit_count() == 1 or number % _LONGEST_GAP == 0
                    if is_new or (is_due and not search.is_settled):
                        search.look_at(raster)
                # A camera may write its next frame over this one.
                held = isinstance(frame, np.ndarray | Image.Image)
                yield frame.copy() if held else Path(frame).absolute(), search.choice()  # type: ignore
        except ImageError as error:  # the frames before it are still on their way
            failure.append(error)

    waiting = chosen()
    groups = iter(lambda: list(itertools.islice(waiting, at_once)), [])
    tasks = (functools.partial(_scan_frames, cascade, group) for group in groups)
    for results in pool.stream("Detecting", tasks, total=-(-count // at_once)):
        yield from results
    if failure:
        raise failure[0]


def _scan_video(
    cascade: Cascade, path: Path, scale: Scale, pool: Workers
) -> Iterator[tuple[Path, Scanned]]:
    times: list[float] = []

    def frames() -> Iterator[ImageLike]:
        for frame in video.read_video(path):
            times.append(frame.time)
            yield frame.pixels

    try:
        for n, result in enumerate(
            scan_frames(cascade, frames(), scale, pool, video.frame_count(path))
        ):
            yield page_path(path, n + 1), result._replace(time=times[n])
    except ImageError as error:
        yield path, Scanned(None, error)


def _load(cascade: Cascade, path: Path, scale: Scale) -> float:
    """How many workers a file can keep busy."""
    if is_video_name(path):
        return max(video.frame_count(path) or 1000, 50) / 50
    with suppress(ImageError):
        size = image_info(path).size
        scales = candidates(cascade, size, scale)
        plan = plan_at(cascade, size, 1.0 if 1 in scales else scales[0])
        return max(math.prod(plan.size) / _PIXELS_FOR_A_WORKER, 0.5)
    return 0.5


@dataclass
class _Scan:
    cascade: Cascade
    files: Sequence[Path]
    pool: Workers
    stack: ExitStack

    def finished(self, path: Path, pending: _Pending) -> Scanned:
        plan = plan_at(self.cascade, pending.info.size, pending.choice.scale)
        tiles = plan.tiles(str(path))
        runs = _runs(tiles, pending, self.pool.count)
        tasks = [
            functools.partial(scan_tiles, self.cascade, path.absolute(), plan.size, run)
            for run in runs
        ]
        title = f"{path.name}, {len(tiles):,} tiles at scale {scale_name(pending.choice.scale)}"
        damaged = False
        found: dict[Tile, Detections | None] = {}
        if len(tiles) > MANY_TILES and self._unfinished:
            status = file_and_page(path)[0].stat()
            key = key_of(str(path.absolute()), status.st_size, status.st_mtime_ns, plan, len(runs))
            parts = self._kept(title, tasks, self._unfinished, key)
        else:
            parts = self.pool.stream(title, tasks)
        for run, part in zip(runs, parts, strict=True):
            found |= dict(zip(run, part.found, strict=True))
            damaged |= part.damaged
        return _joined(self.cascade, str(path), pending.info, pending.choice, found, damaged)

    def _kept(
        self, title: str, tasks: Sequence[Task[Part]], cache: Cache, key: str
    ) -> Iterator[Part]:
        """The tasks' results, of which an interrupted run may have left the first ones."""
        done = 0
        with suppress(DamagedFileError):
            while done < len(tasks):
                yield Part(*cache.entry(key, done).read())
                done += 1
        so_far = f", of which an earlier run did {100 * done // len(tasks)}%" * bool(done)
        log.info("Detecting in %s%s", title, so_far)
        for number, part in enumerate(self.pool.stream(title, tasks[done:]), done):
            cache.entry(key, number).write(list(part))
            yield part

    @functools.cached_property
    def _unfinished(self) -> Cache | None:
        """It is emptied once all files are done."""
        parts: list[TrainedChannel | TrainedStep] = [
            *self.cascade.channels.values(),
            *self.cascade.steps,
        ]
        model = [(repr(x.component), statefile.digest(x.state.shared)) for x in parts]
        files = [str(x.absolute()) for x in self.files]
        try:
            code = [Path(inspect.getfile(type(x.component))).stat().st_mtime_ns for x in parts]
            key = key_of(model, files, code, package_digest("mkframe"))
            return self.stack.enter_context(Cache.default().scratch(key))
        except OSError, TypeError:  # no cache to write to, or a component that has no file
            return None


def _runs(tiles: Sequence[Tile], pending: _Pending, workers: int) -> list[Sequence[Tile]]:
    """The tiles of each task. Those that need the same pixels decoded stay together."""
    if not pending.by_window:
        return batches(tiles, -(-len(tiles) // workers))
    if pending.in_strips and len(tiles) > MANY_TILES:
        return batches(tiles, tiles[-1].column + 1)
    return batches(
        tiles, max(_TILES_AT_ONCE if len(tiles) > MANY_TILES else 1, len(tiles) // _MOST_TASKS)
    )


def _scan_batch(
    cascade: Cascade, paths: Sequence[Path], scale: Scale, whole: bool, most_tiles: int
) -> list[Scanned | _Pending]:
    return [_scan(cascade, path, scale, whole, most_tiles) for path in paths]


def _scan_frames(cascade: Cascade, frames: Sequence[tuple[ImageLike, Choice]]) -> list[Scanned]:
    return [scan_image(cascade, frame, choice) for frame, choice in frames]


def scan_tiles(cascade: Cascade, path: Path, size: Size, tiles: Sequence[Tile]) -> Part:
    try:
        with open_raster(path) as raster:
            return Part([detect_tile(cascade, raster, size, x) for x in tiles], _is_damaged(raster))
    except ImageError:
        return Part([None] * len(tiles), True)


def _scan(
    cascade: Cascade, image: ImageLike, choice: Scale | Choice, whole: bool, most_tiles: float
) -> Scanned | _Pending:
    try:
        with open_raster(image, whole=whole) as raster:
            found: dict[Tile, Detections | None] = {}
            if not isinstance(choice, Choice):
                search = Search(cascade, candidates(cascade, raster.size, choice))
                search.look_at(raster)
                choice = search.choice()
                found = search.found.get(choice.scale, {})
            plan = plan_at(cascade, raster.size, choice.scale)
            if not plan.tiling and not choice.searched:
                detections = cascade.detect(raster.whole(plan.size), raster.size, raster.name)
                return Scanned(detections, None, raster.info, choice)
            left = [tile for tile in plan.tiles(raster.name) if tile not in found]
            if len(left) > most_tiles:
                windows = raster.windows
                in_strips = windows is not None and windows.in_strips
                return _Pending(raster.info, choice, windows is not None, in_strips)
            found |= {tile: detect_tile(cascade, raster, plan.size, tile) for tile in left}
            return _joined(cascade, raster.name, raster.info, choice, found, _is_damaged(raster))
    except ImageError as error:
        return Scanned(None, error)


def _is_damaged(raster: Raster) -> bool:
    return bool(raster.windows and raster.windows.lost)


def _joined(
    cascade: Cascade,
    name: str,
    info: ImageInfo,
    choice: Choice,
    found: dict[Tile, Detections | None],
    damaged: bool,
) -> Scanned:
    detections = plan_at(cascade, info.size, choice.scale).joined(cascade, found, info.size)
    if not damaged:
        return Scanned(detections, None, info, choice)
    if not any(found.values()):
        return Scanned(None, ImageError(f"{name} cannot be decoded. Replace or remove it."))
    message = f"{name} is cut short or damaged. Only the part that can be read is counted."
    return Scanned(detections, ImageError(message), info, choice)
