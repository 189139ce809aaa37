"""What the machine allows: the time to copy an array, and to do a count of multiply-adds."""

from functools import cache, partial

import numpy as np

import explorer as ex
from benchmarks.peers.race import seconds_per_call
from explorer.codegen.host import host

LANES = host().vector_bits // 32
CHAINS, STEPS, PIECES = 12, 50_000, 64  # enough independent chains to fill every FMA unit

KERNELS = f"""
@I.ir_module
class Floors:
    @T.prim_func
    def copy(x: T.handle, y: T.handle):
        n = T.int64()
        X, Y = T.match_buffer(x, (n, 1024)), T.match_buffer(y, (n, 1024))
        for i in T.parallel(n):
            for j in T.vectorized(1024):
                Y[i, j] = X[i, j]

    @T.prim_func
    def multiply_add(X: T.Buffer(({PIECES}, {CHAINS}, {LANES})), a: T.float32):
        for piece in T.parallel({PIECES}):
            chains = T.alloc_buffer(({CHAINS}, {LANES}), "float32", scope="local")
            for i in T.unroll({CHAINS}):
                for j in T.vectorized({LANES}):
                    chains[i, j] = X[piece, i, j]
            for step in range({STEPS}):
                for i in T.unroll({CHAINS}):
                    for j in T.vectorized({LANES}):
                        chains[i, j] = chains[i, j] * a + a
            for i in T.unroll({CHAINS}):
                for j in T.vectorized({LANES}):
                    X[piece, i, j] = chains[i, j]
"""


@cache
def _compiled(threads):
    return ex.compile(ex.parse(KERNELS), threads=threads, passes=[]).library


def _best(call, threads, rounds=15):
    return min(seconds_per_call(call, threads) for _ in range(rounds))


@cache
def copy_seconds(elements, threads):
    """The faster of the C library's copy, on one thread, and a plain loop on all."""
    source, target = np.ones((2, -(-elements // 1024), 1024), "float32")
    copies = partial(np.copyto, target, source), partial(_compiled(threads)["copy"], source, target)
    return min(_best(copy, threads) for copy in copies)


@cache
def peak_flops(threads):
    chains = np.ones((PIECES, CHAINS, LANES), "float32")
    call = partial(_compiled(threads)["multiply_add"], chains, 0.5)
    return 2 * chains.size * STEPS / _best(call, threads, 1000)  # to outlast a busy host


def floor_of(case, threads):
    """For a product, its arithmetic at the peak rate. For the others, a copy of the input."""
    if case.workload.flops:
        return case.workload.flops(*case.size) / peak_flops(threads)
    return copy_seconds(int(np.prod(case.size)), threads)
