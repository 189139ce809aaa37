"""Float32 matrix products through the default pipeline, beside NumPy's OpenBLAS.

    python benchmarks/matmul.py [THREADS]

Both get the same number of threads (one by default) and allocate their own output. Runs are
interleaved and the fastest counts: in CPU time on one thread, and by the clock on more.
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import explorer as ex
from explorer.codegen.host import host

ROUNDS = 30

# The shapes of the two operands, and which of them are given transposed.
PRODUCTS = [
    ((1024, 1024), (1024, 1024), ""),
    ((1024, 1024), (1024, 1024), "b"),
    ((1024, 1024), (1024, 1024), "a"),
    ((257, 513), (513, 385), ""),
    ((128, 4096), (4096, 512), ""),
    ((256, 784), (128, 784), "b"),
    ((1, 1024), (1024, 1024), ""),
    ((12, 128, 64), (12, 64, 128), ""),
]


def compiled(a, b, transposed, is_symbolic, threads):
    if is_symbolic:
        batch = ("batch",) * (len(a) - 2)
        a = (*batch, *(("k", "m") if "a" in transposed else ("m", "k")))
        b = (*batch, *(("n", "k") if "b" in transposed else ("k", "n")))
    operands = ", ".join(f"R.permute_dims({x})" if x in transposed else x for x in "ab")
    module = ex.parse(f"""
@R.function
def main(a: R.Tensor({a}, "float32"), b: R.Tensor({b}, "float32")):
    with R.dataflow():
        c = R.matmul({operands})
        R.output(c)
    return c
""")
    return ex.compile(module, threads=threads)["main"]


def measure(shape_a, shape_b, transposed, threads):
    """The GFLOP/s of NumPy, then of explorer with fixed and with symbolic sizes."""

    def in_numpy(a, b):
        return (a.T if "a" in transposed else a) @ (b.T if "b" in transposed else b)

    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, "float32") for shape in (shape_a, shape_b))
    exact = in_numpy(a.astype("float64"), b.astype("float64"))
    ours = [compiled(shape_a, shape_b, transposed, flag, threads) for flag in (False, True)]
    contenders = [in_numpy, *ours]
    for run in contenders:
        np.testing.assert_allclose(run(a, b), exact, atol=1e-5 * np.abs(exact).max())

    clock = time.thread_time if threads == 1 else time.perf_counter

    def seconds(run):
        if threads > 1:
            time.sleep(0.15)  # OpenBLAS's workers spin for a while after each call
        run(a, b)
        start = clock()
        run(a, b)
        return clock() - start

    fastest = np.min([[seconds(run) for run in contenders] for _ in range(ROUNDS)], axis=0)
    return 2 * exact.size * shape_a[-2 if "a" in transposed else -1] / fastest / 1e9


def main(threads=1):
    print(f"{host().cpu} ({host().name}), {threads} thread{'s' * (threads > 1)}\n")
    print("| Product | OpenBLAS, GFLOP/s | Fixed sizes | Symbolic sizes |\n|---|---|---|---|")
    for a, b, transposed in PRODUCTS:
        with threadpool_limits(threads):
            theirs, fixed, symbolic = measure(a, b, transposed, threads)
        shapes = ["×".join(map(str, s)) + "ᵀ" * (x in transposed) for x, s in (("a", a), ("b", b))]
        ratios = f"{fixed / theirs:.0%} | {symbolic / theirs:.0%}"
        print(f"| {' @ '.join(shapes)} | {theirs:.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
