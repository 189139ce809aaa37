"""Three real models beside ONNX Runtime: python -m benchmarks.models [NAME ...]

Each is compiled once for all its sizes. Results are checked, and then the two take turns.
"""

import argparse
import gc
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil

import explorer as ex
from benchmarks.tables import heading, row
from tests.support import models

MODELS = {
    "minilm": (models.minilm, models.sentences, [(1, 16), (1, 128), (8, 67), (1, 512)]),
    "resnet50": (models.resnet50, models.images, [(1,), (3,)]),
    "distilgpt2": (models.distilgpt2, models.prompts, [(1, 8), (1, 128), (3, 45)]),
}


def race(name: str, threads: int, rounds: int) -> None:
    fetch, inputs_of, sizes = MODELS[name]
    ours, theirs = ex.compile(fetch(), threads=threads)["main"], models.runtime_of(fetch(), threads)
    clock = time.process_time if threads == 1 else time.perf_counter
    for size in sizes:
        inputs = inputs_of(*size)
        error = models.error_of(ours(*inputs), theirs(*inputs))
        assert error < 1e-4, f"{name} differs by {error}"
        best = {ours: float("inf"), theirs: float("inf")}
        for run in [ours, theirs] * rounds:
            time.sleep(0.01)  # for the other's threads to fall asleep
            start = clock()
            run(*inputs)
            best[run] = min(best[run], clock() - start)
        times = [f"{best[run] * 1e3:.1f}" for run in (ours, theirs)]
        speed = f"{best[theirs] / best[ours]:.2f}×"
        row(name, " × ".join(map(str, size)), threads, *times, speed, f"{error:.0e}")


def seconds_to_compile(path: str) -> float:
    start = time.perf_counter()
    ex.compile(ex.load(path))
    return time.perf_counter() - start


def memory_of_trace(path: str) -> int:
    import onnx  # noqa: F401

    ex.passes.default_pipeline()
    before = psutil.Process().memory_info().rss
    trace = ex.explore(path)
    gc.collect()
    return psutil.Process().memory_info().rss - before if trace else 0


def costs(name: str) -> None:
    path = MODELS[name][0]()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        seconds, memory = (
            fresh.submit(measure, path).result()
            for measure in (seconds_to_compile, memory_of_trace)
        )
    weights = os.path.getsize(path)
    row(name, f"{weights / 1e6:.0f}", f"{seconds:.1f}", f"{memory / weights:.1f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS), metavar="NAME")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, os.cpu_count() or 1}))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--speed-only", action="store_true")
    given = parser.parse_args()
    heading("Model", "Size", "Threads", "explorer, ms", "ONNX Runtime, ms", "Speed", "Error")
    for name in given.names:
        for threads in given.threads:
            race(name, threads, given.rounds)
    if not given.speed_only:
        heading("Model", "Weights, MB", "Load and compile, s", "Memory of the trace over weights")
        for name in given.names:
            costs(name)
