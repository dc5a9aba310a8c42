"""The label files that mkframe writes: LabelMe JSON beside each image.

Two of LabelMe's image flags say what the format itself cannot. `mkframe` marks the file as ours:
it may be rewritten, and it overrides what any other file says of its image. `partial` says that
not every object has a box yet. Users keep these files, so every later release must read them.
"""

import dataclasses
import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from mkframe.data.annotations import Object, Record, Split
from mkframe.data.files import LARGE_FILE, read_text, walk
from mkframe.data.images import IMAGE_SUFFIXES, file_and_page
from mkframe.errors import MkframeError

_MARK = re.compile(rb'"mkframe"\s*:\s*true')
_LABELME_VERSION = "5.0.0"
_OBJECT_FLAGS = ("difficult", "truncated", "crowd")


class _Shape(BaseModel):
    model_config = ConfigDict(extra="allow")

    label: str
    points: Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=1)]
    group_id: Any = None
    shape_type: str | None = "rectangle"
    flags: dict[str, bool] | None = Field(default_factory=dict)

    @classmethod
    def of(cls, item: Object) -> _Shape:
        flags = {name: True for name in _OBJECT_FLAGS if getattr(item, name)}
        return cls(label=item.label, points=[item.box[:2], item.box[2:]], flags=flags)

    def object(self) -> Object | None:
        """None for a shape without area, such as a point that was added in LabelMe."""
        xs, ys = zip(*self.points, strict=True)
        box = min(xs), min(ys), max(xs), max(ys)
        if self.shape_type == "circle":
            radius = math.dist(self.points[0], self.points[-1])
            box = xs[0] - radius, ys[0] - radius, xs[0] + radius, ys[0] + radius
        if box[0] == box[2] or box[1] == box[3] or self.shape_type == "points":
            return None
        return Object(self.label, box, *((self.flags or {}).get(x, False) for x in _OBJECT_FLAGS))


class _File(BaseModel):
    model_config = ConfigDict(extra="allow")

    version: str = _LABELME_VERSION
    flags: dict[str, bool] = Field(default_factory=dict)
    shapes: list[_Shape]
    imagePath: str = ""
    imageData: str | None = None
    imageHeight: int | None = None
    imageWidth: int | None = None


def is_label_file(path: Path) -> bool:
    """Whether it is a LabelMe file that mkframe has written."""
    with suppress(OSError), path.open("rb") as file:
        return bool(_MARK.search(file.read(4096)))
    return False


def find_label_files(root: Path | None, records: Sequence[Record] = ()) -> dict[Path, Path]:
    """By image, our label files under a folder or beside the records' images."""
    folders = {root / x: names for x, names in walk(root).items()} if root and root.is_dir() else {}
    for folder in map(Path, {os.path.dirname(x.path) for x in records if x.path}):  # noqa: PTH120
        with suppress(OSError, ValueError):  # an annotation may name any folder
            folders[folder] = folders.get(folder) or [x.name for x in folder.iterdir()]
    return dict(pair for folder, names in folders.items() for pair in _paired(folder, names))


def _paired(folder: Path, names: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """`a.jpg` has `a.json` or, which then comes last, `a.jpg.json`."""
    files = [x for x in names if x.endswith(".json") and is_label_file(folder / x)]
    images = defaultdict(list)
    for name in names if files else ():
        if name.lower().endswith(IMAGE_SUFFIXES):
            images[name].append(name)
            images[name.rpartition(".")[0]].append(name)
    for name in sorted(files, key=len):
        stem = name.removesuffix(".json")
        own = images.get(stem, [])
        if len(own) > 1:
            own = [x for x in own if x == _parsed(folder / name).imagePath]
        elif not own and file_and_page(Path(stem))[0].name in images:
            own = [stem]
        if own:
            yield folder / own[0], folder / name


def label_file_for(image: Path, *, has_namesake: bool) -> Path:
    """Where an image's labels are, or will be. It is never a file that mkframe has not written."""
    short, long = image.with_suffix(".json"), image.with_name(f"{image.name}.json")
    if is_label_file(long):
        return long
    if is_label_file(short):
        if not has_namesake or _parsed(short).imagePath == image.name:
            return short
    elif not has_namesake and not os.path.lexists(short):
        return short
    if os.path.lexists(long):
        raise MkframeError(f"{long} is in the way of this image's labels. Rename it.")
    return long


def read_label_file(path: Path, record: Record) -> Record:
    """The record with the file's labels."""
    content = _parsed(path)
    objects = tuple(filter(None, (shape.object() for shape in content.shapes)))
    partial = content.flags.get("partial", False)
    return dataclasses.replace(
        record,
        objects=None if partial and not objects else objects,
        size=(content.imageWidth or 0, content.imageHeight or 0),
        relative=False,
        partial=partial,
    )


def label_file_text(record: Record, image_name: str, earlier: Path | None = None) -> str:
    """What another tool has added to the `earlier` file stays, as does an unchanged polygon."""
    assert record.size is not None
    content = _parsed(earlier) if earlier else _File(shapes=[])
    drawn = [(shape.object(), shape) for shape in content.shapes]
    kept = {_place(item, record.size): shape for item, shape in drawn if item}
    content.shapes = [
        kept.get(_place(x, record.size)) or _Shape.of(x) for x in record.objects or ()
    ]
    content.shapes += [shape for item, shape in drawn if not item]
    content.flags = {"mkframe": True, **content.flags, "partial": record.partial}
    content.imagePath = image_name
    content.imageWidth, content.imageHeight = record.size
    # Escapes keep a name that is no valid Unicode, which pydantic's own writer refuses.
    return json.dumps(content.model_dump(), indent=2) + "\n"


def with_label_files(split: Split, files: Mapping[Path, Path], added: Sequence[Path]) -> Split:
    """The split with the labels of these files, and with the `added` images too."""
    stems = {file.stem for file in files.values()}
    # LabelMe's reader finds no image for `a.jpg.json`.
    records = [x for x in split.records if x.path or x.id.rpartition("/")[2] not in stems]
    ids = {record.id for record in records}
    for image in added:
        name = image.as_posix() if image.stem in ids else image.stem
        records.append(Record(name, image, None))
        ids.add(name)
    own = {x.id: files[x.path] for x in records if x.path and x.path in files}
    read = set(split.files)
    overridden = [name for name, file in own.items() if file not in read]
    repairs = {"images with newer labels from `mkframe label`": overridden} if overridden else {}
    return dataclasses.replace(
        split,
        records=tuple(read_label_file(own[x.id], x) if x.id in own else x for x in records),
        files=tuple(dict.fromkeys((*split.files, *own.values()))),
        repairs=split.repairs | repairs,
    )


def _place(item: Object, size: tuple[int, int]) -> tuple[object, ...]:
    """What reading and repairs leave the same."""
    return item.label, *(round(min(max(x, 0), size[n % 2]), 2) for n, x in enumerate(item.box))


def _parsed(path: Path) -> _File:
    try:
        return _File.model_validate(json.loads(read_text(path, LARGE_FILE)))
    except ValidationError as error:
        place, fault = ".".join(map(str, error.errors()[0]["loc"])), error.errors()[0]["msg"]
        raise MkframeError(f"{path} is no LabelMe annotation, at {place}: {fault}.") from error
    except (ValueError, RecursionError) as error:
        raise MkframeError(f"{path} is no valid JSON: {error}. Correct or remove it.") from error
