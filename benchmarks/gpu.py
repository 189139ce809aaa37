"""The GPU target beside PyTorch: python -m benchmarks.gpu

Every result is checked against float64 before it is timed. The contenders take turns, and CUDA
events time each batch of calls, so Python's time counts wherever it holds the GPU up.
"""

import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import torch

from benchmarks.peers.workloads import Case
from benchmarks.tables import heading, row

DEVICE = "cuda"
ROWS, COLUMNS, SIDE = 65536, 1024, 4096
ROUNDS, CALLS = 15, 20
TOLERANCE = 1e-4  # as a share of the largest magnitude


def beside(ratio, target):
    return f"{ratio:.2f}×", f"{target}×", "met" if ratio >= target else "MISSED"


def tensors_of(case):
    inputs, weights = case.tensors()
    return [torch.from_numpy(x).to(DEVICE) for x in (inputs | weights).values()]


def ours(case, is_symbolic):
    import explorer as ex

    return ex.compile(ex.parse(case.script(is_symbolic)), target="cuda")["main"]


def eager(case):
    return lambda *tensors: case.workload.torch(torch, *tensors)


def compiled(case):
    torch.compiler.reset()
    return torch.compile(eager(case), dynamic=False, fullgraph=True)


def check(case, result, tensors):
    exact = eager(case)(*(x.double() for x in tensors))
    assert result.shape == exact.shape, f"{case} has the shape {result.shape}"
    error = float((torch.as_tensor(result) - exact).abs().max() / exact.abs().max())
    assert error < TOLERANCE, f"{case} differs by {error}"


def microseconds(run):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    run()  # so that the GPU is busy when the clock starts
    start.record()
    for _ in range(CALLS):
        run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1e3 / CALLS


def race(case, peers):
    """The median time of explorer with fixed sizes, with symbolic ones, and of each peer."""
    tensors, contenders = tensors_of(case), [ours(case, False), ours(case, True), *peers]
    for function in contenders * 2:  # a second call takes another path than the first
        check(case, function(*tensors), tensors)
    rounds = [[microseconds(partial(f, *tensors)) for f in contenders] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def report(case, peers, target):
    """The last peer is the one to beat."""
    fixed, symbolic, *theirs = race(case, peers)
    for sizes, own in (("fixed", fixed), ("symbolic", symbolic)):
        row(case, sizes, *(f"{x:.1f}" for x in (own, *theirs)), *beside(theirs[-1] / own, target))


def first_call(case, make):
    """In a fresh process, from its imports to its first result. The GPU is awake already."""
    with TemporaryDirectory() as folder:
        caches = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
        os.environ.update(dict.fromkeys(caches, folder))
        tensors = tensors_of(case)
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = make(case)(*tensors)
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        check(case, result, tensors)
    return seconds


def first_calls(cases):
    heading("First call", "explorer, s", "torch.compile, s", "Speed", "Target", "")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for case in cases:
            makers = partial(ours, is_symbolic=True), compiled
            own, theirs = (fresh.submit(first_call, case, make).result() for make in makers)
            row(case, f"{own:.2f}", f"{theirs:.2f}", *beside(theirs / own, 3))


def minilm():
    import explorer as ex
    from tests.support import models

    path = models.minilm()
    run, reference = ex.compile(path, target="cuda")["main"], models.runtime_of(path)
    heading("MiniLM", "explorer, µs", "Error against ONNX Runtime", "Target")
    for size in [(1, 16), (8, 67), (32, 128)]:
        inputs = models.sentences(*size)
        call = partial(run, *(torch.from_numpy(x).to(DEVICE) for x in inputs))
        error = models.error_of(call().cpu().numpy(), reference(*inputs))
        assert error < TOLERANCE, f"MiniLM differs by {error}"
        median = statistics.median(microseconds(call) for _ in range(ROUNDS))
        row(" × ".join(map(str, size)), f"{median:.0f}", f"{error:.0e}", f"{TOLERANCE:.0e}")


def main():
    if not torch.cuda.is_available():
        sys.exit("This needs an NVIDIA GPU, and a build of PyTorch that can use it.")
    torch.set_float32_matmul_precision("highest")  # no TF32, so no tensor cores
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, float32")

    cases = [Case(name, (ROWS, COLUMNS)) for name in ("softmax", "layer_norm")]
    cases.append(Case("gelu", (ROWS * COLUMNS,)))
    verdict = "Speed", "Target", ""
    heading("Work", "Sizes", "explorer, µs", "Eager, µs", "torch.compile, µs", *verdict)
    for case in cases:
        report(case, [eager(case), compiled(case)], 0.9)
    heading("Work", "Sizes", "explorer, µs", "cuBLAS, µs", *verdict)
    report(Case("matmul", (SIDE,) * 3), [torch.matmul], 0.8)
    first_calls(cases)
    minilm()


if __name__ == "__main__":
    main()
