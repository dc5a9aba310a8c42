"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
import errno
import logging
import warnings
from collections.abc import Iterable

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class MkframeError(Exception):
    """A mistake in a recipe, a file or an argument. The message gives the cause and the remedy."""


class ImageError(MkframeError):
    """An image is missing, too large or cannot be decoded."""


class ComponentError(MkframeError):
    """A component raised an exception or broke its contract."""


class DamagedFileError(MkframeError):
    """A file of a model or of the cache is not as it was written."""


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
