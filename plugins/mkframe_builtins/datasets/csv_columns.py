"""The layouts of a table with a row for each box: which columns it has, and what they mean."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mkframe.api import MkframeError
from mkframe.data import IMAGE_SUFFIXES, CsvHeader
from mkframe_builtins.datasets.outlines import Box, from_centre, from_corner

CORNERS, CORNER, CENTRE = "x1, y1, x2, y2", "left, top, width, height", "a centre, width, height"
MEANINGS: Mapping[str, Callable[[float, float, float, float], Box]] = {
    CORNERS: lambda x1, y1, x2, y2: (x1, y1, x2, y2),
    CORNER: from_corner,
    CENTRE: from_centre,
}
VOC_CORNERS = ("xmin", "ymin", "xmax", "ymax")
SPLIT = ("split", "subset")

_IMAGE = (
    *("filename", "imagename", "image", "imagepath", "file", "path", "imageid", "frame"),
    *("filepath", "imagefile", "imagefilename", "img", "imgname", "imgpath", "imgid"),
)
_LABEL = (
    *("class", "label", "classname", "labelname", "category", "name", "categoryname"),
    *("classes", "labels", "species", "type", "object", "classid", "categoryid", "labelid"),
)
_SIZES = (("width", "height"), ("w", "h"), ("bboxwidth", "bboxheight"), ("bboxw", "bboxh"))
_UNNAMED = ("the first number", "the second number", "the third number", "the fourth number")
_PARTLY = (VOC_CORNERS, ("x1", "y1", "x2", "y2"), ("bboxx", "bboxy", "bboxwidth", "bboxheight"))


def _sized(starts: str, *meanings: str) -> dict[tuple[str, ...], tuple[str, ...]]:
    return {(*start.split(), *size): meanings for start in starts.split(",") for size in _SIZES}


_BOXES: Mapping[tuple[str, ...], tuple[str, ...]] = {
    VOC_CORNERS: (CORNERS,),
    ("x1", "y1", "x2", "y2"): (CORNERS,),
    ("x0", "y0", "x1", "y1"): (CORNERS,),
    ("left", "top", "right", "bottom"): (CORNERS,),
    ("xtl", "ytl", "xbr", "ybr"): (CORNERS,),
    **_sized("bboxx bboxy, xmin ymin, left top, x1 y1", CORNER),
    **_sized("xcenter ycenter, xcentre ycentre, centerx centery, cx cy, xc yc", CENTRE),
    **_sized("x y", CORNER, CENTRE),
    ("bbox",): (CORNER, CORNERS),
    ("box",): (CORNER, CORNERS),
    _UNNAMED: (CORNERS, CORNER),
}


class Columns(NamedTuple):
    image: str
    label: str | None
    box: tuple[str, ...]
    meanings: tuple[str, ...]
    """What the box's four numbers may be, the usual one first."""


def header_of(text: str) -> CsvHeader | None:
    """Most of a box's columns will do, so that a table that lacks one is not passed over."""

    def wanted(names: set[str]) -> bool:
        whole = names & {*_IMAGE} and any(names >= {*box} for box in _BOXES if box != _UNNAMED)
        return bool(whole) or any(len(names & {*box}) > 2 for box in _PARTLY)

    return CsvHeader.find(text, wanted) or _implied_header(text)


def _implied_header(text: str) -> CsvHeader | None:
    """RetinaNet's table has none: an image, four corners and a class, which may come second."""
    starts: dict[str, int] = {}
    for line, delimiter, cells in CsvHeader.first_lines(text):
        if cells and cells[0].strip().lower().endswith(IMAGE_SUFFIXES) and len(cells) >= 6:
            start = starts.setdefault(delimiter, line - 1)
            numeric = [bool(re.fullmatch(r"\s*[-+]?[\d.,][-+\d.,eE]*\s*", x)) for x in cells]
            if all(numeric[1:5]) and not any(cells[6:]):
                return CsvHeader(start, delimiter, ["filename", *_UNNAMED, "class"])
            if all(numeric[2:6]) and not any(cells[6:]):
                return CsvHeader(start, delimiter, ["filename", "class", *_UNNAMED])
        elif sum(map(bool, cells)) >= 6:
            return None  # a header whose names are not known
    return None


def columns_of(names: Sequence[str], path: Path) -> Columns:
    image, label = (next((x for x in own if x in names), None) for own in (_IMAGE, _LABEL))
    box = next((box for box in _BOXES if {*box} <= {*names}), ())
    # Without a class there is only one, unless another column may hold it.
    known = {"", "id", "source", "width", "height", "imagewidth", "imageheight", *SPLIT, *box}
    if image and box and (label or known >= {*names} - {image}):
        return Columns(image, label, box, _BOXES[box])
    lacking = [x for x, own in (("filename", image), ("class", label)) if not own]
    lacking += [x for x in VOC_CORNERS if not box and x not in names]
    raise MkframeError(
        f"{path} lacks these columns: {', '.join(lacking)}. Name them in its header."
    )
