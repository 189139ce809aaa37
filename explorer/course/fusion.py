"""Lesson 8: fusion and memory."""

import math
import random
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

from explorer.analysis.lifetimes import lifetimes
from explorer.api import explore
from explorer.exercises import (
    Exercise,
    calls,
    loops,
    predict,
    question,
    schedule_kernel,
    write_program,
)
from explorer.exercises.goals import Loop
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Store
from explorer.ir.module import Module, Program
from explorer.passes import LegalizeOps, StaticPlanBlockMemory
from explorer.schedule import Schedule
from explorer.script.printer import text_of


def launches(program: Program) -> Exercise:
    return predict(
        "The calls of kernels after fusion",
        lambda: len(calls(explore(program)["FuseTIR"].after, "call_tir")),
        hint="A group has one result, and at most one matmul.",
    )


def _allocations(planned: Module) -> int:
    """A tensor is either placed in a storage, or allocated by its own call."""
    return len(calls(planned, "memory.alloc_storage")) + len(calls(planned, "call_tir"))


def allocations(program: Program) -> Exercise:
    return predict(
        "The allocations after planning",
        lambda: _allocations(explore(program, [LegalizeOps(), StaticPlanBlockMemory()])[-1].after),
        hint="A kernel cannot write where it is still reading. The result is never shared.",
    )


def _fused_without_repeats(schedule: Schedule) -> str | None:
    if (nests := len(schedule.get_nests())) > 1:
        return f"It still has {nests} loop nests."
    count = sum(
        text_of(store.value).count("T.exp(") * math.prod(_numbers(loops(schedule, block)))
        for block in schedule.get_blocks()
        for store in all_statements((schedule.get(block),))
        if isinstance(store, Store)
    )
    if count > 64 * 256:
        return f"It computes {count:,} exponentials, where {64 * 256:,} would do."
    is_whole = "alloc_buffer((64, 256)" in schedule.mod.script()
    return "A scratch buffer still has the whole size, 64 × 256." if is_whole else None


def _numbers(nest: Sequence[Loop]) -> list[int]:
    return [loop.extent for loop in nest if isinstance(loop.extent, int)]


fuse_by_hand = schedule_kernel(
    "Fuse by hand",
    """
@T.prim_func
def main(X: T.Buffer((64, 256)), Y: T.Buffer((64, 254))):
    Half = T.alloc_buffer((64, 256))
    Exp = T.alloc_buffer((64, 256))
    for i, j in T.grid(64, 256):
        with T.sblock("Half"):
            vi, vj = T.axis.remap("SS", [i, j])
            Half[vi, vj] = X[vi, vj] * 0.5
    for i, j in T.grid(64, 256):
        with T.sblock("Exp"):
            vi, vj = T.axis.remap("SS", [i, j])
            Exp[vi, vj] = T.exp(Half[vi, vj])
    for i, j in T.grid(64, 254):
        with T.sblock("Y"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = Exp[vi, vj] + Exp[vi, vj + 1] + Exp[vi, vj + 2]
""",
    _fused_without_repeats,
    hint='Inline what is read once. Compute the other at `sch.get_loops("Y")[0]`.',
    explain="Inlining trades arithmetic for memory. `compute_at` chooses a point in between.",
)

_WIDE = """
@R.function
def main(x: R.Tensor((64, 64), "float32")):
    a = R.tanh(x)
    b = R.sigmoid(x)
    c = R.abs(x)
    d = R.negative(x)
    ab = R.matmul(a, b)
    abc = R.matmul(ab, c)
    y = R.matmul(abc, d)
    return y
"""


def _three_alive(module: Module) -> str | None:
    main = module.graphs[module.entry()]
    tensors = lifetimes(main, module)
    for now, binding in enumerate(main.bindings):
        alive = [f"`{t.binding.var}`" for t in tensors if t.first <= now <= t.last]
        if len(alive) > 3:
            return f"While `{binding.var}` is computed, {len(alive)} are alive: {', '.join(alive)}."
    return None


reorder = write_program(
    "Lower the peak",
    _three_alive,
    like=_WIDE,
    starter=_WIDE,
    hint="Make each tensor as late as you can.",
    explain="The graph is the same. A planner can share only what the order lets it.",
)


def _fault_of_plan(spans: Sequence[tuple[int, int]], plan: Any) -> str | None:
    if not isinstance(plan, list | tuple) or len(plan) != len(spans):
        return "That is not a list with one storage for each tensor."
    for (a, here), (b, there) in combinations(zip(spans, plan, strict=True), 2):
        if here == there and b[0] <= a[1]:
            return f"{a} and {b} share a storage, but both are alive at {b[0]}."
    fewest = max(sum(first <= now <= last for first, last in spans) for now, _ in spans)
    used = len(set(plan))
    return f"That is {used} storages, and {fewest} would do." if used > fewest else None


def _plans_well(planner: Callable[[list[tuple[int, int]]], Any]) -> str | None:
    """The short cases come first, so that the first fault is a small one."""
    rng = random.Random(0)
    for count in sorted([*range(1, 11)] * 20):
        spans = [(born, born + rng.randint(1, 4)) for born in range(count)]
        if fault := _fault_of_plan(spans, plan := planner([*spans])):
            return f"For `{spans}` it gives `{plan}`. {fault}"
    return None


plan_memory = question(
    "Write the planner",
    _plans_well,
    hint="For each storage, remember when its tenant dies. It is free only after that.",
    explain="With equal sizes, this greedy plan is the best. With unequal ones it need not be.",
)
