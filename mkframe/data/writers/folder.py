"""Writes a data set into a folder of its own, images included."""

import itertools
import logging
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from mkframe.data.annotations import Record
from mkframe.data.image_search import image_stem
from mkframe.data.images import MAX_PIXELS, Scaling, image_info, read_image
from mkframe.data.writers.layouts import LAYOUTS, Named
from mkframe.errors import MkframeError, did_you_mean
from mkframe.runtime.folders import make_folder

log = logging.getLogger(__name__)

_JPEG = (".jpg", ".jpeg")
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\\/:*?"<>|#]|^[.\s]|\s$')
_RESERVED = re.compile(r"(?i)classes$|^labels$")
"""Such an image's YOLO labels would be taken for the list of classes."""


def check_target(data_format: str, out: Path) -> None:
    """Even an earlier result is not replaced, since someone may have corrected it."""
    if data_format not in LAYOUTS:
        raise MkframeError(
            f"There is no format '{data_format}'. {did_you_mean(data_format, LAYOUTS)}"
        )
    make_folder(out)
    if any(out.iterdir()):
        raise MkframeError(f"{out} is not empty. Name a new folder with --out.")


def write_data_set(
    splits: Mapping[str, Sequence[Record]], classes: Sequence[str], data_format: str, out: Path
) -> None:
    """The records are repaired ones: each has its image, and that image's size."""
    layout, records = LAYOUTS[data_format], [x for own in splits.values() for x in own]
    _report_lost_flags(records, data_format)
    images = iter(_named(records))
    named = {split: list(itertools.islice(images, len(own))) for split, own in splits.items()}
    files = {out / name: content for name, content in layout.files(named, classes)}
    for folder in {path.parent for path in files}:
        make_folder(folder)
    with ThreadPoolExecutor() as pool:
        list(pool.map(_write, files, files.values()))


def _report_lost_flags(records: Sequence[Record], data_format: str) -> None:
    objects = [item for record in records for item in record.objects or ()]
    for flag, count, what in (
        ("difficult", sum(x.difficult and not x.crowd for x in objects), "boxes"),
        ("crowd", sum(x.crowd for x in objects), "boxes"),
        ("partial", sum(x.partial for x in records), "images"),
    ):
        if count and flag not in LAYOUTS[data_format].flags:
            log.warning(
                "%d %s lose their flag '%s' in %s. labelme keeps it.",
                count,
                what,
                flag,
                data_format,
            )


def _named(records: Sequence[Record]) -> list[Named]:
    """Tools want all images in one folder, so a name that repeats gets its folder's before it."""
    paths = [record.path for record in records if record.path]
    uses = Counter(_folded(image_stem(path)) for path in paths)
    named, taken = [], Counter[str]()
    for record, path in zip(records, paths, strict=True):
        assert record.size is not None
        stem = image_stem(path)
        stem = _UNSAFE.sub("_", f"{path.parent.name}_{stem}" if uses[_folded(stem)] > 1 else stem)
        stem = base = stem + "_" * bool(_RESERVED.search(stem))
        while taken[_folded(stem)]:
            taken[_folded(base)] += 1
            stem = f"{base}_{taken[_folded(base)]}"
        taken[_folded(stem)] += 1
        suffix, (width, height) = path.suffix.lower(), record.size
        if suffix not in _JPEG and width * height <= MAX_PIXELS:
            suffix = ".png"  # browsers show few of the other formats
        named.append(Named(stem, suffix, record.size, record))
    return named


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()


def _write(path: Path, content: str | Named) -> None:
    if isinstance(content, str):
        path.write_text(content, "utf-8", "backslashreplace", newline="")
        return
    source = content.record.path
    assert source is not None
    # Tools disagree on whether to turn an image as its EXIF says, so they get it upright.
    if source.suffix.lower() == content.suffix and image_info(source).orientation == 1:
        shutil.copyfile(source, path)
    else:
        pixels, _ = read_image(source, Scaling(max(content.size)))
        Image.fromarray(pixels).save(path, quality=95, compress_level=1)
