"""What the back end makes of hand-scheduled kernels, with every check on, beside NumPy.

One thread each, interleaved, in CPU time. Run it with `python benchmarks/codegen.py`.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import explorer as ex
from explorer.codegen.host import host
from explorer.runtime.library import KernelLibrary

W = 2 * host().vector_bits // 32  # the width of a tile: two registers

KERNELS = f"""
@I.ir_module
class Kernels:
    @T.prim_func
    def matmul(a: T.handle, b: T.handle, c: T.handle):
        m, k, n = T.int64(), T.int64(), T.int64()
        A, B, C = T.match_buffer(a, (m, k)), T.match_buffer(b, (k, n)), T.match_buffer(c, (m, n))
        for j0 in T.parallel((n + {4 * W - 1}) // {4 * W}):
            packed = T.alloc_buffer((4, k, {W}), "float32")
            for p in range(k):
                for j1 in range(T.min(4, (n + {W - 1}) // {W} - j0 * 4)):
                    for l in T.vectorized({W}):
                        packed[j1, p, l] = B[p, T.min((j0 * 4 + j1) * {W} + l, n - 1)]
            for i0 in range((m + 5) // 6):
                for j1 in range(T.min(4, (n + {W - 1}) // {W} - j0 * 4)):
                    acc = T.alloc_buffer((6, {W}), "float32", scope="local")
                    for i in T.unroll(6):
                        for l in T.vectorized({W}):
                            acc[i, l] = T.float32(0)
                    for p in range(k):
                        for i in T.unroll(6):
                            for l in T.vectorized({W}):
                                acc[i, l] += A[T.min(i0 * 6 + i, m - 1), p] * packed[j1, p, l]
                    for i in range(T.min(6, m - i0 * 6)):
                        for l in T.vectorized({W}):
                            if (j0 * 4 + j1) * {W} + l < n:
                                C[i0 * 6 + i, (j0 * 4 + j1) * {W} + l] = acc[i, l]

    @T.prim_func
    def exp(x: T.handle, y: T.handle):
        n = T.int64()
        X, Y = T.match_buffer(x, (n,)), T.match_buffer(y, (n,))
        for i in T.vectorized(n):
            Y[i] = T.exp(X[i])

    @T.prim_func
    def tanh(x: T.handle, y: T.handle):
        n = T.int64()
        X, Y = T.match_buffer(x, (n,)), T.match_buffer(y, (n,))
        for i in T.vectorized(n):
            Y[i] = T.tanh(X[i])

    @T.prim_func
    def add(x: T.handle, y: T.handle, z: T.handle):
        n = T.int64()
        X, Y, Z = T.match_buffer(x, (n,)), T.match_buffer(y, (n,)), T.match_buffer(z, (n,))
        for i in T.vectorized(n):
            Z[i] = X[i] + Y[i]
"""

CASES = [  # the name in both libraries, the shapes of the arguments, and calls to a measurement
    ("matmul", [(1024, 1024)] * 3, 1),
    ("matmul", [(257, 513), (513, 385), (257, 385)], 5),
    ("exp", [(2**16,)] * 2, 50),
    ("tanh", [(2**16,)] * 2, 50),
    ("add", [(4,)] * 3, 10_000),
]


def seconds(function, args, calls):
    start = time.thread_time()
    for _ in range(calls):
        function(*args)
    return (time.thread_time() - start) / calls


def main():
    library = KernelLibrary(ex.parse(KERNELS).kernels, threads=1)
    numbers = np.random.default_rng(0)
    print(f"{host().name}, one thread")
    for name, shapes, calls in CASES:
        args = [numbers.standard_normal(shape, "float32") for shape in shapes]
        ours, theirs = library[name], getattr(np, name)
        ours(*args)
        np.testing.assert_allclose(args[-1], theirs(*args[:-1]), rtol=1e-4, atol=1e-3)
        rounds = [[seconds(f, args, calls) for f in (ours, theirs)] for _ in range(20)]
        mine, peer = np.min(rounds, axis=0)
        print(f"{name:7}{shapes[0]!s:14}{mine * 1e6:10.2f} us  {peer / mine:5.2f} x NumPy's speed")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
