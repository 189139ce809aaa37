"""Flattening: neighbouring axes become one, so that a tile can reach across the end of a row.

    Y = alloc(m, n)                       Y = alloc(m * n)
    for i, j in grid(m, n):         =>    for p in range(m * n):
        Y[i, j] = f(X[i, j])                  Y[p] = f(X[p // n, p % n])
    ... = Y[a, b]                         ... = Y[a * n + b]

`fuse` does this to the loops alone. Here the axes and the buffer follow, which allows padding.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import as_expr, binary, cast
from explorer.ir.loop_walk import rebuild
from explorer.ir.loops import Axis, For, Statement
from explorer.ir.scalar import Expr
from explorer.schedule.accesses import digits_of, index_expr
from explorer.schedule.requirements import require_reads_within, require_scratch, require_whole
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.tree import Indices, Layout, Tree, nest, new_loop, rewritten
from explorer.symbolic import Symbol


def flatten(tree: Tree, loops: Sequence[For]) -> tuple[Tree, For]:
    """The loops, the axes that they run over and those dimensions of the buffer each become one."""
    block = next((b for b in tree.blocks if loops[0] in tree.own_loops(b)), None)
    if block is None:
        raise ScheduleError("Only loops that hold one block can be flattened.", loops[0].span)
    stage = require_whole(tree, block)
    alloc = require_scratch(tree, stage)
    require_reads_within(tree, stage)
    first, axes = _whole_axes(tree, stage, loops)
    sizes, end = [extent_of(axis) for axis in axes], first + len(axes)
    total = math.prod(sizes)

    loop = new_loop("_".join(x.var.name for x in loops), index_expr(total, "int64"), loops[0])
    flat = Axis(
        Symbol(f"v{loop.var.name}", signed=True), "spatial", loop.start, loop.extent, loop.var
    )

    def flattened(user: Statement, indices: Indices) -> Indices:
        index: Expr = cast(indices[first], "int64")
        for digit, size in zip(indices[first + 1 : end], sizes[1:], strict=True):
            index = binary("+", binary("*", index, as_expr(size, "int64")), cast(digit, "int64"))
        return (*indices[:first], flat.var if user in stage.stores else index, *indices[end:])

    shape = (*stage.buffer.shape[:first], total, *stage.buffer.shape[end:])
    tree = tree.with_layouts(Layout(alloc, replace(stage.buffer, shape=shape), flattened))

    digits = zip(axes, digits_of(flat.var, sizes), strict=True)
    values = {axis.var: index_expr(digit, axis.var.dtype) for axis, digit in digits}
    block = next(b for b in tree.blocks if b.id == block.id)
    kept = tuple(flat if axis is axes[0] else axis for axis in block.axes if axis not in axes[1:])
    tree = tree.edit({block: [rebuild(rewritten(block, axes=kept), values)]})
    return tree.edit({loops[0]: [nest([loop], *tree.loop(loops[-1].id).body)]}), loop


def _whole_axes(tree: Tree, stage: Stage, loops: Sequence[For]) -> tuple[int, list[Axis]]:
    """The axis of each loop, and the first of the buffer's dimensions that these index."""
    own, ranges = tree.own_loops(stage.block), tree.place(loops[0]).ranges
    if own[own.index(loops[0]) :][: len(loops)] != list(loops) or stage.block.where is not None:
        raise ScheduleError("The loops must be directly nested, and free of guards.", loops[0].span)
    dimension_of = {axis.value: d for d, axis in stage.dimensions.items()}
    first = dimension_of.get(loops[0].var, 0)
    for d, loop in enumerate(loops, first):
        if loop.kind != "serial" or dimension_of.get(loop.var) != d:
            message = (
                f"`{loop.var}` is not a serial loop over dimension {d} of `{stage.buffer.name}`."
            )
            raise ScheduleError(message, loop.span)
        size = extent_of(stage.dimensions[d])
        if not size == extent_of(loop) == stage.buffer.shape[d]:
            message = f"The loop `{loop.var}` covers only part of `{stage.buffer.name}`."
            raise ScheduleError(message, loop.span)
        if size == 0 or not ranges.proves(size):
            raise ScheduleError(f"The extent of `{loop.var}` is 0, or may be negative.", loop.span)
    return first, [stage.dimensions[d] for d in range(first, first + len(loops))]
