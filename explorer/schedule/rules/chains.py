"""Chains of products, such as attention: finish a block of rows before starting the next.

    scores = Q @ K                  for each head, and each block of 24 queries:
    weights = softmax(scores)   =>      scores, weights and result, for those queries alone
    result = weights @ V

Each row of the result needs only the same row of the stages before it. So every stage gets the
same outer loops, and those are merged. The buffers between the products then shrink from all
rows to one block, which stays in cache: their size is linear in the length of the sequence.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from explorer.ir.loop_walk import loads_in
from explorer.ir.loops import Axis
from explorer.ir.scalar import Expr
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import (
    Decision,
    Target,
    constants_of,
    is_untouched,
    stage_of,
)
from explorer.schedule.rules.contraction import Contraction
from explorer.schedule.rules.matmul import TiledProduct
from explorer.schedule.rules.reductions import tile_reduction
from explorer.schedule.rules.tile_sizes import HEIGHTS, register_tile
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.trace import BlockHandle, LoopHandle
from explorer.schedule.tree import Indices

IN_BLOCKS = Reason(
    "row blocks",
    "It is computed {rows} rows at a time, together with `{last}`, so only that many rows are "
    "ever stored.",
)

ROWS = 24  # in a block; most heights of a tile divide it

# For each stage, the axes that it has in common with the others: batches, and then the row.
Chain = dict[BlockHandle, list[Axis]]


def chain_from(sch: Schedule, first: BlockHandle) -> Chain | None:
    """The stages from the product `first` to the kernel's end, if they all go by its rows."""
    blocks = sch.get_blocks()
    blocks = blocks[blocks.index(first) :]
    if not all(is_untouched(sch.tree, sch.get(block)) for block in blocks):
        return None
    stages = {block: stage_of(sch, block) for block in blocks}
    shape = Contraction.of(stages[first])
    if not shape or len(shape.rows) != 1 or sum(bool(x.reduced) for x in stages.values()) < 2:
        return None
    chain = {first: [*shape.batch, *shape.rows]}
    for block in blocks[1:]:
        found = {
            _axes_at(stages[block], read.indices, stages[source], axes)
            for source, axes in chain.items()
            for read in loads_in(stages[block].store.value)
            if read.buffer is stages[source].buffer
        }
        if len(found) != 1 or (axes := found.pop()) is None:
            return None
        chain[block] = list(axes)
    return chain


def _axes_at(
    reader: Stage, indices: Indices, source: Stage, axes: list[Axis]
) -> tuple[Axis, ...] | None:
    """The reader's own axes, with which it indexes these axes of the source."""
    own: dict[Expr, Axis] = {axis.var: axis for axis in reader.spatial}
    found = [own.pop(indices[source.store.indices.index(axis.var)], None) for axis in axes]
    same = [x for x, axis in zip(found, axes, strict=True) if x and extent_of(x) == extent_of(axis)]
    return tuple(same) if len(same) == len(axes) else None


def tile_chain(sch: Schedule, chain: Chain, target: Target) -> Iterator[Decision]:
    stages = {block: stage_of(sch, block) for block in chain}
    heights = [height for height in HEIGHTS if ROWS % height == 0]
    outer: dict[BlockHandle, list[LoopHandle]] = {}
    row: dict[BlockHandle, LoopHandle] = {}
    for block in chain:
        if stages[block].buffer in sch.tree.allocs:
            sch.set_scope(block, 0, "local")
    for block, axes in chain.items():
        shape = Contraction.of(stages[block])
        if shape and (shape.rows, set(shape.batch)) == (axes[-1:], set(axes[:-1])):
            tile = register_tile(
                replace(shape, batch=axes[:-1]), target, constants_of(sch), heights
            )
            product = TiledProduct(sch, block, tile, target)
            outer[block] = product.go_by_row_blocks(ROWS)
            yield from product.decisions
        elif is_untouched(sch.tree, sch.get(block)):  # and not an epilogue
            *outer[block], row[block] = _in_row_blocks(sch, block, axes)

    for loops in zip(*outer.values(), strict=True):
        sch.merge(*loops)
    # Between two products, each row goes through all the stages while it is in the nearest cache.
    for is_by_rows, run in groupby(outer, row.__contains__):
        if is_by_rows and len(rows := [row[block] for block in run]) > 1:
            sch.merge(*rows)
    *earlier, last = outer
    for block in earlier:
        yield Decision("moved", stages[block].block, IN_BLOCKS(rows=ROWS, last=stages[last].name))
    for block in row:
        if stages[block].reduced:
            yield from tile_reduction(sch, block, target)


def _in_row_blocks(sch: Schedule, block: BlockHandle, axes: list[Axis]) -> list[LoopHandle]:
    """Brings the loops of `axes` to the outside, and splits the last of them into blocks."""
    stage = stage_of(sch, block)
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))
    *batch, rows = (loop.pop(axis) for axis in axes)
    sch.reorder(*batch, rows, *loop.values())
    blocks, row = sch.split(rows, [None, ROWS], tail="shorten")
    return [*batch, blocks, row]
