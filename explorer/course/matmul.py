"""Lesson 9: scheduling a matmul."""

from collections.abc import Iterator
from itertools import accumulate
from operator import mul

from explorer.diagnostics import ScheduleError
from explorer.exercises import Exercise, loops, predict, schedule_kernel
from explorer.ir.module import Program, as_module
from explorer.schedule import Schedule
from explorer.views.loops.recorder import Moment, record


def independent(kernel: Program) -> Exercise:
    def allowed() -> set[str]:
        names = set()
        for position, name in enumerate("ijk"):
            schedule = Schedule(as_module(kernel))
            try:
                schedule.parallel(schedule.get_loops("C")[position])
            except ScheduleError:
                continue
            names.add(name)
        return names

    return predict(
        "The loops with independent iterations",
        allowed,
        hint="Do two iterations of the loop ever write the same element of `C`?",
    )


def _reads(schedule: Schedule, buffer: str) -> Iterator[tuple[Moment, tuple[int, ...]]]:
    """What the Loops tab plays: the first reads of a buffer, with their row-major positions."""
    for moment in record(schedule.mod.kernels["main"], {}, {}).moments:
        for access in moment.accesses.values():
            if access.buffer.name == buffer:
                yield moment, access.cells


def _sweeps_rows(schedule: Schedule) -> str | None:
    reads = [cells for _, cells in _reads(schedule, "A")]
    for due, cell in enumerate(cell for cells in reads for cell in cells):
        if cell != due:
            return f"After `A{[*divmod(due - 1, 64)]}` it reads `A{[*divmod(cell, 64)]}`."
    if loops(schedule, _update(schedule, "Y"))[-1].kind != "vectorized":
        return "The innermost loop is not vectorized."
    return None if len(reads[0]) > 1 else "It still reads `A` one element at a time."


def _update(schedule: Schedule, name: str) -> str:
    """`decompose_reduction` renames the block that it takes the `init` from."""
    return f"{name}_update" if f'"{name}_update"' in schedule.mod.script() else name


along_rows = schedule_kernel(
    "Walk along rows",
    """
@T.prim_func
def main(X: T.Buffer((96,)), A: T.Buffer((96, 64)), Y: T.Buffer((64,))):
    for j, k in T.grid(64, 96):
        with T.sblock("Y"):
            vj, vk = T.axis.remap("SR", [j, k])
            with T.init():
                Y[vj] = 0.0
            Y[vj] = Y[vj] + X[vk] * A[vk, vj]
""",
    _sweeps_rows,
    hint="`j` moves along a row of `A`, and `k` down a column. Use `reorder` and `vectorize`.",
    explain="Each step now reads neighbouring elements, and no lane waits for another.",
)


def _has_register_tile(schedule: Schedule) -> str | None:
    around = loops(schedule, _update(schedule, "C"))
    steps = accumulate(
        (loop.extent for loop in around[-3::-1] if isinstance(loop.extent, int)), mul
    )
    if around[-2:] != [(4, "unrolled"), (8, "vectorized")] or 40 not in steps:  # `k` may be split
        found = ", ".join(f"{extent} {kind}" for extent, kind in around[-3:])
        return f"The inner loops should be 40 serial, 4 unrolled, 8 vectorized, but are {found}."
    text = schedule.mod.script()
    if "alloc_buffer((4, 8)" not in text:
        return "The sums have no buffer of 4 × 8. Copy each tile out as soon as it is finished."
    sums = text.partition(f'"{_update(schedule, "C")}"')[2].partition("T.sblock(")[0]
    if "T.where" in sums:
        return "The innermost loop tests whether it is past the last row. Pad instead."
    return None if _update(schedule, "C") != "C" else "Each step still tests for `k == 0`."


register_tile = schedule_kernel(
    "A tile in registers",
    """
@T.prim_func
def main(A: T.Buffer((30, 40)), B: T.Buffer((40, 24)), C: T.Buffer((30, 24))):
    for i, j, k in T.grid(30, 24, 40):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0.0
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
""",
    _has_register_tile,
    hint="Follow section 2. Four does not divide 30, and `decompose_reduction` comes last.",
    explain="One step loads 4 + 8 numbers for 32 multiply-adds. Without a tile it loads 2 for 1.",
)


def _shares_the_sum(schedule: Schedule) -> str | None:
    for moment, cells in _reads(schedule, "X"):
        outermost = moment.turns[0]
        if outermost.loop.kind != "parallel" or len(outermost.values) != 4:
            return "The outermost loop around the products should be a parallel loop of 4."
        if stray := [cell for cell in cells if cell // 256 != outermost.value]:
            return f"Thread {outermost.value} reads `X[{stray[0]}]`, which is not in its quarter."
    return None


parallel_sum = schedule_kernel(
    "One sum on four threads",
    """
@T.prim_func
def main(X: T.Buffer((1024,)), Y: T.Buffer((1024,)), S: T.Buffer(())):
    for k in range(1024):
        with T.sblock("S"):
            vk = T.axis.remap("R", [k])
            with T.init():
                S[()] = 0.0
            S[()] = S[()] + X[vk] * Y[vk]
""",
    _shares_the_sum,
    hint="Split `k`, and `rfactor` the outer part. That returns the block whose loop is free.",
    explain="The sum is now added in another order, so its last bits may differ.",
)
