"""Mends what any format's annotations get wrong, and says what it mended."""

import dataclasses
import functools
import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from mkframe.data.annotations import Object, Record, Split
from mkframe.data.frames import in_displayed_frame
from mkframe.data.images import ImageInfo, digest_and_info, file_and_page, image_info
from mkframe.errors import ImageError, MkframeError, abridged

log = logging.getLogger(__name__)

MAX_UNREADABLE_SHARE = 0.2

type Renaming = Mapping[str, str | None]
"""Each old class name's new one. Classes with one new name merge, and one with none is dropped."""


@functools.lru_cache(4096)
def class_key(label: str) -> str:
    """What stays the same when a class name is typed in another case or with other spaces."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def repaired(
    split: Split,
    *,
    need_images: bool,
    known_classes: Iterable[str] = (),
    rename: Renaming | None = None,
) -> Split:
    """The split with clean boxes, one spelling for each class, and only usable images.

    `known_classes` fixes spellings, so that a test split agrees with its training split.
    """
    split = _renamed(split, rename) if rename else split
    repairs: dict[str, list[str]] = defaultdict(list, split.repairs)
    spelling = _spellings(split) | {class_key(label): label for label in known_classes}
    if not split.records:
        raise MkframeError(f"The split '{split.name}' in {split.source} lists no image.")
    annotated = split.is_annotated
    images, unreadable = [], []
    for record in split.records:
        if annotated and record.objects is None:
            repairs["images without an annotation left out"].append(record.id)
            continue
        try:
            images.append(_measured(record, need_images, repairs))
        except ImageError as error:
            if need_images or record.relative:
                unreadable.append(error)
                repairs["missing or unreadable images left out"].append(record.id)
            else:
                images.append((record, None))
    records = [
        dataclasses.replace(x, objects=_clean_objects(x, spelling, repairs)) if x.objects else x
        for x in in_displayed_frame(images, repairs)
    ]
    if len(unreadable) > max(1, MAX_UNREADABLE_SHARE * len(split.records)) or not records:
        cause = f" The first: {unreadable[0]}" if unreadable else ""
        raise MkframeError(
            f"Only {len(records)} of the {len(split.records)} images of the split '{split.name}' "
            f"in {split.source} can be used.{cause}"
        )
    class_ids = {spelling.get(class_key(x), x): number for x, number in split.class_ids.items()}
    return dataclasses.replace(
        split, records=tuple(records), repairs=dict(repairs), class_ids=class_ids
    )


def report(split: Split | str, findings: Mapping[str, Sequence[str]]) -> None:
    """One warning for each kind of finding, with its count and its first images."""
    place = split if isinstance(split, str) else split.name
    for kind, names in findings.items():
        log.warning("%s: %d %s (%s)", place, len(names), kind, abridged(dict.fromkeys(names)))


def _renamed(split: Split, rename: Renaming) -> Split:
    names = {class_key(old): new for old, new in rename.items()}

    def renamed(objects: Sequence[Object]) -> tuple[Object, ...]:
        labels = (names.get(class_key(item.label), item.label) for item in objects)
        return tuple(x._replace(label=new) for x, new in zip(objects, labels, strict=True) if new)

    records = tuple(
        dataclasses.replace(record, objects=renamed(record.objects)) if record.objects else record
        for record in split.records
    )
    ids = {names.get(class_key(x)) or x: number for x, number in split.class_ids.items()}
    return dataclasses.replace(split, records=records, class_ids=ids)


def _spellings(split: Split) -> dict[str, str]:
    counts = Counter(item.label for record in split.records for item in record.objects or ())
    rarest_first = sorted(counts, key=lambda label: (counts[label], label))
    return {class_key(label): unicodedata.normalize("NFC", label.strip()) for label in rarest_first}


def _measured(
    record: Record, need_digest: bool, repairs: dict[str, list[str]]
) -> tuple[Record, ImageInfo | None]:
    if record.path is None:
        raise ImageError(f"There is no image named {record.id}.")
    digest, info = digest_and_info(record.path) if need_digest else ("", image_info(record.path))
    _, page = file_and_page(record.path)
    for kind, found in (
        ("images that are cut short, used as far as they go", info.cut_short),
        ("images of which only the first three bands are read", info.bands > 3),
        ("TIFF files of which only the first page is read", info.pages > 1 and not page),
    ):
        if found:
            repairs[kind].append(record.id)
    return dataclasses.replace(record, digest=digest), info


def _clean_objects(
    record: Record, spelling: dict[str, str], repairs: dict[str, list[str]]
) -> tuple[Object, ...]:
    width, height = record.size or (float("inf"), float("inf"))
    kept: dict[tuple[str, tuple[float, ...]], Object] = {}
    for item in record.objects or ():
        label = spelling[class_key(item.label)]
        if label != item.label:
            repairs["class names respelled"].append(record.id)
        x1, y1, x2, y2 = item.box
        if x1 > x2 or y1 > y2:
            repairs["boxes with reversed corners sorted"].append(record.id)
            x1, y1, x2, y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        box = (max(x1, 0.0), max(y1, 0.0), float(min(x2, width)), float(min(y2, height)))
        if box[0] >= box[2] or box[1] >= box[3]:
            repairs["boxes without area in the image dropped"].append(record.id)
        elif (label, box) in kept:
            repairs["repeated boxes dropped"].append(record.id)
        else:
            if box != (x1, y1, x2, y2):
                repairs["boxes clipped to the image"].append(record.id)
            kept[label, box] = Object(label, box, *item[2:])
    return tuple(kept.values())
