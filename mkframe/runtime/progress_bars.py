"""Progress with the time remaining: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 30
_SHOWN: list[Any] = []
"""The display on the terminal, if any. Work within other work adds its bar to it."""


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Give a function to call after each of `total` equal pieces of work.

    It is silent unless the `mkframe` logger is at the level INFO, as it is on the command line.
    """
    if not log.isEnabledFor(logging.INFO):
        yield lambda: None
    elif sys.stderr.isatty():
        yield from _bar(title, total)
    else:
        yield _lines(title, total)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with ExitStack() as stack:
        if not _SHOWN:
            # Results for the same terminal go above the bar, and not into it.
            console = Console(stderr=True, soft_wrap=True)
            new = Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty())
            _SHOWN.append(stack.enter_context(new))
            stack.callback(_SHOWN.clear)
        bar = _SHOWN[0]
        task = bar.add_task(escape(title), total=total or None)
        stack.callback(bar.remove_task, task)
        yield lambda: bar.advance(task)


def _lines(title: str, total: int) -> Callable[[], None]:
    start = last = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, last
        done += 1
        now = time.monotonic()
        if now - last >= SECONDS_BETWEEN_LINES and done < total:
            last = now
            left = (now - start) / done * (total - done)
            log.info("  %s: %d%%, %s left", title, 100 * done // total, duration(left))

    return advance
