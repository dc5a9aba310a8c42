"""KITTI: a text file for each image, whose rows hold a class and, among 14 numbers, a box."""

import re
from pathlib import Path

from mkframe.api import Object
from mkframe.data import read_text
from mkframe_builtins.datasets.numbers import number
from mkframe_builtins.datasets.parsing import reading
from mkframe_builtins.datasets.per_image import Annotation, PerImageDataSet

ROW = (
    r"^\s*(?=[^\r\n]*[ \t][1-9]\d)[^\r\n]{1,100}?"  # a class, in a row with pixels
    r"[ \t]+-?[012]([.,]\d+)?[ \t]+-?\d([.,]0*)?([ \t]+[-+.,\deE]+){12}"
)
_VALUES = 14


class Kitti(PerImageDataSet):
    """KITTI's text labels. A `DontCare` region counts neither way."""

    name = "kitti"
    suffix = ".txt"
    sign = ROW

    def annotation(self, path: Path) -> Annotation:
        with reading(path, "a KITTI annotation") as file:
            lines = file.each("line", read_text(path).splitlines())
            found = [_object(line.split()) for line in lines if line.strip()]
        objects = [item for item in found if item.label.lower() != "dontcare"]
        regions = [
            Object(label, item.box, difficult=True, crowd=True)
            for item in found
            if item.label.lower() == "dontcare"
            for label in sorted({x.label for x in objects})
        ]
        return Annotation((*objects, *regions))


def _object(words: list[str]) -> Object:
    if len(words) <= _VALUES:
        raise ValueError(f"there are {len(words)} values, not a class and {_VALUES} numbers")
    # A class may be several words, and a score may follow the numbers.
    first = len(words) - _VALUES
    if first > 1 and re.fullmatch(r"[-+.,\d]+", words[first - 1]):
        first -= 1
    values = [number(word.replace(",", "."), "a value") for word in words[first:]]
    x1, y1, x2, y2 = values[3:7]
    return Object(" ".join(words[:first]), (x1, y1, x2, y2), truncated=values[0] > 0)
