"""The images in the files and folders that a user names. No file is passed over in silence."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mkframe.data.images import (
    TIFF_SUFFIXES,
    file_and_page,
    image_info,
    is_image_name,
    is_video_name,
    page_path,
)
from mkframe.errors import ImageError, MkframeError, abridged

log = logging.getLogger(__name__)

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

DRAWN, DRAWN_VIDEO = ".boxes.jpg", ".boxes.mp4"
"""The endings of drawings, which a search for images passes over."""
_COMPANIONS = (
    *(".txt", ".md", ".xml", ".json", ".jsonl", ".csv", ".yaml", ".yml", ".cache", ".db"),
    *(".geojson", ".prj", ".ovr", ".tfw", ".jgw", ".pgw", ".wld"),
)
_VIDEOS = "videos"


def find_images(paths: Paths, *, videos: bool = False) -> list[Path]:
    """Folders are searched in depth, through links too. Each page of a TIFF is an image."""
    files: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        files += _search(path, videos) if path.is_dir() else [path]
    return list(dict.fromkeys(page for file in files for page in _pages(file)))


def image_stem(path: Path) -> str:
    """Its name without the suffix, but with the page."""
    file, page = file_and_page(path)
    return f"{file.stem}#{page}" if page else file.stem


def short_names(images: Sequence[Path]) -> dict[Path, str]:
    """Each image's stem or, if another has that stem too, its path."""
    stems = Counter(map(image_stem, images))
    return {x: image_stem(x) if stems[image_stem(x)] == 1 else x.as_posix() for x in images}


def _search(top: Path, videos: bool) -> list[Path]:
    by_reason = defaultdict(list)
    for path, reason in _walk(top, {top.resolve()}):
        by_reason["" if videos and reason == _VIDEOS else reason].append(path)
    images = by_reason.pop("", [])
    for reason, paths in by_reason.items():
        log.warning("Passed over %d %s: %s", len(paths), reason, abridged(map(str, paths), 20))
    if not images:
        raise MkframeError(f"There is no image in {top}.")
    return images


def _walk(top: Path, roots: set[Path]) -> Iterator[tuple[Path, str]]:
    """Each file with the reason to pass it over, which is empty for an image."""
    try:
        entries = sorted(os.scandir(top), key=lambda entry: entry.name)
    except OSError:
        yield top, "folders that cannot be read"
        return
    for entry in entries:
        path, hidden = top / entry.name, entry.name.startswith(".")
        if os.path.isdir(entry):  # noqa: PTH112 (false for any bad link)
            if hidden:
                yield path, "hidden folders"
            elif _is_searched(path, roots):
                yield path, "links to folders that are searched anyway, or that lead upwards"
            else:
                yield from _walk(path, roots)
        elif entry.name.endswith((DRAWN, DRAWN_VIDEO)):
            yield path, "drawings of detections"
        elif is_image_name(path):
            yield path, ""
        elif is_video_name(path):
            yield path, _VIDEOS
        elif hidden:
            if is_image_name(Path("x" + entry.name)) and not entry.name.startswith("._"):
                yield path, "hidden images"
        elif path.suffix.lower() not in _COMPANIONS:
            yield path, "files in no image format that is read"


def _is_searched(folder: Path, roots: set[Path]) -> bool:
    """`roots` has the top folder and where the links so far have led. A new link joins it."""
    real = folder.resolve()
    if not folder.is_symlink():
        return real in roots
    if not roots.isdisjoint((real, *real.parents)) or folder.parent.resolve().is_relative_to(real):
        return True
    roots.add(real)
    return False


def _pages(path: Path) -> list[Path]:
    try:
        pages = image_info(path).pages if path.suffix.lower() in TIFF_SUFFIXES else 1
    except ImageError:  # it is named when it is read
        pages = 1
    return [page_path(path, page + 1) for page in range(pages)] if pages > 1 else [path]
