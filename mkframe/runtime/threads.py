"""Tasks are the unit of parallel work. Threads inside one would compete, and reorder sums."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
from threadpoolctl import ThreadpoolController

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
"""A library reads these when it loads, which may be in the middle of a task."""

_LOCK = threading.Lock()
_USERS: list[None] = []
_AFTERWARDS = ExitStack()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit the libraries that are loaded and those yet to load, until its last user leaves."""
    with _LOCK:
        if not _USERS:
            _limit()
        _USERS.append(None)
    try:
        yield
    finally:
        with _LOCK:
            _USERS.pop()
            if not _USERS:
                _AFTERWARDS.close()


def keep_to_one_thread() -> None:
    """For good, in a process that does nothing but tasks."""
    with _LOCK:
        if not _USERS:
            _limit()
            _USERS.append(None)


def _limit() -> None:
    loaded = ThreadpoolController()
    _AFTERWARDS.callback(_free_newcomers, loaded, len(sys.modules))
    _AFTERWARDS.callback(_restore, {name: os.environ.get(name) for name in ONE_THREAD})
    _AFTERWARDS.callback(cv2.setNumThreads, cv2.getNumThreads())
    _AFTERWARDS.enter_context(loaded.limit(limits=1))
    os.environ.update(ONE_THREAD)
    cv2.setNumThreads(1)


def _restore(environment: dict[str, str | None]) -> None:
    for name, value in environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _free_newcomers(earlier: ThreadpoolController, modules: int) -> None:
    """They get as many threads as the others have. Looking for them takes milliseconds."""
    if len(sys.modules) == modules:
        return
    threads = {library["filepath"]: library["num_threads"] for library in earlier.info()}
    for library in ThreadpoolController().lib_controllers:
        if library.filepath not in threads:
            library.set_num_threads(max(threads.values(), default=1))
