"""The pool of workers: shared by callers, and started again after a fork."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import explorer as ex
from explorer.runtime.library import thread_count
from tests.support.native import library_of

ROW_SUMS = """
for i in T.parallel(n):
    S = T.alloc_buffer((m,), "int64")
    for j in range(m):
        S[j] = X[i, j] * 2
    for j in range(m):
        Y[i] += S[m - 1 - j]
"""


def check_row_sums(function, seed, rounds=20):
    x = np.random.default_rng(seed).integers(0, 1000, (301, 700))
    y = np.zeros(301, "int64")
    for _ in range(rounds):
        function(x, y)
    np.testing.assert_array_equal(y, 2 * rounds * x.sum(1))


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_each_iteration_runs_once_with_scratch_of_its_own(threads):
    check_row_sums(library_of("X:int64[n,m] Y:int64[n]", ROW_SUMS, threads)["f"], seed=threads)


def test_callers_may_be_concurrent():
    function = library_of("X:int64[n,m] Y:int64[n]", ROW_SUMS, threads=3)["f"]
    with ThreadPoolExecutor(4) as callers:
        list(callers.map(lambda seed: check_row_sums(function, seed), range(8)))


IN_A_NEW_PROCESS = f"""
import os, warnings
import numpy as np
from tests.support.native import library_of

def thread_ids():
    return set(os.listdir("/proc/self/task"))

def new_threads(rows):
    before, y = thread_ids(), np.zeros(rows, "int64")
    function(np.ones((rows, 500), "int64"), y)
    assert (y == 1000).all()
    return len(thread_ids() - before)  # the thread that compiled may end meanwhile

function = library_of("X:int64[n,m] Y:int64[n]", {ROW_SUMS!r}, threads=3)["f"]
print(new_threads(4), new_threads(4000), new_threads(4000), flush=True)
if os.fork() == 0:
    print(new_threads(4000), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_workers_start_for_large_work_only_and_again_after_a_fork(pytestconfig):
    output = subprocess.check_output(
        [sys.executable, "-c", IN_A_NEW_PROCESS],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"EXPLORER_NUM_THREADS": "3"},
        timeout=120,
    )
    assert output.split() == [b"0", b"2", b"0", b"2"]


def test_thread_counts(monkeypatch):
    monkeypatch.setenv("EXPLORER_NUM_THREADS", "3")
    assert [thread_count(n) for n in (1, 3, 64)] == [1, 3, 3]
    with pytest.raises(ex.RunError, match="positive integer"):
        thread_count(0)
    monkeypatch.setenv("EXPLORER_NUM_THREADS", "many")
    with pytest.raises(ex.RunError, match="EXPLORER_NUM_THREADS"):
        thread_count(None)


@pytest.mark.skipif(sys.platform != "linux", reason="workers move only on Linux")
def test_a_worker_that_leaves_the_callers_core_is_not_left_pinned():
    function = library_of("X:int64[n,m] Y:int64[n]", ROW_SUMS, threads=7)["f"]
    check_row_sums(function, seed=0)

    def masks():
        return {frozenset(os.sched_getaffinity(int(id))) for id in os.listdir("/proc/self/task")}

    deadline = time.monotonic() + 10  # one may be in the middle of its move
    while masks() != {frozenset(os.sched_getaffinity(0))}:
        assert time.monotonic() < deadline
        time.sleep(0.01)
