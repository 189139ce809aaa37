"""What the two passes on index arithmetic share: which expressions may move, and naming them."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from explorer.ir.dtypes import SIGNED, is_integer
from explorer.ir.identity import Names, edited
from explorer.ir.loop_walk import (
    all_statements,
    defined_by,
    expressions_in,
    map_bodies,
    operands_of,
    symbols_of,
    with_operands,
)
from explorer.ir.loops import Alloc, Assert, Axis, Block, Kernel, Let, Statement, Statements, View
from explorer.ir.scalar import Binary, Buffer, Cast, Expr, Literal
from explorer.rewrite import Rewriter, Why
from explorer.symbolic import Symbol, symbols_in

# Before each of these statements, the expressions to compute once, and why.
Plan = Mapping[Statement, Mapping[Expr, Why]]

_BODIES = ("init", "body", "then", "otherwise")


def is_movable(expr: Expr) -> bool:
    """Integer arithmetic that reads no memory and cannot fail, so it may run any time earlier."""
    return isinstance(expr, Binary) and _is_arithmetic(expr) and bool(symbols_of(expr))


def _is_arithmetic(expr: Expr) -> bool:
    match expr:
        case Symbol() | Literal():
            return is_integer(expr.dtype)
        case Binary() if expr.op in ("+", "-", "*", "min", "max"):
            return is_integer(expr.dtype) and all(map(_is_arithmetic, (expr.right, expr.left)))
        case Binary("//" | "%", left, Literal(divisor)):
            return divisor != 0 and _is_arithmetic(left)
        case Cast("int64", operand):
            return operand.dtype in SIGNED and _is_arithmetic(operand)
    return False


@lru_cache(maxsize=1024)
def indices_in(statement: Statement) -> Sequence[Expr]:
    """The largest movable expressions that the statement itself evaluates.

    An assertion reports its symbols by name, and a reduction's axes say when `init` runs.
    """
    if isinstance(statement, Block):
        guards = [] if statement.where is None else [statement.where]
        return () if statement.init else _movable([x.value for x in statement.axes] + guards)
    return () if isinstance(statement, Assert | View) else _movable(expressions_in(statement))


def _movable(exprs: Sequence[Expr]) -> list[Expr]:
    found = []
    for expr in exprs:
        if operands := operands_of(expr):
            found += [expr] if is_movable(expr) else _movable(operands)
    return found


def sizes_of(kernel: Kernel) -> list[Symbol]:
    """The symbols that are known on entry."""
    dims = [dim for p in kernel.params for dim in (p.shape if isinstance(p, Buffer) else [p])]
    return [symbol for dim in dims for symbol in symbols_in(dim)]


def name_expressions(rw: Rewriter, name: str, kernel: Kernel, plan: Plan, kind: str) -> None:
    """Bind each planned expression to a variable, and use that wherever it is in scope."""
    if not plan:
        return
    names = _names_in(kernel)
    known: dict[Expr, Symbol] = {}  # in order, so that a body ends by popping

    def in_body(body: Statements) -> Statements:
        outer, result = len(known), list[Statement]()
        for statement in body:
            for expr, why in plan.get(statement, {}).items():
                if expr in known:
                    continue
                var = Symbol(names.fresh("t"), expr.dtype, signed=True)
                result.append(let := Let(var, in_part(expr), span=statement.span))
                known[expr] = var
                rw.parents[let.id] = (statement.id,)
                rw.remark(kind, name, why, subject=var.name, node=let)
            result.append(map_bodies(in_statement(statement), in_body))
        while len(known) > outer:
            known.popitem()
        return tuple(result)

    def in_statement(statement: Statement) -> Statement:
        if not known or not indices_in(statement):
            return statement
        own = (field.name for field in fields(statement) if field.name not in _BODIES)
        return edited(statement, **{field: in_part(getattr(statement, field)) for field in own})

    def in_part(part: Any) -> Any:
        if operands := operands_of(part):
            is_named = isinstance(part, Binary) and part in known
            return known[part] if is_named else with_operands(part, in_part(operands))
        if isinstance(part, Axis):
            return edited(part, value=in_part(part.value))
        return tuple(map(in_part, part)) if isinstance(part, tuple) else part

    rw.replace_function(name, replace(kernel, body=in_body(kernel.body)), why=None)


def _names_in(kernel: Kernel) -> Names:
    named: list[Buffer | Symbol] = [*kernel.params, *sizes_of(kernel)]
    for statement in all_statements(kernel.body):
        named += defined_by(statement)
        if isinstance(statement, Alloc | View):
            named.append(statement.buffer)
    return Names(item.name for item in named)
