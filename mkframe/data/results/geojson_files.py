"""Detections as polygons in map coordinates, for QGIS and other mapping programs."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mkframe.data.images import file_and_page, is_video_name
from mkframe.data.results.listing import Results, Times, short, source_columns
from mkframe.errors import MkframeError, abridged, import_extra

log = logging.getLogger(__name__)

_START = '{"type": "FeatureCollection", "generator": "mkframe", '
_WGS_84 = 4326


class Georeference(NamedTuple):
    transform: Any
    """An affine map, or ground control points."""
    crs: Any


def holds_detections(path: Path) -> bool:
    """Whether it is `as_geojson` in a file that no other program has saved since."""
    with path.open("rb") as file:
        return file.read(len(_START)) == _START.encode()


def georeferences(images: Sequence[Path]) -> dict[Path, Georeference]:
    """By file. If none has one, boxes stay in pixels; one file cannot hold both kinds."""
    rasterio = import_extra("rasterio", "geo", "GeoJSON")
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    found, lacking = {}, []
    for file in dict.fromkeys(file_and_page(path)[0] for path in images):
        try:
            reference = None if is_video_name(file) else _georeference(rasterio, file)
        except rasterio.errors.RasterioError:  # it is named when it is read
            continue
        if reference:
            found[file] = reference
        else:
            lacking.append(str(file))
    if found and len({bool(x.crs) for x in found.values()}) > 1:
        lacking += [str(file) for file, x in found.items() if not x.crs]
    if found and lacking:
        raise MkframeError(
            f"Some of the images have no place on the map: {abridged(lacking)}. "
            "Detect in them apart from the others."
        )
    if lacking:
        log.warning("No georeferencing, so the coordinates are pixels: %s", abridged(lacking))
    return found


def _georeference(rasterio: Any, file: Path) -> Georeference | None:
    # A virtual raster under an image's name would have GDAL open other files and addresses.
    drivers = ["GTiff", "PNG", "JPEG", "JP2OpenJPEG", "BMP", "GIF", "WEBP", "PNM"]
    with rasterio.Env(), rasterio.io.DatasetReader(file.absolute(), driver=drivers) as raster:
        if not raster.transform.is_identity:
            return Georeference(raster.transform, raster.crs)
        return Georeference(*raster.gcps) if raster.gcps[0] else None


def as_geojson(
    results: Results, references: Mapping[Path, Georeference], times: Times
) -> Iterator[str]:
    """In the images' coordinate system if they share one with an EPSG code, or else in WGS 84."""
    from rasterio import transform, warp

    codes = {crs.to_epsg(100) for crs in {x.crs for x in references.values()} if crs}
    code = (next(iter(codes)) if len(codes) == 1 else None) or _WGS_84
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{code}"}}
    yield _START + f'"crs": {json.dumps(crs)}, ' * (code != _WGS_84) + '"features": ['
    separator = "\n"
    for path, detections in results:
        if not detections:
            continue
        boxes = np.array([box for _, _, box in detections]).round(2)
        xs, ys = boxes[:, [0, 0, 2, 2, 0]].ravel(), boxes[:, [1, 3, 3, 1, 1]].ravel()
        if reference := references.get(file_and_page(path)[0]):
            xs, ys = transform.xy(reference.transform, ys, xs, offset="ul")
            if reference.crs and codes != {code}:
                xs, ys = warp.transform(reference.crs, f"EPSG:{code}", xs, ys)
        rings = np.column_stack([xs, ys]).round(10).reshape(-1, 5, 2)
        source = source_columns(path, times)
        for (label, score, _), ring in zip(detections, rings, strict=True):
            feature = {
                "type": "Feature",
                "properties": source | {"label": label, "score": short(score)},
                "geometry": {"type": "Polygon", "coordinates": [ring.tolist()]},
            }
            yield separator + json.dumps(feature)
            separator = ",\n"
    yield "\n]}\n"
