"""Our JSON lines, and COCO's results."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

from mkframe.data.results.listing import (
    MISTAKES,
    Listing,
    Results,
    Times,
    parsed,
    short,
    source_columns,
    source_name,
)
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats

_LINE = '{"image": "a.jpg", "label": "car", "score": 0.9, "box": [x1, y1, x2, y2]}'
_COCO = '{"image_id": 1, "category_id": 3, "score": 0.9, "bbox": [x, y, width, height]}'


def as_items(results: Results, times: Times | None = None) -> Iterator[dict[str, Any]]:
    for path, detections in results:
        source = source_columns(path, times)
        for label, score, box in detections:
            corners = [round(value, 2) for value in box]
            yield source | {"label": label, "score": short(score), "box": corners}


def as_lines(results: Results, times: Times | None = None) -> Iterator[str]:
    return (json.dumps(item) + "\n" for item in as_items(results, times))


def as_coco(
    results: Results, image_ids: Mapping[Path, int | str], class_ids: Mapping[str, int | str]
) -> Iterator[str]:
    """Each result has its image's and its class's name too, which COCO's tools pass over."""
    separator = "\n"
    yield "["
    for path, detections in results:
        for label, score, (x1, y1, x2, y2) in detections:
            item = {
                "image_id": image_ids.get(path, path.as_posix()),
                "category_id": class_ids[label],
                "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
                "score": short(score),
                "file_name": str(path),
                "category_name": label,
            }
            yield separator + json.dumps(item)
            separator = ",\n"
    yield "\n]\n"


def read_lines(path: Path, text: str) -> Listing:
    lines = [(n, line) for n, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]

    def place(row: int) -> str:
        return f"{path}, line {lines[row][0]}"

    def as_row(line: tuple[int, str]) -> tuple[Any, ...]:
        item = json.loads(line[1])
        box = _box(item, "box")
        return source_name(item["image"], item.get("frame")), item["label"], item["score"], *box

    def rewritten(scores: Floats, out: Path) -> dict[Path, str]:
        pairs = zip(lines, scores.tolist(), strict=True)
        items = (json.loads(line) | {"score": short(score)} for (_, line), score in pairs)
        return {out: "".join(json.dumps(item) + "\n" for item in items)}

    return Listing("jsonl", [path], *parsed(lines, as_row, place, _LINE), place, rewritten)


def read_coco(path: Path, text: str) -> Listing:
    """A list of results, or a whole COCO file whose annotations have scores.

    Names are preferred to ids, since the file may number images and classes in its own way.
    """
    try:
        content = json.loads(text)
        whole = content if isinstance(content, dict) else {"annotations": content}
        items = list(whole["annotations"])
        image_of = _names(items, whole.get("images"), "file_name", "image_id")
        class_of = _names(items, whole.get("categories"), "category_name", "category_id")
    except MISTAKES as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise MkframeError(f"{path} is not valid JSON in COCO's format: {cause}.") from error

    def place(row: int) -> str:
        return f"{path}, result {row + 1}"

    def as_row(item: Any) -> tuple[Any, ...]:
        x, y, width, height = map(float, _box(item, "bbox"))
        image = image_of(item) if image_of else _whole(item["image_id"])
        label = class_of(item) if class_of else _whole(item["category_id"])
        return image, label, item["score"], x, y, x + width, y + height

    def rewritten(scores: Floats, out: Path) -> dict[Path, str]:
        pairs = zip(items, scores.tolist(), strict=True)
        new = [item | {"score": short(score)} for item, score in pairs]
        return {out: json.dumps(whole | {"annotations": new} if whole is content else new)}

    form, columns = (
        "whole coco" if whole is content else "coco",
        parsed(items, as_row, place, _COCO),
    )
    return Listing(form, [path], *columns, place, rewritten, not image_of, not class_of)


def _names(items: list[Any], table: Any, key: str, id_key: str) -> Callable[[Any], Any] | None:
    """What gives an item's name, if all have one and different ids have different names."""
    if not table:
        if not all(isinstance(item, dict) and key in item for item in items):
            return None
        pairs = {(item[key], item.get(id_key)) for item in items}
        return itemgetter(key) if len(dict(pairs)) == len(pairs) else None
    names = {str(_whole(x["id"])): x[key.removeprefix("category_")] for x in table}
    if id_key == "image_id" and len(set(names.values())) < len(names):
        return None
    return lambda item: names[str(_whole(item[id_key]))]


def _box(item: Any, key: str) -> list[Any]:
    if not isinstance(item, dict) or not isinstance(item[key], list) or len(item[key]) != 4:
        raise ValueError(f"it is not an object with four numbers as its '{key}'")
    return item[key]


def _whole(value: Any) -> Any:
    """NumPy and pandas often write the id 7 as 7.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
