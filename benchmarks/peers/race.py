"""Timing frameworks in turn, each in a process of its own.

A process is stopped while it is not its turn, since a pool of threads spins for a while after its
last job, and would slow whoever came next.
"""

import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers.frameworks import FRAMEWORKS

TOLERANCE = 1e-5  # the largest error, as a share of the largest magnitude in the exact result
SAMPLE_SECONDS = 0.012
SECONDS_PER_ROUND = 0.04  # a framework that needs more than this sits out the later rounds


class Runner:
    """One framework's process, which may use `threads` processors."""

    def __init__(self, framework, threads):
        self.framework, self.threads = framework, threads
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pid = self._process.submit(_start, threads).result()

    def ask(self, function, *args):
        os.kill(self._pid, signal.SIGCONT)
        try:
            return self._process.submit(function, *args).result()
        finally:
            os.kill(self._pid, signal.SIGSTOP)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.kill(self._pid, signal.SIGCONT)
        self._process.shutdown()


def prepare(case, runners):
    """Has each runner compile the case, and run it once. A wrong result stops the benchmark."""
    exact = case.exact()
    for runner in runners:
        result = runner.ask(_prepare, runner.framework, case, runner.threads)
        error = np.abs(result - exact).max() / np.abs(exact).max()
        if result.shape != exact.shape or result.dtype != "float32" or not error <= TOLERANCE:
            raise SystemExit(f"{runner.framework} gets {case} wrong: the error is {error:.1e}.")


def race(runners, rounds):
    """The seconds that a call took in each round, by framework."""
    times = {runner.framework: [] for runner in runners}
    for _ in range(rounds):
        for runner in runners:
            so_far = times[runner.framework]
            if sum(so_far) < rounds * SECONDS_PER_ROUND:
                so_far.append(runner.ask(_sample, runner.threads))
    return times


def seconds_per_call(call, threads=1):
    """In CPU time on one thread, which other work on the machine disturbs less than the clock."""
    clock = time.process_time if threads == 1 else time.perf_counter
    start = clock()
    call()  # wakes the workers and fills the caches
    if (first := clock() - start) > 10 * SAMPLE_SECONDS:
        return first
    calls, start = 0, clock()
    while (elapsed := clock() - start) < SAMPLE_SECONDS:
        batch = 1 + calls // 2
        for _ in range(batch):
            call()
        calls += batch
    return elapsed / calls


# The rest runs in a framework's process.

_prepared = {}


def _start(threads):
    # JAX has no setting for its threads, but starts one for each processor that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    threadpool_limits(threads)
    return os.getpid()


def _prepare(framework, case, threads):
    call = _prepared["call"] = FRAMEWORKS[framework](case, threads)
    result = call()
    return result.numpy() if hasattr(result, "numpy") else np.asarray(result)


def _sample(threads):
    return seconds_per_call(_prepared["call"], threads)
