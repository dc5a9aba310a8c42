"""Reads a user's file whole, unless it is past the limit for its format."""

import os
from pathlib import Path

from mkframe.errors import MkframeError

SMALL_FILE = 10_000_000
"""The bytes of a file that annotates one image, or that lists names."""
LARGE_FILE = 1_000_000_000
"""The bytes of a file with a whole split's boxes."""


def read_bytes(path: Path, most: int = SMALL_FILE) -> bytes:
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > most:
            raise MkframeError(f"{path} is larger than {most:,} bytes, the limit for its format.")
        return file.read()


def read_text(path: Path, most: int = SMALL_FILE) -> str:
    try:
        return read_bytes(path, most).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MkframeError(f"{path} is not text in UTF-8. Save it as that.") from error
