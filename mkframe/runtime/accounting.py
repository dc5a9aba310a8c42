"""Charges time and failures to the component that caused them."""

import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mkframe.errors import FULL_DISK, ComponentError, MkframeError

ENGINE = "engine"


class Phase(NamedTuple):
    """Tasks that may run together. All of them end before those of the next phase begin."""

    at_once: int
    """The most that memory allows together; 0 for any number."""
    seconds: list[float]
    sizes: Sequence[float]
    """The tasks' expected work, by which they are lent spare cores. Without any, none are lent."""
    parts: list[list[list[float]]]
    """Each task's `Account.parts`."""


@dataclass
class Account:
    """Core-seconds by component. Time inside a nested component is charged to that one alone."""

    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    phases: list[Phase] = field(default_factory=list)
    parts: list[list[float]] = field(default_factory=list)
    """For each call of `in_threads`, the seconds of its items."""
    payer: str = ENGINE
    since: float = field(default_factory=time.thread_time)

    def switch(self, payer: str) -> str:
        now = time.thread_time()
        self.seconds[self.payer] += now - self.since
        previous, self.payer, self.since = self.payer, payer, now
        return previous

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For work that keeps an account of its own."""
        self.switch(self.payer)
        try:
            yield
        finally:
            self.since = time.thread_time()

    def add(self, seconds: dict[str, float]) -> None:
        for payer, amount in seconds.items():
            self.seconds[payer] += amount

    def add_parts(self, seconds: list[float]) -> None:
        self.seconds[self.payer] += sum(seconds)
        self.parts.append(seconds)


_account: ContextVar[Account | None] = ContextVar("account", default=None)


def current_account() -> Account:
    return _account.get() or Account()


@contextmanager
def new_account() -> Iterator[Account]:
    account = Account()
    token = _account.set(account)
    try:
        yield account
    finally:
        account.switch(ENGINE)
        _account.reset(token)


@contextmanager
def attributed_to(payer: str, subject: str) -> Iterator[None]:
    """Run a component's code on `subject`, which is an image or a class."""
    account = current_account()
    previous = account.switch(payer)
    try:
        yield
    except MkframeError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in FULL_DISK:
            raise
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise ComponentError(
            f"{payer} failed on {subject}: {type(error).__name__}: {error} ({place})"
        ) from error
    finally:
        account.switch(previous)
