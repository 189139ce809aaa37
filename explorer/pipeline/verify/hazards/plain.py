"""A kernel's statements as both the watcher and the shadows see them."""

from collections.abc import Sequence
from functools import reduce

from explorer.ir.arithmetic import binary
from explorer.ir.loop_walk import expressions_in, loads_in, map_bodies, rebuild
from explorer.ir.loops import (
    Assert,
    Block,
    For,
    IfElse,
    Let,
    Return,
    Statement,
    Statements,
    Store,
    View,
)
from explorer.ir.scalar import Binary, Expr, Literal

ALWAYS: Expr = Literal(True, "bool")


def plain_body(body: Statements) -> Statements:
    """Blocks become lets and ifs, and tests of indices come before tests of data."""
    return rebuild(_without_blocks(body), change=_indices_first)


def steering(statement: Statement) -> Sequence[Expr]:
    """The expressions of a statement in which junk is a fault at once, even in padding."""
    if isinstance(statement, Store):
        return statement.indices
    return expressions_in(statement) if isinstance(statement, For | View | Assert | Return) else ()


def _indices_first(expr: Expr) -> Expr:
    """`P[j] > 0 and j < n` is false in the padding, whatever junk is there."""
    match expr:
        case Binary("and" | "or" as op, left, right) if not loads_in(right) and loads_in(left):
            return Binary(op, right, left)
    return expr


def _without_blocks(body: Statements) -> Statements:
    def plain(statement: Statement) -> Statement:
        if not isinstance(block := map_bodies(statement, _without_blocks), Block):
            return block
        starts = (
            binary("==", axis.var, axis.start) for axis in block.axes if axis.kind == "reduce"
        )
        init = IfElse(reduce(lambda a, b: binary("and", a, b), starts, ALWAYS), block.init)
        axes = (Let(axis.var, axis.value, span=block.span) for axis in block.axes)
        where = ALWAYS if block.where is None else block.where
        return IfElse(where, (*axes, init, *block.body), span=block.span)

    return tuple(map(plain, body))
