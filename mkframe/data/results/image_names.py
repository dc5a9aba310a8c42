"""Which image of a split a detection names, by its id or by a path from any machine."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mkframe.data.annotations import Split
from mkframe.data.image_search import image_stem
from mkframe.data.images import file_and_page, is_image_name


def image_id(split: Split | None, name: str) -> int | str:
    """What COCO results call an image: the data's id, or its name, as a number if it is one."""
    if split and name in split.image_ids:
        return split.image_ids[name]
    return int(name) if re.fullmatch(r"[0-9]{1,12}(_[0-9]{1,12})?", name) else name


def places_by_id(split: Split, ids: Iterable[str]) -> dict[str, int]:
    """Each id's place in the split, or −1. Ultralytics gives stems even if the data has ids."""
    ways, ids = [], set(ids)
    by_name = places_by_name(split, ids)
    for owner in (split, None):
        known: dict[str, int] = {}
        for place, record in enumerate(split.records):
            key = str(image_id(owner, record.id))
            known[key] = -1 if key in known else place
        ways.append({x: known.get(x, -1 if x.isdecimal() else by_name[x]) for x in ids})
    return next((way for way in ways if -1 not in way.values()), ways[0])


def places_by_name(split: Split, names: Iterable[str]) -> dict[str, int]:
    """Each name's place in the split, or −1: the image whose path shares the longest ending."""
    ids = {record.id: place for place, record in enumerate(split.records)}
    endings: dict[str, int] = {}
    for place, record in enumerate(split.records):
        for ending in _endings(str(record.path.absolute())) if record.path else ():
            endings[ending] = -1 if ending in endings else place
    endings |= ids
    places, claims = {}, defaultdict(list)
    for name in set(names):
        own = _endings(name)
        shared = next((x for x in own if x in endings), "")
        places[name] = ids.get(name, endings.get(shared, -1))
        if name not in ids and shared != own[0]:
            claims[places[name]].append((shared.count("/"), own[0], name))
    # Of train/1.jpg and test/1.jpg, only one is this split's 1.jpg.
    for rivals in claims.values():
        _, best, _ = max(rivals)
        places |= {name: -1 for _, path, name in rivals if not f"/{best}".endswith(f"/{path}")}
    return places


def _endings(name: str) -> list[str]:
    """From the whole path down to the stem. A TIFF's first page goes by its file's name."""
    *folders, last = re.split(r"[\\/]", unicodedata.normalize("NFC", name))  # macOS uses NFD
    if is_image_name(file_and_page(Path(last))[0]):
        last = image_stem(Path(last))
    parts = [*(x for x in folders if x not in ("", ".", "..")), last.removesuffix("#1")]
    return ["/".join(parts[start:]) for start in range(len(parts))]
