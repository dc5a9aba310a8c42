"""Where tasks run: in this process, in local ones, on a Dask cluster, or on a user's executor."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any

from mkframe.errors import MkframeError, quieten_decoders
from mkframe.runtime.threads import ONE_THREAD, keep_to_one_thread, one_thread
from mkframe.runtime.workers import Workers

type WorkersLike = int | str | Executor | None
"""A number of processes (by default one a core), a Dask scheduler's address, or an executor."""

_WORKER_ENVIRONMENT = ONE_THREAD | {
    # Each image needs the same large buffers; glibc would return them to the system every time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take a loaded model for a leak
}


@contextmanager
def start_workers(workers: WorkersLike, most: int) -> Iterator[Workers]:
    """`most` limits only the local processes."""
    if isinstance(workers, int) and workers < 1:
        raise MkframeError(f"The number of workers must be at least 1, not {workers}.")
    with one_thread():
        if isinstance(workers, Executor):
            yield Workers(workers, os.cpu_count() or 1)
        elif isinstance(workers, str):
            from mkframe.runtime.cluster import connect

            with connect(workers) as cluster:
                yield cluster
        elif workers == 1 or most <= 1:
            yield Workers()
        else:
            import loky

            with LocalPool(min(workers or loky.cpu_count(), most)) as pool:
                yield Workers(pool, pool.count)


class LocalPool(Executor):
    """Processes that are started afresh, and not forked. If one dies, new ones take over."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            return self._executor.submit(function, *args, **kwargs)
        except BrokenExecutor:
            self.shutdown()
            self._start()
            return self._executor.submit(function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._executor.shutdown(kill_workers=True)

    def _start(self) -> None:
        import loky

        self._executor = loky.ProcessPoolExecutor(
            self.count, initializer=_start_worker, env=_WORKER_ENVIRONMENT
        )


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its workers
    keep_to_one_thread()
    quieten_decoders()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed cannot end its workers."""
    import psutil

    psutil.Process(os.getppid()).wait()
    os._exit(1)
