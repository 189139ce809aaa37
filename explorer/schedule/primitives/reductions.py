"""Taking a reduction apart: its start from its updates, or its total into partial totals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from explorer.diagnostics import ScheduleError
from explorer.ir import dtypes
from explorer.ir.arithmetic import literal
from explorer.ir.empty_reductions import conjunction, conjuncts
from explorer.ir.identity import new_id
from explorer.ir.loop_walk import buffers_read, rebuild, symbols_of
from explorer.ir.loops import Alloc, Axis, Block, For, Statement, Store
from explorer.ir.scalar import Binary, Buffer, Expr, Load, Select
from explorer.schedule.accesses import written_dim
from explorer.schedule.primitives.placement import hoist_alloc
from explorer.schedule.primitives.tiles import reduction_loops
from explorer.schedule.requirements import require_stage
from explorer.schedule.stages import Stage, as_update, extent_of
from explorer.schedule.tree import Tree, nest, rewritten
from explorer.symbolic import Symbol

Item = TypeVar("Item")


def decompose_reduction(tree: Tree, block: Block, loop: For) -> tuple[Tree, Block]:
    """Moves the block's `init` into a block of its own, just before `loop`."""
    stage = _require_reduction(tree, block, loop)
    around = tree.loops_around(block)
    reducing, inner = reduction_loops(stage, around), around[around.index(loop) :]
    for early in (x for x in reducing if x not in inner):
        message = f"`{block.name}` would start again in each iteration of `{early.var}`."
        raise ScheduleError(message, early.span, hint="Choose that loop, or one outside it.")
    for buffer in (stage.buffer, *buffers_read(block.init[0])):
        made: list[Statement] = [tree.allocs[buffer]] if buffer in tree.allocs else []
        made += tree.writers[buffer] if buffer is not stage.buffer else []
        if any(tree.is_under(statement, loop) for statement in made):
            message = f"`{buffer.name}` is computed afresh inside the loop `{loop.var}`."
            raise ScheduleError(message, loop.span, hint="Choose a loop further in.")

    start = Block(
        tree.fresh_name(f"{block.name}_init"),
        tuple(stage.spatial),
        block.init,
        where=conjunction(_guards(block, reducing)[0]),
        span=block.span,
    )
    start, start_nest = _copied([x for x in inner if x not in reducing], start, "_init")
    update = rewritten(block, name=tree.fresh_name(f"{block.name}_update"), init=())
    tree = tree.edit({block: [update]})
    loop = tree.loop(loop.id)
    return tree.edit({loop: [start_nest, loop]}).noting(start), start


def rfactor(tree: Tree, loop: For, factor_axis: int) -> tuple[Tree, Block]:
    """Gives each iteration of a reduction loop its own total. A second block combines them."""
    block = next((b for b in tree.blocks if loop in tree.own_loops(b)), None)
    if block is None:
        raise ScheduleError(f"The loop `{loop.var}` does not hold exactly one block.", loop.span)
    stage = _require_reduction(tree, block, loop)
    own, reducing = tree.own_loops(block), reduction_loops(stage, tree.loops_around(block))
    if loop not in reducing:
        raise ScheduleError(f"`{block.name}` does not reduce over `{loop.var}`.", loop.span)
    for x in reducing:
        outside = symbols_of(x.start, x.extent) & {y.var for y in tree.loops_around(block)}
        if x not in own or outside or (x is loop and written_dim(x.start) != 0):
            raise ScheduleError(
                f"The reduction loop `{x.var}` is shared, or has no fixed range from zero.",
                x.span,
            )
    rank = len(stage.buffer.shape) + 1
    if type(factor_axis) is not int or not -rank <= factor_axis < rank:
        raise ScheduleError(f"factor_axis must be from {-rank} to {rank - 1}, not {factor_axis}.")

    def with_factor(items: Sequence[Item], item: Item) -> tuple[Item, ...]:
        return (*items[: factor_axis % rank], item, *items[factor_axis % rank :])

    name = tree.fresh_name(f"{stage.buffer.name}_rf")
    shape = with_factor(stage.buffer.shape, extent_of(loop))
    partial = Buffer(name, shape, stage.buffer.dtype, stage.buffer.scope)
    update = as_update(stage.store)
    assert update is not None
    op, element = update
    neutral = neutral_of(op, partial.dtype)

    # The partial block has an axis for each reduction loop. The factored one is now spatial.
    axes = {
        x.var: Axis(
            Symbol(f"v{x.var.name}", x.var.dtype, signed=True),
            "spatial" if x is loop else "reduce",
            x.start,
            x.extent,
            x.var,
        )
        for x in reducing
    }
    spatial_guards, tail_guards = _guards(block, reducing)
    if (inside := conjunction(tail_guards)) is not None:
        element = Select(inside, element, neutral)
    element = rebuild(element, {axis.var: axis.value for axis in stage.reduced})
    element = rebuild(element, {var: axis.var for var, axis in axes.items()})
    total = Load(partial, with_factor(stage.store.indices, axes[loop.var].var))
    span, where = stage.store.span, conjunction(spatial_guards)
    init: tuple[Store, ...] = ()
    if len(reducing) > 1:  # otherwise nothing is left to reduce, and each total is one element
        init, element = (
            (Store(partial, total.indices, neutral, span=span),),
            Binary(op, total, element),
        )
    body = (Store(partial, total.indices, element, span=span),)
    first = Block(name, (*stage.spatial, *axes.values()), body, init, where, span=block.span)
    second = rewritten(
        block,
        axes=(*stage.spatial, replace(axes[loop.var], kind="reduce")),
        body=(replace(stage.store, value=Binary(op, stage.target, total)),),
        where=where,
    )
    _, second_nest = _copied([*(x for x in own if x not in reducing), loop], second, "")

    # The partial totals live wherever the total does.
    alloc, home = Alloc(partial, span=block.span), tree.allocs.get(stage.buffer)
    tree = tree.edit({own[0]: [nest(own, first), second_nest]})
    if home:
        tree = tree.edit({home: [home, alloc]})
    else:
        tree = hoist_alloc(tree.with_body((*tree.kernel.body, alloc)), alloc)
    return tree.noting(first, alloc), first


def _require_reduction(tree: Tree, block: Block, loop: For) -> Stage:
    stage = require_stage(tree, block)
    if not block.init:
        raise ScheduleError(f"`{block.name}` is not a reduction with an `init`.", block.span)
    if loop not in tree.loops_around(block):
        raise ScheduleError(f"`{loop.var}` is not a loop around `{block.name}`.", loop.span)
    return stage


def _guards(block: Block, reducing: Sequence[For]) -> tuple[list[Expr], list[Expr]]:
    """The block's guards on its spatial loops, and those on its reduction loops."""
    tests, stepping = conjuncts(block.where), {loop.var for loop in reducing}
    tails = [test for test in tests if symbols_of(test) & stepping]
    return [test for test in tests if test not in tails], tails


def _copied(loops: Sequence[For], block: Block, suffix: str) -> tuple[Block, Statement]:
    """`block` inside copies of `loops`, with variables of its own."""
    names = {x.var: x.var.name + suffix for x in loops} | {a.var: a.var.name for a in block.axes}
    fresh = {var: Symbol(name, var.dtype, signed=True) for var, name in names.items()}
    block = rebuild(block, fresh)
    return block, nest([replace(rebuild(x, fresh), id=new_id()) for x in loops], block)


def neutral_of(op: str, dtype: str) -> Expr:
    """The value that leaves the other operand of `op` unchanged."""
    low, high = dtypes.limits(dtype)
    all_ones = -1 if low < 0 else high
    values = {"*": 1, "and": 1, "max": low, "min": high, "&": all_ones}
    return literal(values.get(op, 0), dtype)
