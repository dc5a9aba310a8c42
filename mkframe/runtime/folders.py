"""A folder for results. It lists what mkframe wrote there, and nothing else is ever replaced."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from mkframe.errors import MkframeError
from mkframe.runtime.statefile import atomic_write

_LISTING = ".mkframe-files"


@contextmanager
def durable_write(path: Path) -> Iterator[Path]:
    """As `replacing`, for a file that cannot be computed again: it survives a loss of power."""
    with atomic_write(path) as partial:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with durable_write(path) as partial:
        partial.write_text(text, "utf-8", "backslashreplace", newline="")


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    @classmethod
    @contextmanager
    def opened(cls, path: Path) -> Iterator["OutputFolder"]:
        """Two runs that end in one folder take turns."""
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / f"{_LISTING}.lock"):
            for folder in ("", "arrays/", "detections/"):  # what a killed run was writing
                for partial in path.glob(f"{folder}.{'[0-9a-f]' * 32}.partial"):
                    partial.unlink(missing_ok=True)
            yield cls(path)

    def claim(self, names: Iterable[str]) -> None:
        """Note that these files will be written, or refuse if one of the user's is in the way."""
        own, names = self._own(), list(names)
        for name in names:
            if name not in own and (self.path / name).exists():
                raise MkframeError(
                    f"{self.path / name} was not written by mkframe, and would be replaced. "
                    "Move it, or choose another --out."
                )
        write_text(self.path / _LISTING, "\n".join(sorted({*own, *names})))

    def write(self, files: Mapping[str, str], *, outdated: Iterable[str] = ()) -> None:
        """Write texts, and remove own earlier files that match the `outdated` patterns."""
        self.claim(files)
        for name, text in files.items():
            write_text(self.path / name, text)
        self.remove(outdated, keep=files)

    def remove(self, patterns: Iterable[str], keep: Iterable[str]) -> None:
        own = self._own()
        found = {p.relative_to(self.path).as_posix() for x in patterns for p in self.path.glob(x)}
        stale = (found & own) - set(keep)
        for name in stale:
            (self.path / name).unlink()
        write_text(self.path / _LISTING, "\n".join(sorted(own - stale)))

    def _own(self) -> set[str]:
        listing = self.path / _LISTING
        return set(listing.read_text("utf-8", "replace").split("\n")) if listing.exists() else set()
