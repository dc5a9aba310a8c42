"""A cascade run on an image at some zoom: on the whole of it, or tile by tile."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from mkframe.data.rasters import Raster
from mkframe.data.tiles import Size, Tile, Tiling, merged
from mkframe.errors import ImageError
from mkframe.ops.boxes import Detections, ScoredBoxes, map_boxes, rescaled_detections
from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.steps import KeepsBest

MAX_TILES = 1_000_000
LARGE_TILE = 1024
OVERLAPS_IN_TILE = 6
"""Tiles grow to this many overlaps, so that only a third of the work is done twice."""
CONTEXT = 16
"""Pixels of overlap beyond the objects' size."""


class Plan(NamedTuple):
    """How an image is looked at."""

    size: Size
    """Its working size."""
    tiling: Tiling | None = None

    @classmethod
    def fit(cls, cascade: Cascade, size: Size) -> Plan:
        return cls(cascade.scaling.working_size(size))

    @classmethod
    def at(cls, cascade: Cascade, size: Size, zoom: float) -> Plan:
        return cls(cls.zoomed(size, zoom), tiling_of(cascade))

    @staticmethod
    def zoomed(size: Size, zoom: float) -> Size:
        return max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))

    def tiles(self, name: str) -> list[Tile]:
        tiling = self.tiling or Tiling(max(self.size), 0)
        if tiling.count(self.size) > MAX_TILES:
            raise ImageError(f"{name} would have over {MAX_TILES:,} tiles. Give a lower --scale.")
        return tiling.tiles(self.size)

    def joined(
        self, cascade: Cascade, found: Mapping[Tile, Detections | None], size: Size
    ) -> Detections:
        """The tiles' detections, in the pixels of the image, which has this size."""
        with_data = {tile: own for tile, own in found.items() if own is not None}
        return rescaled_detections(merged(with_data, cascade.classes), self.size, size)


def tiling_of(cascade: Cascade) -> Tiling:
    """Tiles stay near the training images' size if a step or a channel depends on that."""
    side, overlap = cascade.scaling.long_side, math.ceil(cascade.learned.reach) + CONTEXT
    capped = any(isinstance(x.component, KeepsBest) and x.component.keep for x in cascade.steps)
    may_grow = not capped and all(x.component.is_local for x in cascade.channels.values())
    wanted = min((OVERLAPS_IN_TILE if may_grow else 2) * overlap, max(2 * side, LARGE_TILE))
    return Tiling(max(side, wanted), min(overlap, max(side, wanted) // 2))


def detect_tile(cascade: Cascade, raster: Raster, size: Size, tile: Tile) -> Detections | None:
    """The boxes that a tile claims, in the image at the working `size`. None if it is blank."""
    if (pixels := raster.read(size, tile.window)) is None:
        return None
    origin = tile.origin
    # The later steps, which cost most for each box, skip the candidates of the neighbours.
    found = cascade.detect(
        pixels, pixels.shape[1::-1], raster.name, wanted=lambda x: tile.claims(x + origin, 0.4)
    )
    return claimed(found, tile)


def claimed(found: Detections, tile: Tile) -> Detections:
    """Of the boxes in a tile's own pixels, those that it claims, in the image's."""
    moved = map_boxes(lambda x: ScoredBoxes(x.boxes + tile.origin, x.scores), found)
    return map_boxes(lambda x: x[tile.claims(x.boxes)], moved)
