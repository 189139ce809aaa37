"""Primitives that leave the loops as they are, and tell the back end what it may do with them."""

from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import acting_statements
from explorer.ir.loops import IN_PARTS, Block, For, Store
from explorer.schedule.dependence import dependences
from explorer.schedule.ranges import mentions
from explorer.schedule.requirements import require_serial
from explorer.schedule.stages import as_update
from explorer.schedule.tree import Tree

ANNOTATION = "partial_totals"


def vectorize_reduction(tree: Tree, loop: For, totals: int) -> Tree:
    """The loop stays serial, which is what it means. Its annotation permits another order."""
    if type(totals) is not int or not 2 <= totals <= 128 or totals.bit_count() != 1:
        raise ScheduleError(f"`totals` must be a power of two from 2 to 128, not {totals!r}.")
    require_serial(loop)
    if not update_in(tree, loop):
        message = f"The loop `{loop.var}` does not simply add to, multiply or bound one total."
        hint = "Choose the innermost loop, with no guard, and call decompose_reduction first."
        raise ScheduleError(message, loop.span, hint=hint)
    return tree.edit({loop: [replace(loop, attrs={**loop.attrs, ANNOTATION: totals})]})


def parallel_in_parts(tree: Tree, loop: For) -> Tree:
    """The loop stays serial in the text, since TVM refuses one parallel loop inside another."""
    outer = tree.parent(loop)
    if not (isinstance(outer, For) and outer.kind == "parallel" and outer.body[-1] is loop):
        message = f"The loop `{loop.var}` is not the last statement of a parallel loop."
        raise ScheduleError(message, loop.span)
    require_serial(loop)
    return tree.edit({loop: [replace(loop, attrs={**loop.attrs, IN_PARTS: 1})]})


def require_still_independent(before: Tree, after: Tree) -> None:
    """A loop that is shared in parts looks serial to the other primitives."""
    for loop in after.every(For):
        is_changed = loop.is_in_parts and before.nodes.get(loop.id) is not loop
        if is_changed and (dependence := next(dependences(after, [loop]), None)):
            message = f"The iterations of `{loop.var}` cannot run at once: {dependence.words}."
            raise ScheduleError(message, dependence.statement.span)


def prefetch(tree: Tree, block: Block, rows: int, unit: str) -> Tree:
    if type(rows) is not int or not 1 <= rows <= 128:
        raise ScheduleError(f"`rows` must be a whole number from 1 to 128, not {rows!r}.")
    if not isinstance(unit, str) or unit not in ("row", "line"):
        raise ScheduleError(f'`unit` must be "row" or "line", not {unit!r}.')
    return tree.edit({block: [replace(block, attrs={**block.attrs, f"prefetch_{unit}s": rows})]})


def update_in(tree: Tree, loop: For) -> Store | None:
    """The store `total = total + element`, if that is all that `loop` does."""
    match acting_statements(loop.body):
        case [Store() as store] if (update := as_update(store)) and store.buffer.dtype != "bool":
            indices = [tree.place(store).dim(index) for index in store.indices]
            is_one = all(x is not None and not mentions(x, [loop.var]) for x in indices)
            return store if is_one and update[0] in ("+", "*", "min", "max") else None
    return None
