"""The stages that are no products: computed a few rows at a time, where they can be.

Softmax then reads each row from memory once, and not three times. Taking several rows through each
stage together lets the processor start on one while it waits for the total of the one before.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

from explorer.ir.identity import NodeId
from explorer.ir.loop_walk import loads_in, symbols_of
from explorer.ir.loops import Statement
from explorer.ir.scalar import Load
from explorer.rewrite.remarks import Reason
from explorer.schedule.requirements import consumers
from explorer.schedule.rules.base import Decision, Target, refusal, size_of, stage_of
from explorer.schedule.rules.cases import add_case
from explorer.schedule.rules.contraction import count, runs_along
from explorer.schedule.rules.reductions import runs_along_rows, tile_reduction
from explorer.schedule.rules.vectorize import TOTALS
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage
from explorer.schedule.trace import BlockHandle, LoopHandle
from explorer.schedule.tree import Tree

AT_ROW = Reason("at the row", "It is computed for {rows} of `{last}` at a time, in cache.")
SHORT_ROWS = Reason(
    "short rows",
    "Rows of up to {length} elements do better {rows} at a time, so that case gets its own loops.",
)
NO_TAILS = Reason(
    "no tails",
    "Short rows whose length is a multiple of {piece} get loops that never test for a tail.",
)
PADDED_ROWS = Reason(
    "whole vectors",
    "Its rows are padded to a multiple of {lanes} elements, so that all are aligned alike.",
)
WITH_TOTAL = Reason(
    "with its total",
    "It has one number for each row, so it follows `{total}` at once, with no loop of its own.",
)
SQUARES = Reason(
    "squares",
    "It reads across the rows that it writes along, so it goes {side} × {side} at a time.",
)
STREAMS = Reason("streams", "It passes through memory once, in order, so tiles would gain nothing.")

SIDE = 32  # of the squares in which a transposition is done
ROWS = 4  # that go through a stage together
LEAST_AHEAD = 2  # rows that are prefetched; the very next one would arrive too late
LONG_ROW = 512  # elements; longer rows go one by one, to stay in the nearest cache
FEW_STAGES = 32  # with more, a third copy could make the kernel too large for the later rules


def tile_rows(sch: Schedule, blocks: list[BlockHandle], target: Target) -> Iterator[Decision]:
    """If rows may be short or long, and are reduced more than once, each case gets its loops.

    In a short row even the tests for tails count, so rows that have none are a case too.
    """
    stages = {block: stage_of(sch, block) for block in blocks}
    reductions = [block for block, x in stages.items() if x.reduced and runs_along_rows(x)]
    length = max((count(stages[block].reduced) for block in reductions), default=0)
    is_alone = len(blocks) == len(sch.tree.blocks)
    if length == math.inf and len(reductions) > 1 and is_alone:
        first, depths = reductions[0], row_depths(sch.tree, list(stages.values()))
        if first.id in depths and count(stages[first].spatial) >= 2 * ROWS:

            def short(_: BlockHandle) -> Iterator[Decision]:
                return _by_rows(sch, sch.get_blocks(), ROWS, target)

            axes, piece = stages[first].reduced, TOTALS * target.lanes(stages[first].buffer.dtype)
            # Cases are tried in order, so the narrower one comes first.
            if len(axes) == 1 and len(blocks) <= FEW_STAGES:
                why = NO_TAILS(piece=piece)
                yield from add_case(sch, first, axes, LONG_ROW, why, short, multiple_of=piece)
            why = SHORT_ROWS(length=LONG_ROW, rows=ROWS)
            yield from add_case(sch, first, axes, LONG_ROW, why, short)
    yield from _by_rows(sch, blocks, ROWS if 0 < length <= LONG_ROW else 1, target)


def _by_rows(
    sch: Schedule, blocks: list[BlockHandle], together: int, target: Target
) -> Iterator[Decision]:
    stages = [stage_of(sch, block) for block in blocks]
    depths = row_depths(sch.tree, stages)
    row = sch.get_loops(blocks[-1])[min(depths.values()) - 1] if depths else None
    if row and together > 1 and size_of(sch.get(row)) >= 2 * together:
        row, _ = sch.split(row, [None, together], tail="shorten")
    else:
        together = 1
    rows = "one row" if together == 1 else f"{together} rows"
    readers = [
        b for b, x in zip(blocks, stages, strict=True) if _reads_rows(sch.tree, x, stages[-1])
    ]
    if row and len(readers) > 1:  # the first has the rows in cache by then
        sch.prefetch(readers[1], max(together, LEAST_AHEAD))
    for block in reversed(blocks):
        stage = stage_of(sch, block)
        if row and stage.block.id in depths and not refusal(sch.compute_at, block, row):
            yield Decision("moved", stage.block, AT_ROW(rows=rows, last=stages[-1].name), rows)
            if together > 1 and len(stage.buffer.shape) == depths[stage.block.id] + 1:
                yield from _pad_rows(sch, block, target)
        if stage.reduced:
            yield from tile_reduction(sch, block, target)
        elif not depths:
            yield _tile_pointwise(sch, block)
    if row and together > 1:
        yield from _finish_each_total(sch, dict(zip(blocks, stages, strict=True)), row)


def _pad_rows(sch: Schedule, block: BlockHandle, target: Target) -> Iterator[Decision]:
    stage = stage_of(sch, block)
    length, lanes = stage.buffer.shape[-1], target.lanes(stage.buffer.dtype)
    if isinstance(length, int):
        is_ragged = length > lanes and length % lanes != 0
    else:
        is_ragged = not sch.tree.entry.ranges.is_multiple(length, lanes)
    if is_ragged:
        sch.storage_align(block, 0, axis=-2, factor=lanes, offset=0)
        yield Decision("padded", stage.block, PADDED_ROWS(lanes=lanes))


def _finish_each_total(
    sch: Schedule, stages: dict[BlockHandle, Stage], group: LoopHandle
) -> Iterator[Decision]:
    """A stage with one number for each row joins the loop over rows of the stage before it.

    In a loop of its own it would read the totals as a vector, and wait until all were in memory.
    """

    def loops_in_group(block: BlockHandle) -> list[LoopHandle]:
        loops = sch.get_loops(block)
        return loops[loops.index(group) + 1 :] if group in loops else []

    for before, block in pairwise(stages):
        theirs, own = loops_in_group(before), loops_in_group(block)
        is_per_row = all(size_of(sch.get(loop)) == 1 for loop in own[1:])
        if theirs and own and is_per_row and not refusal(sch.merge, theirs[0], own[0]):
            yield Decision("moved", stages[block].block, WITH_TOTAL(total=stages[before].name))


def _reads_rows(tree: Tree, stage: Stage, last: Stage) -> bool:
    """Whether `stage` reads a parameter that is shaped like the result."""
    return any(x not in tree.allocs and x.shape == last.buffer.shape for x in stage.inputs)


def row_depths(tree: Tree, stages: list[Stage]) -> dict[NodeId, int]:
    """The stages that can join the last one, and how many of its outer loops each can share.

    A loop can be shared if each of its iterations needs its own part of the stage.
    """
    *others, last = stages
    if list(last.dimensions.values()) != last.spatial or len(last.spatial) < len(last.buffer.shape):
        return {}
    placed: dict[Statement, tuple[Stage, int]] = {last.store: (last, _outer_dimensions(last))}
    for stage in reversed(others):
        depth = _outer_dimensions(stage) if stage.buffer in tree.allocs else 0
        for statement in consumers(tree, stage):
            reader, limit = placed.get(statement, (last, 0))
            reads = [x for x in loads_in(reader.store.value) if x.buffer is stage.buffer]
            depth = min([depth, limit, *(_aligned(read, reader) for read in reads)])
        if depth and consumers(tree, stage):
            placed[stage.store] = stage, depth
    return {stage.block.id: depth for stage, depth in placed.values() if stage is not last}


def _outer_dimensions(stage: Stage) -> int:
    """How many leading dimensions a stage can share, and still have a loop to fill vectors."""
    if stage.reduced and runs_along_rows(stage):
        return len(stage.buffer.shape)
    moving = [d for d, axis in stage.dimensions.items() if size_of(axis) != 1]
    is_per_row = not stage.reduced and stage.buffer.shape[-1:] == (1,)
    return len(stage.buffer.shape) - 1 if is_per_row else max(moving, default=0)


def _aligned(read: Load, reader: Stage) -> int:
    """In how many leading dimensions `reader` reads at the index that it writes."""
    pairs = zip(read.indices, reader.store.indices, strict=False)
    for d, (theirs, own) in enumerate(pairs):
        if theirs != own and not read.buffer.shape[d] == reader.buffer.shape[d] == 1:
            return d
    return min(len(read.indices), len(reader.store.indices))


def _tile_pointwise(sch: Schedule, block: BlockHandle) -> Decision:
    stage = stage_of(sch, block)
    long = [axis for axis in stage.spatial if size_of(axis) >= SIDE]
    loads = [x for x in loads_in(stage.store.value) if long and long[-1].var in symbols_of(x)]
    across = [axis for axis in long[:-1] if any(runs_along(load, axis) for load in loads)]
    if (
        not across
        or long[-1] is not stage.spatial[-1]
        or all(runs_along(x, long[-1]) for x in loads)
    ):
        return Decision("kept", stage.block, STREAMS())
    loops = sch.get_loops(block)
    position = stage.spatial.index(across[-1])
    i0, i1 = sch.split(loops[position], [None, SIDE], tail="shorten")
    j0, j1 = sch.split(loops[-1], [None, SIDE])
    sch.reorder(i0, *loops[position + 1 : -1], j0, i1, j1)
    return Decision("tiled", stage.block, SQUARES(side=SIDE), f"{SIDE} × {SIDE}")
