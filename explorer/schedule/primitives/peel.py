"""Peeling: the last iteration gets a copy of the body, so that the others need no guard.

for i in range(ceil(n / 8)):          for i in range(ceil(n / 8) - 1): S[:] += X[i * 8 + :]
    if i * 8 + j < n: ...       =>    for i in range(ceil(n / 8) - 1, ceil(n / 8)):
                                          if i * 8 + j < n: ...
"""

from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.empty_reductions import conjunction, conjuncts
from explorer.ir.inline import inlined_body
from explorer.ir.loop_walk import all_statements, rebuild
from explorer.ir.loops import Block, For, Statement, Store
from explorer.ir.scalar import Binary, Expr, Select
from explorer.schedule.accesses import index_expr, written_dim
from explorer.schedule.primitives.loops import serial_extent
from explorer.schedule.ranges import Ranges
from explorer.schedule.tree import Tree, rewritten
from explorer.symbolic import Apply, Dim, minimum
from explorer.symbolic.dim import lone_apply


def peel(tree: Tree, loop: For) -> Tree:
    """The blocks inside then share their work with a copy, so they are stages no longer."""
    extent, dtype = serial_extent(tree, loop), loop.var.dtype
    inside = list(all_statements(loop.body))
    if written_dim(loop.start) != 0 or not tree.place(loop).ranges.proves(extent):
        message = f"`{loop.var}` does not start at zero, or its extent may be negative."
        raise ScheduleError(message, loop.span)
    for statement in inside:
        has_init = isinstance(statement, Block) and statement.init
        if has_init or not isinstance(statement, For | Block | Store):
            message = f"`{loop.var}` holds more than loops and plain blocks."
            raise ScheduleError(message, statement.span, hint="Call decompose_reduction first.")

    (last,) = inlined_body(replace(tree.kernel, body=(loop,)), {}, {})
    assert isinstance(last, For)
    whole = _whole_pieces(extent, tree.place(loop).ranges)
    before_last = index_expr(extent - 1 if whole is None else whole, dtype)
    left = minimum(extent if whole is None else extent - whole, 1)
    last = replace(last, start=before_last, extent=index_expr(left, dtype))
    tree = tree.edit({loop: [replace(loop, extent=before_last), last]})
    tree = replace(tree, stages=tree.stages - {statement.id for statement in inside})

    for block in reversed([s for s in all_statements((last,)) if isinstance(s, Block)]):
        block = next(x for x in tree.blocks if x.id == block.id)
        tree = tree.edit({block: [replace(block, name=tree.fresh_name(f"{block.name}_last"))]})
    return tree.edit({loop: [_unguarded(tree, tree.loop(loop.id))]})


def _whole_pieces(extent: Dim, ranges: Ranges) -> Dim | None:
    """`n // 8`, if `extent` is `ceil(n / 8)`. The copy then runs only if something is left over."""
    match lone_apply(extent):
        case Apply("//", (rounded, int(size))) if ranges.proves(rounded - size + 1):
            return (rounded - size + 1) // size
    return None


def _unguarded(tree: Tree, node: Statement) -> Statement:
    """`node` without the tests that always hold."""
    place = tree.place(node)

    def holds(test: Expr) -> bool:
        if not (isinstance(test, Binary) and test.op == "<"):
            return False
        left, right = place.dim(test.left), place.dim(test.right)
        return left is not None and right is not None and place.ranges.proves(right - left - 1)

    def chosen(expr: Expr) -> Expr:
        return expr.then if isinstance(expr, Select) and holds(expr.condition) else expr

    if not isinstance(node, For | Block):
        return rebuild(node, change=chosen)
    body = tuple(_unguarded(tree, statement) for statement in node.body)
    if isinstance(node, For):
        return replace(node, body=body)
    doubtful = [test for test in conjuncts(node.where) if not holds(test)]
    return rewritten(node, body=body, where=conjunction(doubtful))
