"""Padding: let a stage compute a little more than it must, so that its tiles need no guard.

    Y = alloc(n)                       Y = alloc(ceil(n / 4) * 4)
    for i in range(n):           =>    for i in range(ceil(n / 4) * 4):
        Y[i] = f(X[i])                     Y[i] = f(X[min(i, n - 1)])

The extra elements repeat the last one, so computing them cannot fail. Nothing reads them.
"""

from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import binary
from explorer.ir.loop_walk import map_expr, substitute_expr
from explorer.ir.loops import For, Store
from explorer.ir.scalar import Expr
from explorer.schedule.accesses import index_expr
from explorer.schedule.requirements import require_reads_within, require_scratch, require_whole
from explorer.schedule.stages import extent_of
from explorer.schedule.tree import Tree, rewritten
from explorer.symbolic import Dim


def pad(tree: Tree, loop: For, total: Dim) -> Tree:
    """Extends the axis that `loop` runs over, and its buffer, to `total`."""
    block = next((b for b in tree.blocks if loop in tree.own_loops(b)), None)
    if block is None:
        raise ScheduleError("Only a loop that holds one block can be padded.", loop.span)
    stage = require_whole(tree, block)
    require_scratch(tree, stage)
    require_reads_within(tree, stage)
    found = [(d, axis) for d, axis in stage.dimensions.items() if axis.value is loop.var]
    if not found or extent_of(found[0][1]) != extent_of(loop) or block.where is not None:
        raise ScheduleError(
            f"The loop `{loop.var}` is not a whole spatial axis of `{block.name}`, free of guards.",
            loop.span,
            hint='Pad before other splits, and use tail="shorten" on a reduction.',
        )
    ((d, axis),) = found
    var, size = axis.var, extent_of(axis)
    if not tree.place(block).ranges.proves(size - stage.buffer.shape[d]):
        raise ScheduleError(f"`{block.name}` writes only part of `{stage.buffer.name}`.", loop.span)

    def clamp(expr: Expr) -> Expr:
        return substitute_expr(expr, {var: binary("min", var, index_expr(size - 1, var.dtype))})

    def padded(store: Store) -> Store:
        target = clamp(stage.target)
        value = map_expr(clamp(store.value), lambda x: stage.target if x == target else x)
        return replace(store, value=value)

    *init, update = map(padded, stage.stores)
    longer = replace(axis, extent=index_expr(total, var.dtype))
    axes = tuple(longer if other is axis else other for other in block.axes)
    tree = tree.edit({block: [rewritten(block, axes=axes, init=tuple(init), body=(update,))]})
    shape = (*stage.buffer.shape[:d], total, *stage.buffer.shape[d + 1 :])
    return tree.with_buffer(stage.buffer, replace(stage.buffer, shape=shape))
