"""Ctrl-C stops a computation or a compile, and all works afterwards.

The second that it may take is counted in processor time, which a busy machine does not stretch.
"""

import os
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import explorer as ex
from explorer.codegen import apart
from explorer.runtime.library import KernelLibrary
from tests.support.faults import ENGINES, check_all_works, function_of, kernel_of
from tests.support.native import kernels_in, library_of
from tests.support.programs import graph, tensor


def interrupt(work, when=lambda spent: spent > 0.1):
    """Signal the process, as Jupyter does, once `when` holds of the time spent."""
    start, sent, ended = time.process_time(), [], threading.Event()

    def watch():
        while not when(time.process_time() - start):
            if ended.wait(0.002):
                return
        while not ended.is_set():
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)
            while len(swallowed) < len(sent) and not ended.wait(0.01):
                pass

    # Python itself drops an exception that is raised in a finaliser. The user would press again.
    swallowed, usual, watcher = [], sys.unraisablehook, threading.Thread(target=watch)
    sys.unraisablehook = swallowed.append
    try:
        with pytest.raises(KeyboardInterrupt):
            watcher.start()
            work()
    finally:
        ended.set()
        watcher.join()
        sys.unraisablehook = usual
    assert time.process_time() - sent[0] < 1


STEP = "A[0] = T.sin(A[0])"
ENDLESS = {
    "one loop": f"for i in range(k): {STEP}",
    "short loops": f"for a, b, c, d, e, f in T.grid(200, 200, 200, 200, 200, 200): {STEP}",
    "rows": "for i in range(n):\n  for j in range(k): A[i] += 1.0",
    "unrolled": f"for i in T.unroll(T.int64(2**60)): {STEP}",
    "vectors": "for i in T.vectorized(k): T.evaluate(A[0])",
    "a total in a register": """
        S = T.alloc_buffer((1,), "float32")
        for i in range(n):
            for j in range(1000): S[0] += T.sin(A[i] + j)
        A[0] = S[0]""",
    "only a worker": """
        for t in T.parallel(2):
            for i in range(T.Select(t == 0, T.int64(300000), k)): A[t] = T.sin(A[t])""",
    "in parts": """
        for t in T.parallel(2):
            for u in T.serial(k, annotations={"parallel_in_parts": 1}): T.evaluate(A[0])""",
    "parallel inside": "for i in range(k):\n  for t in T.parallel(n): A[t] += 1.0",
}


@ENGINES
@pytest.mark.parametrize("name", ENDLESS)
def test_loops(engine, name):
    function = kernel_of(engine, "A:float32[n] k:int64", ENDLESS[name])
    interrupt(lambda: function(np.ones(2_000_000, "float32"), 2**60))
    check_all_works(1)


def test_one_pass_that_does_much_for_each_element_of_an_axis():
    body = """
        S = T.alloc_buffer((128,), "float32")
        for j in T.vectorized(128): S[j] = A[0]
        for i in range(n):
            for j in T.vectorized(128): S[j] = T.exp(S[j] * 0.1)
        A[0] = S[5]"""
    function = kernel_of("compiled", "A:float32[1] B:int8[n]", body)
    interrupt(lambda: function(np.ones(1, "float32"), np.zeros(100_000_000, "int8")))


def test_loops_that_a_branch_makes_short_are_paid_for_by_the_loop_around():
    body = f"""
        if n <= 32:
            for i in range(T.int64({2**50})):
                for j, a, b in T.grid(n, n, n): A[j] = T.sin(A[a] + A[b])
    """
    function = kernel_of("compiled", "A:float64[n]", body)
    interrupt(lambda: function(np.ones(32)))


def test_one_light_pass_along_a_long_axis_stops_before_its_end():
    body = """
        S = T.alloc_buffer((8,), "float32")
        for j in T.vectorized(8): S[j] = 0.0
        for i in range(n):
            for j in T.vectorized(8): S[j] = T.exp(S[j] * 0.1)
        A[0] = S[5]"""
    function, a = kernel_of("compiled", "A:float32[1] B:int8[n]", body), np.zeros(1, "float32")
    interrupt(lambda: function(a, np.zeros(100_000_000, "int8")))
    assert a[0] == 0
    for rows in (30, 1_000_000):  # without strips, and with
        function(a, np.zeros(rows, "int8"))
        assert a[0] == pytest.approx(1.118, abs=1e-3)


def test_calls_between_kernels():
    text = """
    @I.ir_module
    class Module:
        @T.prim_func
        def f(n: T.int64):
            if n > 0:
                Module.f(n // 2)
                Module.f(n // 2)
    """
    function = KernelLibrary(kernels_in(text))["f"]
    interrupt(lambda: function(2**60))


@ENGINES
def test_one_long_operator(engine):
    matrix = tensor("n", "n", dtype="int64")
    power = ["x = R.matmul(x, x)"] * 50
    function = function_of(engine, graph(f"x: {matrix}", *power, "return x"))
    interrupt(lambda: function(np.ones((800, 800), "int64")))
    left = [thread for thread in threading.enumerate() if thread.name == "explorer-numpy"]
    assert len(left) == (engine == "interpreted")  # we did not wait for the call that NumPy is in
    assert function(np.eye(2, dtype="int64")).trace() == 2
    for thread in left:
        thread.join()


def many_loops(count):
    loops = "".join(f"\n  for i in range(n): A[i] += {k}" for k in range(count))
    return library_of("A:int32[n]", f"for t in range(n):{loops}")


@pytest.mark.parametrize("form", ["__getitem__", "assembly_of"])
def test_llvm_itself(form):
    library, process, seen = many_loops(200), psutil.Process(), []

    def is_in_llvm(_):
        seen[:] = (child for child in process.children() if child.cpu_times().user > 0.4)
        return seen

    interrupt(lambda: getattr(library, form)("f"), is_in_llvm)
    assert not seen[0].is_running() or seen[0].wait(1) != 0
    check_all_works(2)


def test_what_is_compiled_apart_runs():
    library = many_loops(90)
    assert apart.expected_seconds(library.llvm_of("f")) > apart.BRIEF_SECONDS
    library["f"](a := np.zeros(2, "int32"))
    assert a.tolist() == [2 * sum(range(90))] * 2


def test_at_any_moment_of_a_compile():
    rng, numbers = random.Random(0), iter(range(10**6))

    def compile_for_ever():
        for k in numbers:
            ex.compile(graph(f"x: {tensor('n')}", f"return x + R.const({k}.5, 'float32')"))

    check_all_works(3)
    for moment in (rng.uniform(0.005, 0.05) for _ in range(25)):
        interrupt(compile_for_ever, moment.__lt__)
    with ThreadPoolExecutor(1) as other:  # it would find any lock that we left held
        other.submit(check_all_works, 4).result()
