"""Memory that the system would grant, and then kill us for using, is refused."""

import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
import pytest

import explorer as ex
from explorer.interpreter import memory
from tests.support.faults import ENGINES, check_all_works, failure, function_of, kernel_of
from tests.support.programs import graph, tensor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says what is free")

MB = 2**20
X = f"x: {tensor('n')}"


@contextmanager
def only(megabytes):
    """As in a container: each page that the process touches leaves less."""
    process = psutil.Process()
    limit, least = process.memory_info().rss + megabytes * MB, [megabytes * MB]

    def free_bytes():
        least.append(limit - process.memory_info().rss)
        return least[-1]

    with patch.object(memory, "free_bytes", free_bytes), patch.object(memory, "_unchecked", 0):
        yield
        free_bytes()
    assert min(least) > -32 * MB


@contextmanager
def traced():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def free_with(files):
    files["proc/meminfo"] = "MemTotal: 9000000 kB\nMemAvailable: 4194304 kB\nSwapFree: 0 kB\n"
    with TemporaryDirectory() as root, patch.object(memory, "ROOT", Path(root)):
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(f"{text}")
        return (memory.free_bytes() + memory._RESERVE) / MB


def test_the_tightest_limit_counts():
    assert free_with({}) == 4096
    hub, stat = "sys/fs/cgroup/hub", f"active_file {10 * MB}\ninactive_file {20 * MB}\n"
    version_2 = {
        "proc/self/cgroup": "0::/hub/student\n",
        f"{hub}/student/memory.max": "max\n",
        f"{hub}/memory.max": 1000 * MB,
        f"{hub}/memory.current": 400 * MB,
        f"{hub}/memory.stat": stat,
    }
    assert free_with(version_2) == 630
    own = "sys/fs/cgroup/memory/memory"  # a container sees its own group as the root
    version_1 = {
        "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc\n",
        f"{own}.limit_in_bytes": 500 * MB,
        f"{own}.usage_in_bytes": 400 * MB,
        f"{own}.stat": stat,
    }
    assert free_with(version_1) == 130


def test_this_machine_is_read():
    assert 0 < memory.free_bytes() < psutil.virtual_memory().total + psutil.swap_memory().total


@ENGINES
def test_a_result(engine):
    result = "R.tile(x, [1000000])"
    function = function_of(engine, graph(X, f"return {result}"))
    with only(200):
        message, text = failure(function, np.ones(100, "float32"))
        assert "memory" in message and text == result
        assert function(np.ones(3, "float32")).sum() == 3e6


@ENGINES
def test_the_copy_of_a_broadcast_argument(engine):
    function = function_of(engine, graph(X, "return x"))
    with only(200):
        assert "memory" in failure(function, np.broadcast_to(np.float32(1), (100 * MB,)))[0]


def test_what_numpy_needs_on_the_way():
    call = "R.nn.attention(q, q, q)"
    function = function_of("interpreted", graph(f"q: {tensor(1, 'n', 1, 2)}", f"return {call}"))
    with only(200):
        message, text = failure(function, np.ones((1, 10_000, 1, 2), "float32"))
    assert "memory" in message and text == call


@ENGINES
def test_scratch_that_would_fit_alone(engine):
    allocations = "".join(f'{name} = T.alloc_buffer((k,), "int8")\n' for name in "PQ")
    function = kernel_of(engine, "A:int8[1] k:int64", f"{allocations}A[0] = P[0] + Q[0]")
    with only(200):
        message, text = failure(function, np.zeros(1, "int8"), 120 * MB)
    assert "memory" in message and text.startswith("Q = ")


def test_scratch_for_each_thread():
    body = """
    for i in T.parallel(2):
        for j in range(1000000): A[i] += T.sin(A[i])
        S = T.alloc_buffer((k,), "int8")
        for j in range(T.int64(2**60)): S[j % k] += T.int8(1)
    """
    function = kernel_of("compiled", "A:float32[2] k:int64", body)
    with only(200):
        message, text = failure(function, np.ones(2, "float32"), 120 * MB)
    assert "not enough memory" in message and text.startswith("S = ")
    check_all_works(1)


@ENGINES
def test_runaway_recursion_with_a_tensor_in_each_call(engine):
    text = f"""
@I.ir_module
class Module:
    @R.function
    def main({X}) -> {tensor("n")}:
        y = Module.main(R.negative(x))
        return R.add(x, y)
"""
    function = function_of(engine, text)
    with only(100), traced():
        with pytest.raises(ex.RunError, match="memory") as kept:
            function(np.ones(MB // 2, "float32"))
        # The traceback is still there, as in a notebook, but holds none of the tensors.
        assert kept.tb and tracemalloc.get_traced_memory()[0] < 20 * MB
