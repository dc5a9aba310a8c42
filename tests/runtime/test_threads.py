import json
import os
import subprocess
import sys

import cv2

from mkframe.runtime.threads import ONE_THREAD, one_thread

PROGRAM = """
import json, os, threadpoolctl
from mkframe.runtime.threads import one_thread

def threads():
    return [library["num_threads"] for library in threadpoolctl.threadpool_info()]

before = threads()
with one_thread():
    import sklearn.cluster
    inside = threads()
print(json.dumps([before, inside, threads(), os.environ.get("OMP_NUM_THREADS")]))
"""


def test_a_library_that_loads_inside_a_task_has_one_thread_and_is_freed_afterwards():
    environment = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
    before, inside, after, variable = json.loads(printed)
    assert len(inside) > len(before)
    assert set(inside) == {1}
    assert set(after) >= {max(before)}
    assert min(after) >= min(before)
    assert variable is None


def test_users_that_overlap_leave_the_limits_as_they_were():
    before = cv2.getNumThreads(), dict(os.environ)
    first, second = one_thread(), one_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert (cv2.getNumThreads(), os.environ["OMP_NUM_THREADS"]) == (1, "1")
    second.__exit__(None, None, None)
    assert (cv2.getNumThreads(), dict(os.environ)) == before
