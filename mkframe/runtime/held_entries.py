"""Entries that hold their content, so that a loaded model outlives its folder."""

import functools
import io
from pathlib import Path
from typing import Any

import cloudpickle
import xxhash

from mkframe.errors import DamagedFileError
from mkframe.runtime import statefile
from mkframe.runtime.cache import Cache, Entry


class HeldEntry(Entry):
    """Workers get it as a file in the cache, which is written when its path is first asked for."""

    def __init__(self, content: bytes, origin: Path) -> None:
        self.content, self.origin = content, origin
        self._digest = xxhash.xxh3_128_hexdigest(content)
        self._written: Path | None = None

    @classmethod
    def of(cls, path: Path) -> HeldEntry:
        try:
            return cls(path.read_bytes(), path)
        except OSError as error:
            raise DamagedFileError(f"{path} is missing or damaged ({error})") from error

    @property
    def path(self) -> Path:
        if self._written is None or not self._written.exists():
            entry = Cache.default().entry("a model's state", self._digest)
            if not entry.is_whole():
                try:
                    with statefile.atomic_write(entry.path) as partial:
                        partial.write_bytes(self.content)
                except OSError:  # a machine that only detects may have no cache to write to
                    return self.origin
            self._written = entry.path
        return self._written

    def read(self) -> Any:
        return statefile.parse(self.content, self.origin)

    @functools.cached_property
    def shared(self) -> Any:
        return self.read()

    def __repr__(self) -> str:
        return f"HeldEntry({self.origin})"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, HeldEntry):
            return HeldEntry, (value.content, value.origin)
        if type(value) is Entry:  # a subclass says itself what it is made of
            return HeldEntry, (value.path.read_bytes(), value.path)
        return super().reducer_override(value)


def with_states(value: object) -> bytes:
    """A pickle that has the content of each entry in it, and not just the path."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
