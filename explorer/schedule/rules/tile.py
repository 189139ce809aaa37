"""Tiling: choosing a rule for each stage of a kernel.

Products go first, and take their epilogues with them. The other stages are computed a row at a
time where they can be, so that softmax reads each row from memory once and not three times.
"""

from collections.abc import Iterator

from explorer.ir.identity import NodeId
from explorer.ir.loops import Statement
from explorer.ir.scalar import Load
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import (
    Decision,
    Target,
    constants_of,
    is_untouched,
    refusal,
    size_of,
    stage_of,
)
from explorer.schedule.rules.chains import chain_from, tile_chain
from explorer.schedule.rules.contraction import Contraction, runs_along
from explorer.schedule.rules.matmul import tile_product
from explorer.schedule.rules.reductions import runs_along_rows, tile_reduction
from explorer.schedule.rules.tile_sizes import plan
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage, consumers, why_not_stage
from explorer.schedule.trace import BlockHandle
from explorer.schedule.tree import Tree, loads_in, symbols_of

AT_ROW = Reason("at the row", "It is computed for one row of `{last}` at a time, in cache.")
SQUARES = Reason(
    "squares",
    "It reads across the rows that it writes along, so it goes {side} × {side} at a time.",
)
STREAMS = Reason("streams", "It passes through memory once, in order, so tiles would gain nothing.")
BY_HAND = Reason("already scheduled", "Its loops have been arranged already.")
NOT_A_STAGE = Reason("not a stage", "It runs as written: {reason}.")

SIDE = 32  # of the squares in which a transposition is done


def tile(sch: Schedule, target: Target) -> Iterator[Decision]:
    tree, blocks = sch.tree, sch.get_blocks()
    waiting = [block for block in blocks if is_untouched(tree, sch.get(block))]
    for node in (sch.get(block) for block in blocks if block not in waiting):
        reason = why_not_stage(tree, node)
        arranged = reason is None or any(x.kind != "serial" for x in tree.loops_around(node))
        yield Decision("kept", node, BY_HAND() if arranged else NOT_A_STAGE(reason=reason))

    for block in waiting:
        if _is_waiting(sch, block) and (shape := Contraction.of(stage_of(sch, block))):
            yield from _tile_contraction(sch, block, shape, target)
    waiting = [block for block in waiting if _is_waiting(sch, block)]
    if not waiting:
        return

    last = stage_of(sch, waiting[-1])
    depths = _row_depths(sch.tree, [stage_of(sch, block) for block in waiting])
    row = sch.get_loops(waiting[-1])[min(depths.values()) - 1] if depths else None
    for block in reversed(waiting):
        stage = stage_of(sch, block)
        if row and stage.block.id in depths and not refusal(sch.compute_at, block, row):
            yield Decision("moved", stage.block, AT_ROW(last=last.name))
        if stage.reduced:
            yield from tile_reduction(sch, block, target)
        elif not depths:
            yield _tile_pointwise(sch, block)


def _is_waiting(sch: Schedule, block: BlockHandle) -> bool:
    return block.id in sch.tree.nodes and is_untouched(sch.tree, sch.get(block))


def _tile_contraction(
    sch: Schedule, block: BlockHandle, shape: Contraction, target: Target
) -> Iterator[Decision]:
    """A vector times a matrix reads each element once, so it is left as a sum down columns."""
    constants = constants_of(sch)
    if chain := chain_from(sch, block):
        yield from tile_chain(sch, chain, target)
    elif shape.rows or shape.b.buffer in constants or not runs_along(shape.b, shape.columns[-1]):
        yield from tile_product(sch, block, plan(shape, target, constants), target)


def _row_depths(tree: Tree, stages: list[Stage]) -> dict[NodeId, int]:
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
    long = [axis for axis in stage.spatial if size_of(axis) > SIDE]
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
