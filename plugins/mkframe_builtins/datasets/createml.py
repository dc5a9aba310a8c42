"""Create ML: a list of images, whose boxes are a centre and a size in pixels."""

from pathlib import Path
from typing import Any

from mkframe.api import Object
from mkframe.data import LARGE_FILE
from mkframe_builtins.datasets.numbers import number
from mkframe_builtins.datasets.outlines import from_centre
from mkframe_builtins.datasets.parsing import JSON_LIST, reading, text
from mkframe_builtins.datasets.tables import Listed, Table, TableDataSet


class CreateMl(TableDataSet):
    """Create ML's JSON: one file, or one for each split or image."""

    name = "createml"
    suffixes = (".json",)
    signs = (
        JSON_LIST,
        r'"coordinates"\s*:\s*\{|^(?![\s\S]*"(data|result)")[\s\S]*"annotations?"\s*:\s*\[\s*\]',
    )

    def table(self, path: Path) -> Table:
        with reading(path, "Create ML JSON") as file:
            return Table([_image(entry) for entry in file.each("image", file.json(LARGE_FILE))])


def _image(entry: Any) -> Listed:
    objects = []
    for item in entry["annotation" if "annotation" in entry else "annotations"]:
        values = (number(item["coordinates"][x], x) for x in ("x", "y", "width", "height"))
        objects.append(Object(text(item["label"]), from_centre(*values)))
    return Listed(text(entry.get("imagefilename") or entry["image"]), objects)
