"""PASCAL VOC, and any data in its layout: `Annotations`, `JPEGImages` and `ImageSets/Main`."""

import re
from pathlib import Path

from pydantic import Field

from mkframe.api import DataSet, MkframeError, Record, Split, is_image_name, some, suggest
from mkframe_builtins.datasets.voc_download import ensure_split
from mkframe_builtins.datasets.voc_xml import read_annotation

WHOLE = "all"
"""The one split of a folder that lists none."""
LAST_11_POINT_YEAR = 2009


class Voc(DataSet):
    """PASCAL VOC XML. Without a path, a year of the challenge, downloaded if it is absent."""

    name = "voc"

    year: int | None = Field(default=None, ge=2005, le=2012)
    """Which `VOCdevkit/VOC<year>` to read."""

    def splits(self) -> list[str]:
        folder = self._folder() if self.path else None
        return list(_listings(folder) or [WHOLE]) if folder else []

    def read(self) -> Split:
        split = self.split or WHOLE
        if self.path is not None:
            folder = self._folder()
        elif self.year is not None and self.split is not None:
            folder = ensure_split(self.year, self.split)
        else:
            raise MkframeError("The data set voc needs a `path`, or a `year` and a `split`.")
        if folder is None:
            raise MkframeError(
                f"{self.path} holds no VOC{self.year or ''} data: no folder Annotations."
            )
        annotations = {
            p.stem: p for p in _files(folder, "Annotations") if p.suffix.lower() == ".xml"
        }
        images: dict[str, Path] = {}
        for path in filter(is_image_name, _files(folder, "JPEGImages")):
            images.setdefault(path.stem, path)  # a .jpg comes before a mask's .png

        listings = _listings(folder)
        if split in listings:
            names = _names(listings[split], annotations.keys() | images.keys())
        elif split == WHOLE:
            names = sorted(annotations.keys() | images.keys())
        else:
            raise MkframeError(
                f"{folder} has no split '{split}'. {suggest(split, [*listings, WHOLE])}"
            )
        records = tuple(
            Record(name, images.get(name), *read_annotation(annotations[name]))
            if name in annotations
            else Record(name, images.get(name), None)
            for name in names
        )
        named_year = re.fullmatch(r"VOC(\d{4})", folder.resolve().name)
        year = int(named_year[1]) if named_year else self.year
        metric = "11-point" if year and year <= LAST_11_POINT_YEAR else "area"
        return Split(split, folder, records, metric)

    def _folder(self) -> Path | None:
        assert self.path is not None
        years = f"VOC{self.year or '*'}"
        places = [*self.path.glob(years), *self.path.glob(f"VOCdevkit/{years}")]
        found = [place for place in (self.path, *sorted(places)) if _is_voc(place)]
        if len(found) > 1 and found[0] != self.path:
            raise MkframeError(
                f"{self.path} holds several data sets. Name one: {some(map(str, found))}."
            )
        return found[0] if found else None


def _is_voc(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in ("Annotations", "JPEGImages"))


def _files(folder: Path, name: str) -> list[Path]:
    return sorted((folder / name).glob("[!.]*"), key=lambda path: path.name)


def _listings(folder: Path) -> dict[str, Path]:
    """The splits' files. Lists such as `car_train.txt` belong to the classification task."""
    found = {p.stem: p for p in _files(folder, "ImageSets/Main") if p.suffix.lower() == ".txt"}
    return {
        name: path
        for name, path in found.items()
        if name.rpartition("_")[2] not in found.keys() - {name}
    }


def _names(listing: Path, known: set[str]) -> list[str]:
    try:
        lines = [line.strip() for line in listing.read_text("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise MkframeError(f"{listing} is not text in UTF-8. Save it as that.") from error
    # Some tools list file names, where the devkit lists their stems.
    names = [line if line in known else Path(line).stem for line in lines if line]
    return list(dict.fromkeys(names))
