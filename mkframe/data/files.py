"""Lists and reads a user's files, within limits."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mkframe.errors import MkframeError

SMALL_FILE = 10_000_000
"""The bytes of a file that annotates one image, or that lists names."""
LARGE_FILE = 1_000_000_000
"""The bytes of a file with a whole split's boxes."""
MAX_DEPTH = 32
MAX_FILES = 2_000_000

_ASIDE = re.compile(r"(?i)mask|thumb|segmentation|\.boxes\.jpg$")


def walk(root: Path, only: Sequence[Path] = ()) -> dict[str, list[str]]:
    """The names of the files in each folder under `root`, or under `only` some of its folders.

    A folder is its path from the root, with a slash after each part. Hidden files are left out.
    """
    folders, seen, count = {}, set(), 0
    for top in only or [root]:
        for place, below, names in os.walk(top, followlinks=True):
            if os.path.realpath(place) in seen:
                below.clear()
                continue
            seen.add(os.path.realpath(place))
            below[:] = sorted(x for x in below if x[0] != "." and x != "__MACOSX")
            folder = "".join(f"{x}/" for x in Path(place).relative_to(root).parts)
            folders[folder] = sorted(x for x in names if x[0] != ".")
            if folder.count("/") > MAX_DEPTH:
                raise MkframeError(f"{root} is over {MAX_DEPTH} folders deep. Name a folder in it.")
            if (count := count + len(names)) > MAX_FILES:
                raise MkframeError(f"{root} holds over {MAX_FILES:,} files. Name a folder in it.")
    return folders


def is_aside(path: str) -> bool:
    """Whether a name is that of a mask, a thumbnail or a drawing of detections."""
    return bool(_ASIDE.search(path))


def read_bytes(path: Path, most: int = SMALL_FILE) -> bytes:
    """A file's content. One of over `most` bytes is refused unread."""
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > most:
            raise MkframeError(f"{path} is larger than {most:,} bytes, the limit for its format.")
        return file.read()


def read_text(path: Path, most: int = SMALL_FILE) -> str:
    """A UTF-8 file's text, without its byte order mark."""
    try:
        return read_bytes(path, most).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MkframeError(f"{path} is not text in UTF-8. Save it as that.") from error
