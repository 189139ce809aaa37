"""The three passes that map loops onto a GPU. Each applies one rule of `schedule/rules/gpu`.

A rule uses only the primitives of `Schedule`, which prove each change legal. The time is linear in
the number of kernels, and grows with the square of one kernel's blocks.
"""

from explorer.passes.loops.default_schedules import apply_rule
from explorer.rewrite import Rewriter, builtin_pass
from explorer.schedule.rules import gpu


@builtin_pass("Tiling in shared memory", label="Shared tiles", level="loops")
def TileForThreads(rw: Rewriter) -> None:
    """Gives each block of threads a square of a product, with its operands in shared memory.

    For example:

        for i, j, k in grid(m, n, p):           for each square of C, in a block of threads:
            C[i, j] += A[i, k] * B[k, j]   =>       for each stretch of k:
                                                        copy its parts of A and B to shared memory
                                                        each thread adds to its own part of C
    """
    apply_rule(rw, gpu.tile_products, None)


@builtin_pass("Row mapping", label="Map rows", level="loops")
def MapRows(rw: Rewriter) -> None:
    """Gives each row of a reduction, with the stages around it, to a warp or a block of threads.

    For example:

        for i, k in grid(m, n):          for i in blocks(m):
            S[i] += X[i, k]        =>        for t in threads(32):
                                                 for c in range(n // 32): S[i] += X[i, c * 32 + t]
    """
    apply_rule(rw, gpu.map_rows, None)


@builtin_pass("Thread binding", label="Bind", level="loops")
def BindThreads(rw: Rewriter) -> None:
    """Gives each iteration of the remaining outer loops to a thread, if they are independent.

    For example:

        for i in range(n):               for b in blocks(n // 256):
            B[i] = A[i] + 1        =>        for t in threads(256):
                                                 B[b * 256 + t] = A[b * 256 + t] + 1
    """
    apply_rule(rw, gpu.bind_threads, None, needs_blocks=False)
