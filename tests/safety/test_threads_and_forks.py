"""Calls and compiles from several Python threads, and from a forked child."""

import gc
import os
import signal
import sys
import textwrap
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

import explorer as ex
from explorer.codegen import toolchain
from explorer.codegen.host import host
from explorer.runtime import forks, loader
from explorer.runtime.library import KernelLibrary
from tests.support.faults import check_all_works, failure, kernel_of
from tests.support.native import kernel_text, kernels_in, library_of
from tests.support.programs import floats, graph, tensor


def in_a_fork(work):
    if (pid := os.fork()) == 0:
        signal.alarm(60)
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0


@contextmanager
def meanwhile(work):
    """Another thread calls `work` again and again, with a new number each time."""
    is_over = threading.Event()

    def repeat():
        count = 0
        while not is_over.is_set():
            work(count := count + 1)

    with ThreadPoolExecutor(1) as other:
        repeating = other.submit(repeat)
        try:
            yield
        finally:
            is_over.set()
        repeating.result()


def test_threads_compile_and_call_at_once():
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(check_all_works, [k for k in range(100, 106) for _ in "twice"]))


def test_a_fault_reaches_only_the_thread_that_caused_it():
    body = "for i in T.parallel(n): A[i] = 6 // A[i]"
    function = kernel_of("compiled", "A:int32[n]", body)

    def call(k):
        a = np.full(200_000, 2, "int32")
        a[-1] = k % 2
        return failure(function, a)[0] if k % 2 == 0 else function(a) or int(a.sum())

    with ThreadPoolExecutor(4) as threads:
        assert [*threads.map(call, range(40))] == ["Integer division by zero.", 600_003] * 20


def test_verifying_in_two_threads_leaves_printing_as_it_was():
    first, second, before = threading.Event(), threading.Event(), sys.stdout
    call = f"return R.call_packed('test.pause', x, ty_args={tensor(1)})"
    traces = [ex.explore(graph(f"x: {tensor(1)}", call, pure=False), []) for _ in range(2)]

    def pause(x):  # the first to begin is the first to end
        if first.is_set():
            second.set()
            earlier.result()
        else:
            first.set()
            second.wait()
        return x

    ex.register_func("test.pause", pause)
    with ThreadPoolExecutor(1) as other:
        earlier = other.submit(traces[0].verify, floats(1))
        first.wait()
        ex.register_func("test.pause", pause)
        assert traces[1].verify(floats(1)).ok
    assert sys.stdout is before


def test_code_outlives_its_executable_during_a_call():
    body = "for i in range(T.int64(2**60)):\n  A[i % 2] = 7\n  assert A[2] == 0, 'told to stop'"
    a, held = np.zeros(3, "int32"), [kernel_of("compiled", "A:int32[n]", body)["f"]]
    with ThreadPoolExecutor(1) as other:
        running = other.submit(lambda: failure(held.pop(), a))
        while not a[0]:
            time.sleep(0.001)
        loader.load.cache_clear()
        gc.collect()
        check_all_works(110)  # which unloads all code that is no longer in use
        a[2] = 1
        assert "told to stop" in running.result()[0]


def test_a_fork_while_the_pool_is_at_work():
    check_all_works(120)
    with meanwhile(lambda _: check_all_works(120)):
        for k in range(3):
            in_a_fork(lambda k=k: (check_all_works(120), check_all_works(121 + k)))


def test_a_fork_while_another_thread_compiles():
    with meanwhile(lambda k: check_all_works(1000 + k)):
        for k in range(6):
            time.sleep(0.007 * k)
            in_a_fork(lambda: check_all_works(130))


def test_a_fork_while_other_threads_wait_for_llvm():
    def compile_several(number):
        text = f"define i64 @f() {{\n  ret i64 {number}\n}}"
        for code in [toolchain.object_code(text, host()) for _ in range(2 * toolchain.SEATS)]:
            assert code.result()

    compile_several(0)
    with meanwhile(compile_several), meanwhile(compile_several), meanwhile(compile_several):
        for number in range(20):
            in_a_fork(partial(compile_several, number))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_while_a_fork_waits_for_llvm_leaves_no_lock_held():
    check_all_works(1)
    seat, main = toolchain.free_seats.get(), threading.get_ident()

    def interrupt_and_finish():
        while not forks._taken and toolchain.SEATS > 1:
            time.sleep(0.01)
        time.sleep(0.05)
        signal.pthread_kill(main, signal.SIGINT)
        time.sleep(0.05)
        toolchain.free_seats.put(seat)

    with ThreadPoolExecutor(1) as other:
        other.submit(interrupt_and_finish)
        in_a_fork(lambda: None)
        assert other.submit(forks.linking.acquire, blocking=False).result()
        other.submit(forks.linking.release)


def test_a_fork_between_starting_a_compile_and_using_it():
    library = library_of("A:float32[n]", "for i in T.unroll(8): A[i] = T.exp(A[i] + 0.125)")
    library.launcher("f")
    in_a_fork(lambda: library["f"](floats(8)))


def test_a_fork_while_a_cached_property_is_computed():
    inside, is_over = threading.Event(), threading.Event()

    def stall(*_):
        inside.set()
        is_over.wait()
        return ""

    with ThreadPoolExecutor(1) as other:
        with patch.object(KernelLibrary, "llvm_of", stall):
            other.submit(lambda: library_of("x:int32", "T.evaluate(x)").llvm)
            inside.wait()
        try:
            in_a_fork(lambda: library_of("x:int32", "T.evaluate(x)").llvm)
        finally:
            is_over.set()


def test_the_deepest_recursion_through_parallel_loops_fits_a_small_stack():
    body = "A[0] = A[0] + 1\nfor i in T.parallel(T.min(d, 1)):\n    M.f(A, d - 1)"
    kernel = textwrap.indent(kernel_text("A:int64[1] d:int64", body), "    ")
    function = KernelLibrary(kernels_in(f"@I.ir_module\nclass M:\n{kernel}"), 2)["f"]
    calls, usual = np.zeros(1, "int64"), threading.stack_size(128 * 1024)
    try:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(function, calls, 63).result()
    finally:
        threading.stack_size(usual)
    assert calls[0] == 64
