"""The store of finished work. A result's key is made of everything that went into it.

That one rule gives resuming, cheap ablations and no stale result.
"""

import functools
import json
import logging
import os
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash
from filelock import FileLock, Timeout

from mkframe.errors import DamagedFileError
from mkframe.runtime import statefile

log = logging.getLogger(__name__)


def key_of(*inputs: Any) -> str:
    """A key for plain values, among them other keys."""
    return xxhash.xxh3_128_hexdigest(json.dumps(inputs, sort_keys=True).encode())


def seeded_rng(*inputs: Any) -> np.random.Generator:
    """Random numbers fixed by plain values, so that no result depends on who computes it."""
    return np.random.default_rng(int(key_of(*inputs), 16))


@dataclass(frozen=True)
class Entry:
    """A reference to a stored tree. Tasks exchange these, never the arrays."""

    path: Path

    def read(self) -> Any:
        return statefile.load(self.path)

    @functools.cached_property
    def shared(self) -> Any:
        """The tree, loaded once, in memory that all workers share."""
        return statefile.load(self.path, shared=True)

    def write(self, tree: Any) -> None:
        statefile.save(self.path, tree)

    def is_whole(self) -> bool:
        try:
            statefile.load(self.path, shared=True)
        except DamagedFileError:
            return False
        return True

    def read_or[T](self, compute: Callable[[], T]) -> T:
        """The stored tree. If it is absent or damaged, it is computed and stored."""
        with suppress(DamagedFileError):
            return self.read()
        tree = compute()
        self.write(tree)
        return tree

    def __reduce__(self) -> tuple[Callable[[Path], Entry], tuple[Path]]:
        return _received, (self.path,)


_IN_USE: weakref.WeakValueDictionary[Path, Entry] = weakref.WeakValueDictionary()


def _received(path: Path) -> Entry:
    """An entry as a worker gets it: still loaded, if its last task had the same one."""
    return _IN_USE.setdefault(path, Entry(path))


@dataclass(frozen=True)
class Cache:
    """A folder of entries, which all workers must be able to reach."""

    folder: Path

    @classmethod
    def default(cls) -> Cache:
        folder = os.environ.get("MKFRAME_CACHE") or platformdirs.user_cache_dir("mkframe")
        return cls(Path(folder).expanduser().resolve())

    def entry(self, *inputs: Any) -> Entry:
        key = key_of(*inputs)
        path = self.folder / key[:2] / f"{key}.safetensors"
        with suppress(OSError):
            os.utime(path)  # pruning removes first what was asked for longest ago
        return Entry(path)

    def part(self, name: str) -> Cache:
        return Cache(self.folder / name)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def scratch(self, key: str) -> Iterator[Cache]:
        """A store for the unfinished parts of one result, which one run at a time may use.

        It outlives an interruption, and is removed once the result is done.
        """
        scratch = self.part("unfinished").part(key)
        scratch.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(scratch.folder.with_suffix(".lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another run that is doing the same work")
            lock.acquire()
        try:
            yield scratch
            scratch.clear()
        finally:
            lock.release()
