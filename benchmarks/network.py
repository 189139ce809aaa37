"""The two-layer network of `assets/`, beside `tvm.compile(mod, "llvm")` and NumPy.

TVM is untuned: that call neither fuses nor schedules. Each library gets its inputs in its own
tensor type, allocates its own output, and runs on one thread, as TVM's code does.
"""

import time
from pathlib import Path

import numpy as np
import tvm
from threadpoolctl import threadpool_limits
from tvm import relax

import explorer as ex

TEXT = (Path(__file__).parents[1] / "assets" / "two_layer_network.py").read_text()
ROUNDS = 30
SECONDS_PER_SAMPLE = 0.02


def in_numpy(x, w1, b1, w2, b2):
    hidden = np.maximum(x @ w1.T + b1, 0)  # written once: NumPy is given the benefit of CSE
    logits = (hidden + hidden) @ w2.T + b2
    e = np.exp(logits - logits.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def seconds_per_call(function, args):
    calls, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < SECONDS_PER_SAMPLE:
        for _ in range(1 + calls // 4):
            function(*args)
        calls += 1 + calls // 4
    return elapsed / calls


def main():
    ours = ex.compile(ex.parse(TEXT), threads=1)["forward"]
    compiled = tvm.compile(tvm.script.from_source(TEXT), "llvm")
    theirs = relax.VirtualMachine(compiled, tvm.cpu())["forward"]
    rng = np.random.default_rng(0)

    print("| batch | explorer, µs | TVM, µs | NumPy, µs | speed over TVM | speed over NumPy |")
    print("|---|---|---|---|---|---|")
    for batch in (1, 8, 64, 256):
        shapes = [(batch, 784), (128, 784), (128,), (10, 128), (10,)]
        arrays = [rng.normal(0, 0.2, shape).astype("float32") for shape in shapes]
        tensors = [tvm.runtime.tensor(array) for array in arrays]
        exact = in_numpy(*(array.astype("float64") for array in arrays))
        for result in (ours(*arrays), theirs(*tensors).numpy(), in_numpy(*arrays)):
            np.testing.assert_allclose(result, exact, atol=1e-4)

        contenders = [(ours, arrays), (theirs, tensors), (in_numpy, arrays)]
        rounds = [[seconds_per_call(*pair) for pair in contenders] for _ in range(ROUNDS)]
        us, untuned, plain = np.median(rounds, axis=0) * 1e6
        ratios = f"{untuned / us:.1f}× | {plain / us:.2f}×"
        print(f"| {batch} | {us:.0f} | {untuned:.0f} | {plain:.0f} | {ratios} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
