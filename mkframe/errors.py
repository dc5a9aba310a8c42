"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
import errno
import importlib
import logging
import struct
import warnings
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""The `errno` values of a disk or quota that is full."""
UNDECODABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, LookupError, RuntimeError, TypeError),
    *(ArithmeticError, struct.error, zlib.error),
)
"""What image decoders raise on a damaged file."""


class MkframeError(Exception):
    """A mistake in a recipe, a file or an argument. The message gives the cause and the remedy."""


class ImageError(MkframeError):
    """An image is missing, too large or cannot be decoded."""


class PartlyReadError(ImageError):
    """A large image is damaged. `detections` has those of the part that could be read."""

    def __init__(self, message: str, detections: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.detections = list(detections)


class TooFewExamplesError(MkframeError):
    """No class has enough objects to learn from."""


class ComponentError(MkframeError):
    """A component raised an exception or broke its contract."""


class DamagedFileError(MkframeError):
    """A file of a model or of the cache is not as it was written."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """A library that is not installed with mkframe itself."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MkframeError(f'{purpose} needs {module}: pip install "mkframe[{extra}]".') from error


def quieten_decoders() -> None:
    """For mkframe's own processes, where a bad image gets a message that names it."""
    warnings.filterwarnings("ignore", module=r"PIL\.")
    logging.getLogger("tifffile").disabled = True


def did_you_mean(wrong: str, valid: Iterable[str]) -> str:
    """The remedy for a wrong name: the nearest valid one, and the others."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(wrong, names, n=1, cutoff=0.5)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{guess}Choose from: {abridged(names, 24) or '(none)'}."


def abridged(names: Iterable[str], limit: int = 5) -> str:
    """A list short enough for a message."""
    listed = list(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
