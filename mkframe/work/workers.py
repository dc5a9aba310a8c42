"""Hands pure tasks to an executor. A task is a picklable function with small arguments."""

import functools
import itertools
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from mkframe.errors import MkframeError
from mkframe.work.accounting import current_account, new_account
from mkframe.work.progress import progress
from mkframe.work.store import Entry

T = TypeVar("T")
Task: TypeAlias = Callable[[], T]

BATCH = 8
"""Images in a task. The data fixes the batches, so results do not depend on the workers."""

_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Each image needs the same large buffers; glibc would return them to the system every time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take a loaded model for a leak
}
_LAST_TASK: list[Task[Any]] = []
"""A worker holds on to it, so that the states that it loaded serve the next task too."""


def batches(items: Sequence[T], size: int = BATCH) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@dataclass(frozen=True)
class Workers:
    """Runs tasks on `count` workers of an executor or, without one, in this process."""

    executor: Executor | None = None
    count: int = 1
    advance: Callable[[], None] | None = None

    @contextmanager
    def one_bar(self, title: str, total: int) -> Iterator["Workers"]:
        """The same workers, showing the progress of several calls as one."""
        with progress(title, total) as advance:
            yield Workers(self.executor, self.count, advance)

    def stream(self, title: str, tasks: Sequence[Task[T]], at_once: int = 0) -> Iterator[T]:
        """The tasks' results, in order. `at_once` limits how many run together, to save memory."""
        bar = nullcontext(self.advance) if self.advance else progress(title, len(tasks))
        with bar as advance:
            for result, seconds in self._results(tasks, at_once or 2 * self.count):
                if self.executor is not None:
                    current_account().add(seconds)
                advance()
                yield result

    def run(self, title: str, tasks: Sequence[Task[None]], at_once: int = 0) -> None:
        deque(self.stream(title, tasks, at_once), maxlen=0)

    def fill(self, title: str, tasks: Mapping[Entry, Task[Any]], at_once: int = 0) -> list[Entry]:
        """Store each task's result in its entry, unless it is there already."""
        missing = [
            functools.partial(_run_into, entry, task)
            for entry, task in tasks.items()
            if not entry.is_whole()
        ]
        self.run(title, missing, at_once)
        return list(tasks)

    def _results(self, tasks: Sequence[Task[T]], at_once: int) -> Iterator[tuple[T, Any]]:
        if self.executor is None:
            yield from ((task(), {}) for task in tasks)
            return
        waiting = iter(tasks)
        submitted: deque[Future[tuple[T, Any]]] = deque()
        try:
            while True:
                running = {future for future in submitted if not future.done()}
                for task in itertools.islice(waiting, at_once - len(running)):
                    submitted.append(self.executor.submit(_run_with_account, task))
                    running.add(submitted[-1])
                if not submitted:
                    return
                if submitted[0].done():
                    yield submitted.popleft().result()
                else:
                    wait(running, return_when=FIRST_COMPLETED)
        except BrokenExecutor as error:
            raise MkframeError(
                "A worker died, most often for lack of memory. Run again with fewer --workers or "
                "a lower training.memory; finished work is kept."
            ) from error


@contextmanager
def start_workers(workers: int | Executor | None, most: int) -> Iterator[Workers]:
    """Use the given executor, or start up to `most` local processes: by default one a core."""
    if isinstance(workers, int) and workers < 1:
        raise MkframeError(f"The number of workers must be at least 1, not {workers}.")
    with one_thread():
        if isinstance(workers, Executor):
            yield Workers(workers, os.cpu_count() or 1)
            return
        if workers == 1 or most <= 1:
            yield Workers()
            return
        import loky

        count = min(workers or loky.cpu_count(), most)
        executor = loky.ProcessPoolExecutor(
            count, initializer=_start_worker, env=_WORKER_ENVIRONMENT
        )
        try:
            yield Workers(executor, count)
        finally:
            executor.shutdown(kill_workers=True)


@contextmanager
def one_thread() -> Iterator[None]:
    """Tasks are the unit of parallel work. Threads inside one would compete, and reorder sums."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(threads)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its workers
    cv2.setNumThreads(1)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed cannot end its workers."""
    import psutil

    psutil.Process(os.getppid()).wait()
    os._exit(1)


def _run_with_account(task: Task[T]) -> tuple[T, dict[str, float]]:
    _LAST_TASK[:] = [task]
    with new_account() as account:
        result = task()
    return result, dict(account.seconds)


def _run_into(entry: Entry, task: Task[Any]) -> None:
    entry.write(task())
