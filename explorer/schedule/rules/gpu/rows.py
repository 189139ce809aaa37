"""Row reductions on a GPU: a warp or a block takes one row through all the stages.

Thread `t` of 32 has the elements `c * 128 + t * 4 + v`, so the warp reads 512 bytes in a piece. A
row of bounded length stays in those threads' registers, and is read from memory once. A longer one
is read again by each stage. Lowering turns the bound reduction loops into shuffles.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.ir.loop_walk import loads_in
from explorer.ir.loops import Axis
from explorer.ir.scalar import Buffer, Literal
from explorer.ir.threads import WARP
from explorer.rewrite.remarks import Reason
from explorer.schedule.accesses import written_dim
from explorer.schedule.rules.base import (
    Decision,
    Target,
    is_untouched,
    own_loops,
    refusal,
    size_of,
    stage_of,
)
from explorer.schedule.rules.contraction import runs_along
from explorer.schedule.rules.gpu.plain import LANES, THREADS, fused
from explorer.schedule.rules.reductions import runs_along_rows
from explorer.schedule.rules.rows import row_depths
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.trace import BlockHandle, LoopHandle
from explorer.symbolic import Symbol, terms_of

IN_REGISTERS = Reason(
    "row in registers",
    "{team} takes each row of up to {length:,} elements, reads it once and keeps it in registers.",
)
REREAD = Reason("row re-read", "{team} takes each row, and each stage reads it as it goes.")
AT_ROW = Reason("at the row", "It is computed by the threads that have the row of `{last}`.")
IN_CHUNKS = Reason(
    "chunks", "It has a single result, so it is first reduced in chunks that blocks can share."
)

SHORTEST = 17  # elements; a shorter row is better left to one thread
PER_THREAD = 32  # elements of a row that one thread keeps
WARPS = 4  # in a block, where each has a row
CHUNK = 16384


@dataclass(frozen=True)
class Rows:
    """Stages that share the first `depth` loops of the last. They are named by position."""

    positions: list[int]
    depth: int


def map_rows(sch: Schedule, target: Target) -> Iterator[Decision]:
    for block in sch.get_blocks():
        if _is_long_total(sch, block):
            yield Decision("split", sch.get(block), IN_CHUNKS())
            first, *others = own_loops(sch, block)[1]
            sch.rfactor(first if others else sch.split(first, [None, CHUNK])[0], factor_axis=-1)
    for block in reversed(sch.get_blocks()):
        if block.id in sch.tree.nodes and (rows := _rows_ending_at(sch, block)):
            yield from _map_by_length(sch, rows)


def _is_long_total(sch: Schedule, block: BlockHandle) -> bool:
    if not is_untouched(sch.tree, sch.get(block)):
        return False
    stage = stage_of(sch, block)
    is_single = all(size_of(axis) == 1 for axis in stage.spatial)
    is_last = stage.buffer not in sch.tree.allocs or not stage.spatial
    return is_single and is_last and _length(stage) > 4 * CHUNK and size_of(stage.reduced[0]) > 1


def _length(stage: Stage) -> float:
    sizes = [size_of(axis) for axis in stage.reduced]
    return 0 if 0 in sizes else math.prod(sizes)


def _is_along_rows(stage: Stage) -> bool:
    """The rows may also be chunks of a longer one, as in `x[chunk * 16384 + r]`."""
    lasts = [written_dim(i) for load in loads_in(stage.store.value) for i in load.indices[-1:]]
    steps = [terms_of(index) for index in lasts if index is not None]
    is_chunked = any(x.get((stage.reduced[-1].var,)) == 1 and CHUNK in x.values() for x in steps)
    return is_chunked or runs_along_rows(stage)


def _rows_ending_at(sch: Schedule, last: BlockHandle) -> Rows | None:
    tree = sch.tree
    if not is_untouched(tree, sch.get(last)):
        return None
    blocks = tree.blocks[: tree.blocks.index(sch.get(last)) + 1]
    stages = [Stage.of(block) for block in blocks if is_untouched(tree, block)]
    depths = row_depths(tree, stages)
    if stages[-1].reduced:
        depths[last.id] = len(stages[-1].spatial)
    members = [stage for stage in stages if stage.block.id in depths or stage is stages[-1]]
    totals = [stage for stage in members if stage.reduced]
    if not totals or not all(_is_along_rows(x) and _length(x) >= SHORTEST for x in totals):
        return None
    # Each total must be a single number for each row.
    moving = [d for x in totals for d, axis in x.dimensions.items() if size_of(axis) != 1]
    depths = {id: depth for id, depth in depths.items() if depth > max(moving, default=-1)}
    kept = [x for x in members if x.block.id in depths or x is stages[-1]]
    if not any(stage.reduced for stage in kept):
        return None
    return Rows([tree.blocks.index(x.block) for x in kept], min(depths.values(), default=0))


def _map_by_length(sch: Schedule, rows: Rows) -> Iterator[Decision]:
    blocks = sch.get_blocks()
    total = next(blocks[p] for p in rows.positions if stage_of(sch, blocks[p]).reduced)
    length = _length(stage_of(sch, total))
    if length < math.inf:
        threads = WARP if length <= WARP * PER_THREAD else THREADS
        yield from _map(sch, rows, threads, length)
    elif len(rows.positions) < len(blocks):  # a second case would copy the other stages too
        yield from _map(sch, rows, WARP, length)
    else:
        general, short = total.function, WARP * PER_THREAD
        sch.work_on(sch.specialize(*own_loops(sch, total)[1], at_most=short))
        yield from _map(sch, rows, WARP, short)
        sch.work_on(general)
        yield from _map(sch, rows, THREADS, length)


def _map(sch: Schedule, rows: Rows, threads: int, length: float) -> Iterator[Decision]:
    *others, last = blocks = [sch.get_blocks()[position] for position in rows.positions]
    stages = [stage_of(sch, block) for block in blocks]
    long = {b: x for b, x in zip(blocks, stages, strict=True) if _along(x, rows.depth)}
    lengths = {tuple(map(extent_of, _along(stage, rows.depth))) for stage in long.values()}
    is_alike = [len(x) for x in lengths] == [1] and len(long) > 1
    is_kept = is_alike and rows.depth > 0 and length <= threads * PER_THREAD

    if is_kept:
        others = [*_copies(sch, long, rows.depth), *others]
    else:
        for block in [b for b in reversed(others) if b in long and not long[b].reduced]:
            if not refusal(sch.compute_inline, block):
                others.remove(block)
    outer = sch.get_loops(last)[: rows.depth]
    moved = [b for b in reversed(others) if outer and not refusal(sch.compute_at, b, outer[-1])]
    chunks = math.ceil(length / (threads * LANES)) if is_kept else None
    for block in [*moved, last]:
        if block is not last:
            sch.set_scope(block, 0, "local")
            yield Decision("moved", sch.get(block), AT_ROW(last=stages[-1].name))
        spatial, reduced = own_loops(sch, block)
        along = reduced or [loop for loop in spatial if loop not in outer]
        if reduced or any(size_of(sch.get(loop)) != 1 for loop in along):
            _share_row(sch, block, along, threads, chunks)
    if outer:
        grid = fused(sch, outer)
        if threads == WARP:
            grid, warp = sch.split(grid, [None, WARPS])
            sch.bind(warp, "threadIdx.y")
        sch.bind(grid, "blockIdx.x")

    team = "A warp" if threads == WARP else f"A block of {threads} threads"
    why = IN_REGISTERS(team=team, length=int(length)) if is_kept else REREAD(team=team)
    yield Decision(
        "bound", stages[-1].block, why, "warp per row" if threads == WARP else "block per row"
    )


def _along(stage: Stage, depth: int) -> list[Axis]:
    """The axes that run along the row."""
    return stage.reduced or [axis for axis in stage.spatial[depth:] if size_of(axis) != 1]


def _copies(sch: Schedule, long: dict[BlockHandle, Stage], depth: int) -> list[BlockHandle]:
    """One cache for each input that a reduction reads a row of, for all the stages that do."""
    made = {stage.buffer for stage in long.values()}
    readers: dict[Buffer, list[BlockHandle]] = {}
    for block, stage in long.items():
        for buffer in _row_inputs(stage, _along(stage, depth)[-1]):
            readers.setdefault(buffer, []).append(block)
    return [
        sch.cache_read(first, buffer.name, "local", consumer_blocks=[first, *rest])
        for buffer, (first, *rest) in readers.items()
        if buffer not in made and any(long[block].reduced for block in (first, *rest))
    ]


def _row_inputs(stage: Stage, axis: Axis) -> list[Buffer]:
    """The inputs that are only read at one index, whose last part is `axis`."""
    loads = set(loads_in(stage.store.value))
    found = {b: [x for x in loads if x.buffer is b] for b in stage.inputs}
    return [
        buffer
        for buffer, reads in found.items()
        if len(reads) == 1
        and runs_along(reads[0], axis)
        and all(isinstance(index, Symbol | Literal) for index in reads[0].indices)
    ]


def _share_row(
    sch: Schedule, block: BlockHandle, along: list[LoopHandle], threads: int, chunks: int | None
) -> None:
    stage = stage_of(sch, block)
    *slower, row = along
    if slower and size_of(sch.get(row)) < threads * LANES:
        slower, row = [], sch.fuse(*along)
    chunk, thread, lane = sch.split(row, [chunks, threads, LANES])
    sch.reorder(thread, *slower, chunk)
    if chunks:
        sch.unroll(chunk)
    if stage.reduced and not chunks and len(along) == 1:
        for buffer in _row_inputs(stage, stage.reduced[-1]):
            if buffer not in sch.tree.allocs or sch.tree.parent(sch.tree.allocs[buffer]) is None:
                copy = sch.cache_read(block, buffer.name, "local")
                sch.compute_at(copy, chunk)
                sch.vectorize(sch.get_loops(copy)[-1])
    (sch.unroll if stage.reduced else sch.vectorize)(lane)
    sch.bind(thread, "threadIdx.x")
