"""Our JSON lines, and COCO's results."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mkframe.data.results.listing import MISTAKES, Listing, Results, parsed, short
from mkframe.errors import MkframeError
from mkframe.ops.arrays import Floats
from mkframe.runtime.folders import write_text

_LINE = '{"image": "a.jpg", "label": "car", "score": 0.9, "box": [x1, y1, x2, y2]}'
_COCO = '{"image_id": 1, "category_id": 3, "score": 0.9, "bbox": [x, y, width, height]}'


def as_lines(results: Results) -> Iterator[str]:
    for path, detections in results:
        for label, score, box in detections:
            corners = [round(value, 2) for value in box]
            item = {"image": str(path), "label": label, "score": short(score), "box": corners}
            yield json.dumps(item) + "\n"


def as_coco(
    results: Results, id_of: Callable[[Path], int | str], class_ids: Mapping[str, int | str]
) -> Iterator[str]:
    """Each result has its image's and its class's name too, which COCO's tools pass over."""
    separator = "\n"
    yield "["
    for path, detections in results:
        image = id_of(path)
        for label, score, (x1, y1, x2, y2) in detections:
            item = {
                "image_id": image,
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
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]

    def place(row: int) -> str:
        return f"{path}, line {lines[row][0]}"

    def as_row(line: tuple[int, str]) -> tuple[Any, ...]:
        item = json.loads(line[1])
        box = _box(item, "box")
        return item["image"], item["label"], item["score"], *box

    def rewrite(scores: Floats, out: Path) -> None:
        pairs = zip(lines, scores.tolist(), strict=True)
        items = (json.loads(line) | {"score": short(score)} for (_, line), score in pairs)
        write_text(out, "".join(json.dumps(item) + "\n" for item in items))

    return Listing(*parsed(lines, as_row, place, _LINE), place, rewrite)


def read_coco(path: Path, text: str) -> Listing:
    try:
        items = json.loads(text)
    except MISTAKES as error:
        raise MkframeError(f"{path} is not valid JSON: {str(error)[:200]}.") from error
    keys = ("file_name", "category_name")
    by_id = not all(isinstance(item, dict) and item.keys() >= {*keys} for item in items)
    image, label = ("image_id", "category_id") if by_id else keys

    def place(row: int) -> str:
        return f"{path}, result {row + 1}"

    def as_row(item: Any) -> tuple[Any, ...]:
        x, y, width, height = map(float, _box(item, "bbox"))
        return _whole(item[image]), _whole(item[label]), item["score"], x, y, x + width, y + height

    def rewrite(scores: Floats, out: Path) -> None:
        pairs = zip(items, scores.tolist(), strict=True)
        write_text(out, json.dumps([item | {"score": short(score)} for item, score in pairs]))

    return Listing(*parsed(items, as_row, place, _COCO), place, rewrite, by_id)


def _box(item: Any, key: str) -> list[Any]:
    if not isinstance(item, dict) or not isinstance(item[key], list) or len(item[key]) != 4:
        raise ValueError(f"it is not an object with four numbers as its '{key}'")
    return item[key]


def _whole(value: Any) -> Any:
    """NumPy and pandas often write the id 7 as 7.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
