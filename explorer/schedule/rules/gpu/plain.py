"""The plain mapping: a thread for each point of a nest's independent outer loops.

Neighbouring threads take neighbouring elements, so that a warp's accesses coalesce. Where a stage
reads and writes along its rows, a thread takes four, in one 16-byte access.
"""

import math
from collections.abc import Iterator

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import all_statements, loads_in, symbols_of
from explorer.ir.loops import Block
from explorer.ir.threads import WARP, tag_of
from explorer.rewrite.remarks import Reason
from explorer.schedule.accesses import written_dim
from explorer.schedule.dependence import dependences
from explorer.schedule.primitives.scratch import starts_afresh
from explorer.schedule.rules.base import Decision, Target, is_untouched, refusal, size_of
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage
from explorer.schedule.trace import LoopHandle
from explorer.schedule.tree import Tree

DENSE = Reason(
    "dense",
    "All its buffers are laid out alike, so it is one long row, and each thread takes {lanes} "
    "neighbours in one access.",
)
ALONG_ROWS = Reason("along rows", "Each thread takes {lanes} neighbours of a row in one access.")
ONE_EACH = Reason("independent", "Each thread takes one iteration of `{loops}`.")
IN_ORDER = Reason("in order", "One thread runs all of it, as {reason}.")
NOT_BOUND = Reason("not legal", "One thread runs all of it. {reason}")

THREADS = 256
LANES = 4  # floats in 16 bytes


def bind_threads(sch: Schedule, target: Target) -> Iterator[Decision]:
    for nest in sch.get_nests():
        outermost = sch.get(nest[0])
        if any(map(tag_of, all_statements((outermost,)))):
            continue
        *_, innermost = map(sch.get, nest)
        block = innermost.body[0] if innermost.body else None
        stage = None
        if isinstance(block, Block) and is_untouched(sch.tree, block):
            stage = Stage.of(block)
        loops = nest[: len(stage.spatial)] if stage else _independent(sch, nest)
        subject = stage.block if stage else outermost
        if not loops:
            found = next(dependences(sch.tree, [sch.get(nest[0])]), None)
            reason = found.words if found else "its outermost loop is already marked"
            yield Decision("kept", subject, IN_ORDER(reason=reason))
            continue

        why = ONE_EACH(loops="`, `".join(sch.get(loop).var.name for loop in loops))
        try:
            if stage and _moves_along_rows(stage):
                is_dense = _is_dense(stage)
                loops = [fused(sch, loops)] if is_dense else loops
                loops[-1], lane = sch.split(loops[-1], [None, LANES])
                sch.vectorize(lane)
                why = (DENSE if is_dense else ALONG_ROWS)(lanes=LANES)
            threads = _spread(sch, loops)
        except ScheduleError as error:
            yield Decision("kept", subject, NOT_BOUND(reason=error.message))
        else:
            yield Decision("bound", subject, why, f"{threads} threads")


def fused(sch: Schedule, loops: list[LoopHandle]) -> LoopHandle:
    return sch.fuse(*loops) if len(loops) > 1 else loops[0]


def _spread(sch: Schedule, loops: list[LoopHandle]) -> int:
    """Returns the size of a block."""
    count = math.prod(max(size_of(sch.get(loop)), 1) for loop in loops)
    size = THREADS if count >= THREADS else math.ceil(count / WARP) * WARP
    blocks, threads = sch.split(fused(sch, loops), [None, size])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    return size


def _independent(sch: Schedule, nest: list[LoopHandle]) -> list[LoopHandle]:
    """The outer loops of a procedure that can run at once, given scratch of their own."""
    loops: list[LoopHandle] = []
    for loop in nest:
        node, outer = sch.get(loop), {sch.get(x).var for x in loops}
        is_fixed = written_dim(node.extent) is not None and not symbols_of(node.extent) & outer
        if node.kind != "serial" or not is_fixed or not _is_independent(sch.tree, loop):
            break
        loops.append(loop)
    if loops:
        for alloc in list(sch.tree.allocs.values()):
            node = sch.get(loops[-1])
            if not sch.tree.is_under(alloc, node) and starts_afresh(sch.tree, node, alloc):
                refusal(sch.privatize, loops[-1], alloc.buffer.name)
    return loops


def _is_independent(tree: Tree, loop: LoopHandle) -> bool:
    node = tree.loop(loop.id)
    return all(
        found.buffer in tree.allocs and starts_afresh(tree, node, tree.allocs[found.buffer])
        for found in dependences(tree, [node])
    )


def _moves_along_rows(stage: Stage) -> bool:
    """Whether the last axis moves each access by one element, or not at all."""
    if stage.reduced or stage.store.indices[-1] is not stage.spatial[-1].var:
        return False
    last = stage.spatial[-1]
    moved = [load for load in loads_in(stage.store.value) if last.var in symbols_of(load)]
    is_in_step = all(
        x.indices[-1] is last.var and last.var not in symbols_of(*x.indices[:-1]) for x in moved
    )
    is_long = size_of(last) >= 8 * LANES or size_of(last) % LANES == 0
    return is_in_step and (is_long or _is_dense(stage))


def _is_dense(stage: Stage) -> bool:
    like = stage.store.indices, stage.buffer.shape
    loads = [load for load in loads_in(stage.store.value) if symbols_of(load)]
    return all((load.indices, load.buffer.shape) == like for load in loads)
