"""Inlining: a buffer disappears, and its formula takes the place of each read."""

from dataclasses import replace
from itertools import islice

from explorer.analysis.failures import may_fail
from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import cast
from explorer.ir.loop_walk import (
    loads_in,
    map_expr,
    operands_of,
    rebuild,
    subexpressions,
    substitute_expr,
)
from explorer.ir.loops import Block, Statement, Store
from explorer.ir.scalar import Expr, Load
from explorer.schedule.primitives.placement import hoist_alloc
from explorer.schedule.requirements import (
    consumers,
    require_everywhere,
    require_reads_within,
    require_ready,
    require_scratch,
    require_whole,
)
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.tree import Tree, rewritten
from explorer.symbolic import Symbol

MOST_OPERATIONS = 2000  # a formula is a tree, so inlining `y * y` again and again doubles it
MOST_DEPTH = 48  # it must also print as text that the parser reads back


def compute_inline(tree: Tree, block: Block) -> Tree:
    """Computes the block's value wherever it is read."""
    stage = _require_pointwise(tree, block)
    alloc = require_scratch(tree, stage)
    require_reads_within(tree, stage)

    def formula(part: Expr) -> Expr:
        if not isinstance(part, Load) or part.buffer is not stage.buffer:
            return part
        at = {a.var: cast(part.indices[d], a.var.dtype) for d, a in stage.dimensions.items()}
        return substitute_expr(stage.store.value, at)

    is_fallible = may_fail(stage.store)  # then its error should still name its own line
    edits: dict[Statement, list[Statement]] = {block: [], alloc: []}
    for reader in consumers(tree, stage):
        if not isinstance(reader, Store):
            message = f"`{stage.buffer.name}` is read outside a store."
            raise ScheduleError(message, reader.span)
        require_ready(tree, stage, stage.inputs, reader)
        span = stage.store.span if is_fallible else reader.span
        edits[reader] = [_limited(replace(rebuild(reader, change=formula), span=span))]
    return tree.edit(edits)


def reverse_compute_inline(tree: Tree, block: Block) -> Tree:
    """Computes the block's value in its producer, which then writes the block's buffer."""
    stage = _require_pointwise(tree, block)
    made = [tree.block_of(w) for buffer in stage.inputs for w in tree.writers[buffer]]
    if not made or not (last := max(made, key=lambda b: tree.position(b) if b else -1)):
        raise ScheduleError(f"No block computes what `{block.name}` reads.", block.span)
    producer = _require_pointwise(tree, last)
    alloc = require_scratch(tree, producer)
    require_everywhere(tree, stage.buffer)
    require_ready(tree, stage, [producer.buffer], block)
    require_ready(tree, stage, [b for b in stage.inputs if b is not producer.buffer], last)
    for reader in consumers(tree, producer):
        if reader is not stage.store:
            message = f"{tree.name_of(reader)} also reads `{producer.buffer.name}`."
            raise ScheduleError(message, reader.span)

    # The block's axes must be the producer's, under other names.
    read, *others = {x for x in loads_in(stage.store.value) if x.buffer is producer.buffer}
    own = {axis.var: axis for axis in stage.spatial}
    renamed: dict[Symbol, Expr] = {}
    for d, axis in producer.dimensions.items():
        var = read.indices[d]
        if isinstance(var, Symbol) and var in own and extent_of(own[var]) == extent_of(axis):
            renamed[var] = cast(axis.var, var.dtype)
    if others or not len(renamed) == len(own) == len(producer.dimensions):
        message = f"`{block.name}` does not read each element of `{producer.buffer.name}` once."
        raise ScheduleError(message, block.span)
    require_reads_within(tree, producer)

    value = map_expr(stage.store.value, lambda x: producer.store.value if x == read else x)
    span = (producer if may_fail(producer.store) else stage).store.span
    store = _limited(rebuild(replace(stage.store, value=value, span=span), renamed))
    if stage.buffer in tree.allocs:
        tree = hoist_alloc(tree, tree.allocs[stage.buffer])
    return tree.edit({block: [], alloc: [], last: [rewritten(last, body=(store,))]})


def _require_pointwise(tree: Tree, block: Block) -> Stage:
    stage = require_whole(tree, block)
    if stage.reduced:
        message = f"`{block.name}` is a reduction, so it has no formula for one element."
        raise ScheduleError(message, block.span, hint="Move it with compute_at instead.")
    return stage


def _limited(store: Store) -> Store:
    parts = islice(subexpressions(store.value), MOST_OPERATIONS, None)
    if next(parts, None) is not None or depth_of(store.value) > MOST_DEPTH:
        raise ScheduleError("The formula would grow too large.", store.span)
    return store


def depth_of(expr: Expr) -> int:
    return 1 + max(map(depth_of, operands_of(expr)), default=0)
