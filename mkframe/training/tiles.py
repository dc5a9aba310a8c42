"""Training on tiles: where the objects would be too small in a whole image, or there is but one.

The tiles become image files in the cache, and so the rest of training knows nothing of them.
"""

import dataclasses
import functools
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from mkframe.data.annotations import Object, Record, Split, boxes_of
from mkframe.data.census import Census
from mkframe.data.rasters import open_raster
from mkframe.data.tiles import Size, Tile, Tiling
from mkframe.ops.boxes import intersection_over_area, rescaled
from mkframe.pipeline.resolution import Resolution
from mkframe.pipeline.tiled import CONTEXT, Plan
from mkframe.recipe.schema import Recipe
from mkframe.runtime.cache import Cache, key_of, seeded_rng
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.statefile import atomic_write
from mkframe.runtime.workers import Workers, batches

TOO_SMALL = 16
"""Tiles are used if one box in ten would have a shorter side than this, in working pixels."""
MOST_ZOOM, LEAST_GAIN = 3.0, 1.3
SIDES = (160, 512, 1280)
"""Of a tile: the least, the usual and the most."""
FEWEST_GROUPS, FEWEST_TILES, FEWEST_OBJECTS = 5, 10, 10
"""Fewer unlike images are split by area, into this many tiles, if they hold this many objects."""
MOSTLY_WHOLE = 0.75
"""An object with less of its area in a tile is no example."""
EMPTY_TILES = 200
"""Of the tiles without an object, this many are learned from, and one for each tile with one."""
_TILES_AT_ONCE = 64


def with_tiles(recipe: Recipe, records: Sequence[Record], classes: Collection[str]) -> Recipe:
    """The recipe with `tile_zoom` and the tiles' size, if it suits the data to train on tiles."""
    if recipe.suit_data:
        recipe = recipe.filled({"tile_zoom": _zoom(recipe, records, classes)})
    if recipe.tile_zoom is None:
        return recipe
    overlap = _overlap(Resolution.of(records, classes, recipe.tile_zoom))
    least, usual, most = SIDES
    side = int(np.clip(32 * np.ceil(4 * overlap / 32), usual, most))
    sizes = [Plan.zoomed(_size(record), recipe.tile_zoom) for record in records]
    while _is_split_by_area(records) and side - 32 >= max(least, 2.5 * overlap):
        if sum(map(Tiling(side, overlap).count, sizes)) >= FEWEST_TILES:
            break
        side -= 32
    return recipe.filled({"image_size": side}).model_copy(update={"enlarge": False})


def _zoom(recipe: Recipe, records: Sequence[Record], classes: Collection[str]) -> float | None:
    census = Census.of(records, classes, recipe.small_box)
    if not len(census.sides):
        return None
    size = recipe.filled({"image_size": census.image_size}).image_size
    zoom = min(recipe.small_box / census.small(census.pixels), MOST_ZOOM)
    whole = size / float(np.median([max(_size(record)) for record in records]))
    too_small = census.small(census.sides) * size < TOO_SMALL and zoom > LEAST_GAIN * whole
    alone = len({x.digest for x in records}) == 1 and len(census.sides) >= FEWEST_OBJECTS
    return float(f"{max(zoom, min(whole, 1)):.2g}") if too_small or alone else None


class Place(NamedTuple):
    image: int
    tile: Tile


@dataclass(frozen=True)
class TiledSplit:
    tiles: Split
    places: Mapping[str, Place]
    """By a tile's id."""
    plans: Sequence[Plan]
    """For each image of the original split."""

    @classmethod
    def of(
        cls, split: Split, recipe: Recipe, resolution: Resolution, cache: Cache, workers: Workers
    ) -> TiledSplit:
        tiling = Tiling(recipe.image_size, min(_overlap(resolution), recipe.image_size // 2))
        plans = [Plan(Plan.zoomed(_size(x), resolution.zoom), tiling) for x in split.records]
        by_area = _is_split_by_area(split.records)
        cut = [
            (record, Place(number, tile))
            for number, (whole, plan) in enumerate(zip(split.records, plans, strict=True))
            for record, tile in _cut(whole, plan, cache, by_area)
        ]
        empty = sorted({x.digest for x, _ in cut if all(y.difficult for y in x.objects or ())})
        wanted = EMPTY_TILES + len(cut) - len(empty)
        spare = set(seeded_rng(recipe.seed).permutation(empty)[wanted:].tolist())
        cut = [(record, place) for record, place in cut if record.digest not in spare]

        missing = defaultdict(list)
        for record, (image, tile) in cut:
            if not _path(record).exists():
                missing[image].append((tile, _path(record)))
        tasks = [
            functools.partial(_write, _path(split.records[image]), plans[image].size, some)
            for image, tiles in missing.items()
            for some in batches(tiles, _TILES_AT_ONCE)
        ]
        workers.run("Cutting tiles", tasks)
        cut = [(record, place) for record, place in cut if _path(record).exists()]
        tiles = dataclasses.replace(split, records=tuple(record for record, _ in cut))
        return cls(tiles, {record.id: place for record, place in cut}, plans)


def tile_objects(objects: Sequence[Object], tile: Tile) -> tuple[Object, ...]:
    """The objects that reach into a tile, in its pixels.

    Each is an example in one tile alone, so that no fold learns another's objects. Elsewhere it is
    ignored, and where it is cut, so is any box on its remains: see `may_be_negative`.
    """
    boxes = boxes_of(objects)
    shares = intersection_over_area(boxes, np.array(tile.window))
    inside = np.clip(boxes - tile.origin, 0, np.tile(tile.window[2:], 2) - tile.origin).tolist()
    claimed, kept = tile.claims(boxes, 0), []
    for row in np.flatnonzero(shares).tolist():
        item, is_cut = objects[row]._replace(box=tuple(inside[row])), bool(shares[row] < 0.999)
        if not claimed[row] or shares[row] < MOSTLY_WHOLE:
            item = item._replace(difficult=True, crowd=item.crowd or is_cut)
        kept.append(item._replace(truncated=item.truncated or is_cut))
    return tuple(kept)


def _cut(whole: Record, plan: Plan, cache: Cache, by_area: bool) -> Iterator[tuple[Record, Tile]]:
    listed = whole.objects or ()
    boxes = rescaled(boxes_of(listed), _size(whole), plan.size)
    objects = [x._replace(box=tuple(box)) for x, box in zip(listed, boxes.tolist(), strict=True)]
    key = source_digest(open_raster.__module__), whole.digest, plan.size
    folder = cache.entry(key).path.with_suffix("")
    if folder.exists():
        os.utime(folder)  # the cache's pruning goes by the time of last use
    for tile in plan.tiles(whole.id):
        x1, y1, x2, y2 = tile.window
        digest = key_of(key, tile.window)
        near = np.flatnonzero(intersection_over_area(boxes, np.array(tile.window))).tolist()
        record = dataclasses.replace(
            whole,
            id=f"{whole.id}@{tile.row},{tile.column}",
            path=folder / f"{digest}.png",
            objects=tile_objects([objects[row] for row in near], tile),
            size=(x2 - x1, y2 - y1),
            digest=digest,
            group=digest if by_area else whole.group,
        )
        yield record, tile


def _write(image: Path, size: Size, tiles: Sequence[tuple[Tile, Path]]) -> None:
    """A blank tile gets no file."""
    with open_raster(image) as raster:
        for tile, path in tiles:
            if (pixels := raster.read(size, tile.window)) is not None:
                with atomic_write(path) as partial:
                    Image.fromarray(pixels).save(partial, "PNG", compress_level=1)


def _is_split_by_area(records: Sequence[Record]) -> bool:
    return len({record.group or record.digest for record in records}) < FEWEST_GROUPS


def _overlap(resolution: Resolution) -> int:
    return int(np.ceil(resolution.reach)) + CONTEXT


def _size(record: Record) -> Size:
    assert record.size is not None  # `repaired` has measured the image
    return record.size


def _path(record: Record) -> Path:
    assert record.path is not None
    return record.path
