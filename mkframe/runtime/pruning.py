"""Keeps the store under its bound. It is never pruned while a run is using it."""

import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from mkframe.errors import MkframeError
from mkframe.runtime.cache import Cache

GB = 1e9
DEFAULT_BOUND = 20.0
# The folder may be one that the user keeps other things in.
_OWN_FOLDER = re.compile(r"[0-9a-f]{2}|unfinished")
_OWN_NAME = re.compile(r"\.?[0-9a-f]{32}(\.safetensors|\.partial|\.lock)?")


class Item(NamedTuple):
    last_used: float
    size: int
    path: Path


def bound() -> float:
    """In bytes."""
    text = os.environ.get("MKFRAME_CACHE_GB") or DEFAULT_BOUND
    with suppress(ValueError):
        if 0 <= float(text) <= math.inf:
            return float(text) * GB
    raise MkframeError(f"MKFRAME_CACHE_GB is '{text}'. Set it to a number such as 20.")


@contextmanager
def in_use(store: Cache) -> Iterator[Cache]:
    """Shield the store from pruning. A run that ends well prunes it, unless another is going."""
    most = bound()
    own = FileLock(_runs(store) / f"{uuid.uuid4().hex}.lock")
    with _gate(store):
        own.acquire()
    try:
        yield store
    finally:
        own.release()
    prune(store, most)


def items(store: Cache) -> list[Item]:
    """Its entries, and its folders of unfinished work or of generated images."""
    folders = (x for x in store.folder.glob("*") if _OWN_FOLDER.fullmatch(x.name) and x.is_dir())
    found = []
    for entry in (x for folder in folders for x in os.scandir(folder)):
        if _OWN_NAME.fullmatch(entry.name):
            with suppress(FileNotFoundError):  # a run may be going
                path = Path(entry.path)
                parts = [x.stat() for x in (entry, *(path.rglob("*") if entry.is_dir() else ()))]
                used, size = max(x.st_mtime for x in parts), sum(x.st_size for x in parts)
                found.append(Item(used, size, path))
    return found


def prune(store: Cache, most_bytes: float) -> bool:
    """Remove what was used longest ago, down to `most_bytes`. False if a run is using the store."""
    with _gate(store):
        for path in _runs(store).glob("*.lock"):
            try:
                with FileLock(path, blocking=False):
                    pass
            except Timeout:
                return False
            path.unlink(missing_ok=True)
        total = 0
        for _, size, path in sorted(items(store), reverse=True):
            total += size
            if total > most_bytes or path.suffix in (".partial", ".lock"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    return True


def _runs(store: Cache) -> Path:
    (store.folder / ".runs").mkdir(parents=True, exist_ok=True)
    return store.folder / ".runs"


def _gate(store: Cache) -> FileLock:
    return FileLock(_runs(store) / "gate")
