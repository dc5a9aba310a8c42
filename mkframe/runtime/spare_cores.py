"""Lends the cores of idle workers to the tasks that can use threads, such as a large class's fit.

A task's parts are fixed by its data, so the number of threads cannot change a result.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

from mkframe.runtime.accounting import current_account

_cores: ContextVar[int] = ContextVar("cores", default=1)


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map`, on the cores that the running task was lent. Put the longest items first.

    The function gains only if it releases the GIL, as NumPy and the compiled loops do.
    """

    def timed(item: T) -> tuple[R, float]:
        start = time.thread_time()
        return function(item), time.thread_time() - start

    account, cores = current_account(), min(_cores.get(), os.process_cpu_count() or 1)
    with account.paused(), ThreadPoolExecutor(cores) as pool:
        done = list(pool.map(timed, items) if cores > 1 else map(timed, items))
    account.add_parts([seconds for _, seconds in done])
    return [result for result, _ in done]


def cores_for(sizes: Sequence[float], workers: int, at_once: int = 0) -> list[int]:
    """Each task's cores, by its expected work. Those that run together share `workers` cores."""
    if 0 < at_once < min(len(sizes), workers):
        return [workers // at_once] * len(sizes)
    cores = [1] * len(sizes)
    for _ in range(workers - len(sizes) if sizes else 0):
        cores[max(range(len(sizes)), key=lambda task: sizes[task] / cores[task])] += 1
    return cores


def on_cores[T](cores: int, task: Callable[[], T]) -> T:
    with _cores.set(cores):
        return task()
