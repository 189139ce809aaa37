"""Making a product's axes fit its tiles.

    for i, k in grid(m, n):           for i, k in grid(ceil(m / 8) * 8, ceil(n / 8) * 8):
        Y[i] += A[i, k] * B[k]   =>       Y[i] += (A[i, k] if i < m and k < n else 0) * ...

Zeros add nothing to a sum. Once the operands are copied to caches, only the copies test anything.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import binary, literal
from explorer.ir.empty_reductions import conjunction
from explorer.ir.loop_walk import rebuild, symbols_of
from explorer.ir.loops import Axis, Block, For
from explorer.ir.scalar import Binary, Cast, Expr, Literal, Select
from explorer.schedule.accesses import digits_of, index_expr
from explorer.schedule.requirements import require_reads_within, require_scratch, require_whole
from explorer.schedule.stages import Stage, as_update, extent_of
from explorer.schedule.tree import Tree, nest, new_loop, rewritten
from explorer.symbolic import Symbol


def pad_einsum(tree: Tree, block: Block, padding: Sequence[int]) -> Tree:
    """Rounds each axis up to a multiple of its entry in `padding`."""
    stage, loops = _require_naive(tree, block)
    is_list = isinstance(padding, list) and len(padding) == len(block.axes)
    if not is_list or not all(type(n) is int and 0 < n < 2**30 for n in padding):
        count = len(block.axes)
        raise ScheduleError(f"The padding must be {count} positive integers, not {padding!r}.")
    match as_update(stage.store), stage.stores[0].value:
        case ("+", Binary("*", left, right)), Literal():
            pass
        case _:
            message = f"`{block.name}` is not a sum of products that starts from a number."
            raise ScheduleError(message, block.span)

    ranges = tree.place(block).ranges
    sizes = {a: (extent_of(a) + n - 1) // n * n for a, n in zip(block.axes, padding, strict=True)}
    sizes = {
        axis: size for axis, size in sizes.items() if not ranges.proves(extent_of(axis) - size)
    }
    shape = list(stage.buffer.shape)
    for d, axis in stage.dimensions.items():
        if axis in sizes:
            require_scratch(tree, stage)
            require_reads_within(tree, stage)
            if not ranges.proves(extent_of(axis) - shape[d]):
                message = f"`{block.name}` writes only part of `{stage.buffer.name}`."
                raise ScheduleError(message, block.span)
            shape[d] = sizes[axis]

    def or_zero(operand: Expr) -> Expr:
        if isinstance(operand, Cast):
            return Cast(operand.dtype, or_zero(operand.operand))
        # Both operands vanish past the reduction's end, since zero times infinity is not zero.
        axes = [a for a in sizes if a.kind == "reduce" or a.var in symbols_of(operand)]
        inside = conjunction([binary("<", axis.var, axis.extent) for axis in axes])
        return operand if inside is None else Select(inside, operand, literal(0, operand.dtype))

    extents = {axis: index_expr(size, axis.var.dtype) for axis, size in sizes.items()}
    value = Binary("+", stage.target, Binary("*", or_zero(left), or_zero(right)))
    axes = tuple(replace(axis, extent=extents.get(axis, axis.extent)) for axis in block.axes)
    padded = rewritten(block, axes=axes, body=(replace(stage.store, value=value),))
    longer = {axis.value: extent for axis, extent in extents.items()}
    new = nest([replace(x, extent=longer.get(x.var, x.extent)) for x in loops], padded)
    tree = tree.edit({loops[0]: [new]})
    if tuple(shape) == stage.buffer.shape:
        return tree
    return tree.with_buffer(stage.buffer, replace(stage.buffer, shape=tuple(shape)))


def flatten_reduction(tree: Tree, block: Block) -> tuple[Tree, For]:
    """The reduction's axes become one, and so do their loops."""
    stage, loops = _require_naive(tree, block)
    sizes, ranges = [extent_of(axis) for axis in stage.reduced], tree.place(loops[0]).ranges
    if any(size == 0 or not ranges.proves(size) for size in sizes):
        raise ScheduleError(f"An axis of `{block.name}` is empty, or may be negative.", block.span)
    stepping = symbols_of(*(axis.value for axis in stage.reduced))
    name = "_".join(loop.var.name for loop in loops if loop.var in stepping)
    loop = new_loop(name, index_expr(math.prod(sizes), "int64"), block)
    flat = Axis(Symbol(f"v{name}", signed=True), "reduce", loop.start, loop.extent, loop.var)
    digits = zip(stage.reduced, digits_of(flat.var, sizes), strict=True)
    values = {axis.var: index_expr(digit, axis.var.dtype) for axis, digit in digits}
    block = rebuild(rewritten(block, axes=(*stage.spatial, flat)), values)
    kept = [x for x in loops if x.var not in stepping]
    return tree.edit({loops[0]: [nest([*kept, loop], block)]}), loop


def _require_naive(tree: Tree, block: Block) -> tuple[Stage, list[For]]:
    """A reduction with a serial loop from zero for each axis, and no other."""
    stage, loops = require_whole(tree, block), tree.own_loops(block)
    wanted = {(axis.value, 0, extent_of(axis), "serial") for axis in block.axes}
    place = tree.place(block)
    found = {(x.var, place.dim(x.start), place.dim(x.extent), x.kind) for x in loops}
    is_alone = len(loops) + 1 == len(tree.path(block)) and block.where is None
    starts = {place.dim(axis.start) for axis in block.axes}
    if not (block.init and is_alone and found == wanted and starts == {0}):
        message = f"`{block.name}` is not a reduction with one loop of its own for each axis."
        raise ScheduleError(message, block.span, hint="Do this before splitting or moving it.")
    return stage, loops
