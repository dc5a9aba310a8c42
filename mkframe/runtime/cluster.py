"""Runs tasks on a Dask cluster, whose workers reach the data and the cache as files."""

import functools
import importlib.metadata
import logging
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle

from mkframe.errors import MkframeError, import_extra
from mkframe.runtime.cache import Cache
from mkframe.runtime.fingerprint import package_digest
from mkframe.runtime.statefile import atomic_write
from mkframe.runtime.threads import keep_to_one_thread
from mkframe.runtime.workers import Workers

log = logging.getLogger(__name__)

SECONDS_TO_CONNECT = 10
SECONDS_FOR_A_WORKER = 600
"""A batch system may take this long to start the first worker."""


@contextmanager
def connect(address: str) -> Iterator[Workers]:
    """The cluster's workers, once each is known to run the same code and to see the cache."""
    distributed = import_extra("distributed", "cluster", "A Dask scheduler")
    try:
        client = distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MkframeError(f"There is no Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            log.info("Waiting for a worker to join %s", address)
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError as error:
            raise MkframeError(f"No worker has joined {address}. Start `dask worker`.") from error
        _check_workers(client)
        threads = sum(client.nthreads().values())
        log.info("Working on %d threads of the cluster at %s", threads, address)
        try:
            yield Workers(_Cluster(client.get_executor(pure=False)), threads, remote=True)
        except (distributed.KilledWorker, CancelledError) as error:
            raise MkframeError(
                f"The cluster gave up a task, for lack of memory or of its scheduler: {error} "
                "Finished work is kept."
            ) from error


@functools.cache
def versions() -> dict[str, str]:
    """A digest of the source of the engine, and of each installed plugin."""
    plugins = importlib.metadata.entry_points(group="mkframe")
    packages = {"mkframe", *(plugin.module.partition(".")[0] for plugin in plugins)}
    return {package: package_digest(package) for package in sorted(packages)}


class _Cluster(Executor):
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # Dask tries plain pickle first, which would send a --plugin file's classes by name.
        task = cloudpickle.dumps(functools.partial(function, *args, **kwargs))
        return self._executor.submit(_run, task, versions())


def _run(task: bytes, expected: dict[str, str]) -> Any:
    keep_to_one_thread()
    if faults := _faults(expected):  # it may have joined after the first check
        raise MkframeError(f"A worker that joined late {' and '.join(faults)}.")
    return pickle.loads(task)()


class _Question:
    """Unpickling it calls `_faults`."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _faults, self._arguments


def _check_workers(client: Any) -> None:
    probe = Cache.default().folder / f".{uuid.uuid4().hex}.probe"
    with atomic_write(probe) as partial:
        partial.touch()
    # Pickled, so that a worker without this very module fails in the call, and can be named.
    question = pickle.dumps(_Question(versions(), str(probe)))
    try:
        answers = client.run(pickle.loads, question, on_error="return")
    finally:
        probe.unlink()
    lines = [
        f"  {worker} " + (" and ".join(x) if isinstance(x, list) else f"cannot run mkframe: {x}")
        for worker, x in sorted(answers.items())
        if x != []
    ]
    if lines:
        raise MkframeError(
            "Every worker needs this machine's mkframe and plugins, and its MKFRAME_CACHE at the "
            "same path:\n" + "\n".join(lines)
        )


def _faults(expected: dict[str, str], probe: str | None = None) -> list[str]:
    faults = [
        f"has another version of {package}" if package in versions() else f"lacks {package}"
        for package, digest in expected.items()
        if versions().get(package) != digest
    ]
    if probe and not Path(probe).exists():
        faults.append(f"does not see the cache {Path(probe).parent}")
    return faults
