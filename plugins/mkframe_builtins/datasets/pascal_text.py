"""One annotation in PASCAL's text format. A label is a class, a pose and flags in one word."""

import re
from pathlib import Path

from mkframe.api import MkframeError, Object
from mkframe.data import read_bytes
from mkframe_builtins.datasets.numbers import from_one, number, stated_size

_BOX = re.compile(r'Bounding box for object[^"]*"(.*)"[^:"]*:\s*\(([^()]*)\)\s*-\s*\(([^()]*)\)')
_SIZE = re.compile(r"^\s*Image size[^:\n]*:\s*(\d+)\s*x\s*(\d+)", re.MULTILINE)
_ENDINGS = re.compile(
    r"(Left|Right|Frontal|Rear|Side|Walking|Standing|Sitting|Trunc|Difficult|Occluded){0,4}$"
)
_NO_OBJECT = "null_annotated"
_LONGEST_LINE = 1000


def read_annotation(path: Path) -> tuple[tuple[Object, ...], tuple[int, int] | None]:
    # The comments of some public sets are in Latin-1.
    text = read_bytes(path).decode("utf-8-sig", "replace")
    if text.strip() and not re.search("Image size|Image filename|Bounding box|PASCAL", text):
        raise MkframeError(f"{path} is not a PASCAL text annotation in UTF-8. Mend or remove it.")
    objects = []
    for place, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("Bounding box"):
            try:
                objects.append(_object(line.strip()[:_LONGEST_LINE]))
            except ValueError as error:
                raise MkframeError(f"{path}, line {place}: {error}. Mend it.") from error
    size = _SIZE.search(text)
    return (
        tuple(item for item in objects if item.label != _NO_OBJECT),
        stated_size(*size.groups()) if size else None,
    )


def _object(line: str) -> Object:
    match = _BOX.match(line)
    corners = f"{match[2]},{match[3]}".split(",") if match else ()
    if match is None or len(corners) != 4:
        raise ValueError(
            'it should end like: "PAScar" (Xmin, Ymin) - (Xmax, Ymax) : (1, 2) - (3, 4)'
        )
    word = match[1].strip().removeprefix("PAS")
    label = _ENDINGS.sub("", word) or word
    if not label or "\ufffd" in label:
        raise ValueError("the label is empty, or not text in UTF-8")
    endings = word[len(label) :]
    box = from_one(*(number(corner, "a corner") for corner in corners))
    return Object(label, box, "Difficult" in endings, "Trunc" in endings)
