import functools
import os
import threading
import time

import pytest

from mkframe.runtime import in_threads
from mkframe.runtime.accounting import attributed_to, new_account
from mkframe.runtime.cache import Cache
from mkframe.runtime.pools import start_workers
from mkframe.runtime.spare_cores import cores_for, on_cores


@pytest.mark.parametrize(
    ("sizes", "workers", "at_once", "cores"),
    [
        ([9, 4, 1], 2, 0, [1, 1, 1]),
        ([9, 4, 1], 3, 3, [1, 1, 1]),
        ([9, 4, 1], 7, 0, [4, 2, 1]),
        ([9, 4, 1], 7, 2, [3, 3, 3]),
        ([9], 8, 2, [8]),
        ([], 8, 0, []),
    ],
)
def test_idle_workers_cores_go_to_the_largest_tasks(sizes, workers, at_once, cores):
    assert cores_for(sizes, workers, at_once) == cores


def parts_meet(seconds):
    barrier = threading.Barrier(2, timeout=seconds)
    try:
        in_threads(lambda _: barrier.wait(), range(2))
    except threading.BrokenBarrierError:
        return False
    return True


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize(("count", "seconds", "met"), [(1, 60, [True]), (2, 0.2, [False, False])])
def test_a_task_gets_a_second_core_only_from_an_idle_worker(tmp_path, count, seconds, met):
    tasks = {Cache(tmp_path).entry(n): functools.partial(parts_meet, seconds) for n in range(count)}
    with start_workers(2, 2) as workers:
        entries = workers.fill("", tasks, sizes=dict.fromkeys(tasks, 1))
    assert [entry.read() for entry in entries] == met


@pytest.mark.parametrize("cores", [1, 2])
def test_the_parts_keep_their_order_and_are_charged_once_to_their_component(cores):
    def spin(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            pass
        return seconds

    with new_account() as account, attributed_to("spinner", "nothing"):
        assert on_cores(cores, lambda: in_threads(spin, [0.2, 0.1])) == [0.2, 0.1]
    assert account.parts == [pytest.approx([0.2, 0.1], abs=0.05)]
    assert account.seconds["spinner"] == pytest.approx(0.3, abs=0.1)
