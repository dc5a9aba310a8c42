"""Files and folders for results. Nothing but an earlier result is ever replaced."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from filelock import FileLock

from mkframe.errors import MkframeError
from mkframe.runtime.statefile import atomic_write

_LISTING = ".mkframe-files"


@contextmanager
def durable_write(path: Path) -> Iterator[Path]:
    """As `atomic_write`, for a file that cannot be computed again: it survives a loss of power."""
    with atomic_write(path) as partial:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with durable_write(path) as partial:
        partial.write_text(text, "utf-8", "backslashreplace", newline="")


def is_stream(path: Path) -> bool:
    """A pipe, a device, or a name for a file that the shell has opened, such as /dev/stdout."""
    opened = re.match(r"/dev/(stdout$|stderr$|fd/)|/proc/\w+/fd/", path.absolute().as_posix())
    return bool(opened) or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def output_file(path: Path) -> Iterator[TextIO]:
    """A file that the user has named. A stream is written to, and a link is followed."""
    if is_stream(path):
        with path.open("a", -1, "utf-8", "backslashreplace", newline="") as file:
            yield file
        return
    with (
        durable_write(path.resolve()) as partial,
        partial.open("w", -1, "utf-8", "backslashreplace", newline="") as file,
    ):
        if path.exists():
            shutil.copymode(path, partial)
        yield file


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise MkframeError(f"{path} must be a folder, and a file is in its way.") from error


@dataclass(frozen=True)
class OutputFolder:
    """It lists the files that mkframe wrote in it."""

    path: Path

    @classmethod
    @contextmanager
    def opened(cls, path: Path) -> Iterator[OutputFolder]:
        """Two runs that end in one folder take turns."""
        make_folder(path)
        with FileLock(path / f"{_LISTING}.lock"):
            for folder in ("", "arrays/", "detections/"):  # what a killed run was writing
                for partial in path.glob(f"{folder}.{'[0-9a-f]' * 32}.partial"):
                    partial.unlink(missing_ok=True)
            yield cls(path)

    def check(self, names: Iterable[str]) -> None:
        """Refuse if a file of the user's has one of these names."""
        own = self._own()
        for name in names:
            if name not in own and os.path.lexists(self.path / name):
                raise MkframeError(
                    f"{self.path / name} was not written by mkframe, and would be replaced. "
                    "Move it, or choose another --out."
                )

    def claim(self, names: Collection[str]) -> None:
        """Note that these files are about to be written, unless one of the user's is in the way."""
        self.check(names)
        write_text(self.path / _LISTING, "\n".join(sorted({*self._own(), *names})))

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
