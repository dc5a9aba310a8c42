"""Hands pure tasks to an executor. A task is a picklable function with small arguments."""

import functools
import itertools
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from mkframe.errors import MkframeError
from mkframe.runtime.accounting import Account, Phase, current_account, new_account
from mkframe.runtime.cache import Entry
from mkframe.runtime.progress_bars import progress
from mkframe.runtime.spare_cores import cores_for, on_cores

log = logging.getLogger(__name__)

type Task[T] = Callable[[], T]

BATCH = 8
"""Images in a task. The data fixes the batches, so results do not depend on the workers."""

MOST_DEATHS = 2
"""Workers that may die in one call before it is given up."""

_LAST_TASK: list[Task[Any]] = []
"""A worker holds on to it, so that the states that it loaded serve the next task too."""


def batches[T](items: Sequence[T], size: int = BATCH) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@dataclass(frozen=True)
class Workers:
    """Runs tasks on `count` workers of an executor or, without one, in this process."""

    executor: Executor | None = None
    count: int = 1
    advance: Callable[[], None] | None = None
    remote: bool = False
    """Whether each worker has a memory of its own, which the recipe's budget does not cover."""

    @contextmanager
    def one_bar(self, title: str, total: int) -> Iterator[Workers]:
        """The same workers, showing the progress of several calls as one."""
        with progress(title, total) as advance:
            yield replace(self, advance=advance)

    def stream[T](
        self,
        title: str,
        tasks: Iterable[Task[T]],
        at_once: int = 0,
        total: int = 0,
        sizes: Sequence[float] = (),
    ) -> Iterator[T]:
        """The tasks' results, in order. `at_once` limits how many run together, to save memory.

        An iterator of about `total` tasks is read only as the workers become free. Given their
        `sizes`, the tasks share out the cores of the idle workers.
        """
        total = len(tasks) if isinstance(tasks, Sized) else total
        bar = nullcontext(self.advance) if self.advance else progress(title, total)
        account, phase = current_account(), Phase(at_once, [], sizes, [])
        if total:
            account.phases.append(phase)
        at_once = 0 if self.remote else at_once
        if sizes:
            lent = zip(cores_for(sizes, self.count, at_once), tasks, strict=True)
            tasks = [functools.partial(on_cores, cores, task) for cores, task in lent]
        with bar as advance:
            for result, own in self._results(tasks, at_once or 2 * self.count):
                account.add(own.seconds)
                phase.seconds.append(sum(own.seconds.values()))
                phase.parts.append(own.parts)
                advance()
                yield result

    def run(self, title: str, tasks: Sequence[Task[None]]) -> None:
        deque(self.stream(title, tasks), maxlen=0)

    def fill(
        self,
        title: str,
        tasks: Mapping[Entry, Task[Any]],
        at_once: int = 0,
        sizes: Mapping[Entry, float] | None = None,
    ) -> list[Entry]:
        """Store each task's result in its entry, unless it is there already."""
        missing = [entry for entry in tasks if not entry.is_whole()]
        storing = [functools.partial(_run_into, entry, tasks[entry]) for entry in missing]
        own = [sizes[entry] for entry in missing] if sizes else []
        deque(self.stream(title, storing, at_once, sizes=own), maxlen=0)
        return list(tasks)

    def _results[T](self, tasks: Iterable[Task[T]], at_once: int) -> Iterator[tuple[T, Account]]:
        if self.executor is None:
            for task in tasks:
                with current_account().paused():
                    outcome = _run_with_account(task)
                yield outcome
            return
        waiting = iter(tasks)
        unfinished: deque[Task[T]] = deque()

        def taken() -> Iterator[Task[T]]:
            for task in waiting:
                unfinished.append(task)
                yield task

        for deaths in itertools.count(1):
            try:
                again = itertools.chain(list(unfinished), taken())
                for outcome in _in_order(self.executor, again, at_once):
                    unfinished.popleft()
                    yield outcome
                return
            except BrokenExecutor as error:
                if deaths > MOST_DEATHS:
                    raise MkframeError(
                        "Workers keep dying, most often for lack of memory. Run again with fewer "
                        "--workers or a lower training.memory; finished work is kept."
                    ) from error
                log.warning("A worker died. Its tasks are started again.")


def _in_order[T](
    executor: Executor, waiting: Iterator[Task[T]], at_once: int
) -> Iterator[tuple[T, Account]]:
    submitted: deque[Future[tuple[T, Account]]] = deque()
    while True:
        running = {future for future in submitted if not future.done()}
        for task in itertools.islice(waiting, at_once - len(running)):
            submitted.append(executor.submit(_run_on_worker, task))
            running.add(submitted[-1])
        if not submitted:
            return
        if submitted[0].done():
            yield submitted.popleft().result()
        else:
            wait(running, return_when=FIRST_COMPLETED)


def _run_on_worker[T](task: Task[T]) -> tuple[T, Account]:
    _LAST_TASK[:] = [task]
    return _run_with_account(task)


def _run_with_account[T](task: Task[T]) -> tuple[T, Account]:
    with new_account() as account:
        result = task()
    return result, account


def _run_into(entry: Entry, task: Task[Any]) -> None:
    entry.write(task())
