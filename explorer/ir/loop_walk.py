"""Looking inside scalar expressions and loop statements, and rebuilding them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from explorer.ir.identity import new_id
from explorer.ir.loops import (
    Alloc,
    Attribute,
    Axis,
    Block,
    For,
    IfElse,
    Let,
    Region,
    Statement,
    Statements,
)
from explorer.ir.scalar import Binary, Buffer, Cast, Expr, Intrinsic, Literal, Load, Not, Select
from explorer.symbolic import Symbol, symbols_in

T = TypeVar("T")


def operands_of(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Binary(_, left, right):
            return (left, right)
        case Load(_, operands) | Intrinsic(_, operands):
            return operands
        case Not(operand) | Cast(_, operand):
            return (operand,)
        case Select(condition, then, otherwise):
            return (condition, then, otherwise)
    return ()


def with_operands(expr: Expr, operands: tuple[Expr, ...]) -> Expr:
    match expr:
        case Binary(op):
            return Binary(op, *operands)
        case Load(buffer):
            return Load(buffer, operands)
        case Intrinsic(name):
            return Intrinsic(name, operands)
        case Not():
            return Not(*operands)
        case Cast(dtype):
            return Cast(dtype, *operands)
        case Select():
            return Select(operands[0], operands[1], operands[2], expr.lazy)
    return expr


def subexpressions(expr: Expr) -> Iterator[Expr]:
    """`expr` and everything inside it, outermost first and left to right."""
    pending = [expr]
    while pending:
        yield (part := pending.pop())
        pending.extend(reversed(operands_of(part)))


def map_expr(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every node, innermost first. Untouched subtrees are shared."""
    old = operands_of(expr)
    new = tuple(map_expr(operand, change) for operand in old)
    same = all(a is b for a, b in zip(old, new, strict=True))
    return change(expr if same else with_operands(expr, new))


def substitute_expr(expr: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    return map_expr(expr, lambda part: values.get(part, part) if isinstance(part, Symbol) else part)


def bodies_in(statement: Statement) -> tuple[Statements, ...]:
    match statement:
        case For() | Attribute():
            return (statement.body,)
        case Block():
            return (statement.init, statement.body)
        case IfElse():
            return (statement.then, statement.otherwise)
    return ()


def all_statements(body: Statements) -> Iterator[Statement]:
    """Every statement in source order, nested ones too."""
    for statement in body:
        yield statement
        for inner in bodies_in(statement):
            yield from all_statements(inner)


def owned_allocs(body: Statements) -> list[Alloc]:
    """The scratch buffers of a block or kernel that could as well be allocated at its top."""
    local = {statement.var for statement in body if isinstance(statement, Let)}
    allocs = (s for s in body if isinstance(s, Alloc) and not s.is_variable)
    return [a for a in allocs if all(local.isdisjoint(symbols_in(d)) for d in a.buffer.shape)]


def expressions_in(statement: Statement) -> Iterator[Expr]:
    """The expressions that `statement` evaluates itself, outside its bodies."""

    def search(part: Any) -> Iterator[Expr]:
        if isinstance(part, Expr):
            yield part
        elif isinstance(part, tuple):
            for item in part:
                yield from search(item)
        elif isinstance(part, Axis | Region) or part is statement:
            for field in fields(part):
                if field.name not in ("var", "reads", "writes"):
                    yield from search(getattr(part, field.name))

    return search(statement)


def rebuild(
    node: T,
    values: Mapping[Symbol, Expr] | None = None,
    buffers: Mapping[Buffer, Buffer] | None = None,
    change: Callable[[Expr], Expr] = lambda expr: expr,
    *,
    copy: bool = False,
) -> T:
    """A statement, a body or an expression with symbols and buffers replaced throughout.

    `change` then sees each expression node, innermost first. Buffers that are not replaced keep
    their shapes. Statements keep their ids, unless the result is a `copy`.
    """
    new_values, new_buffers = values or {}, buffers or {}

    def on_expr(expr: Expr) -> Expr:
        if isinstance(expr, Symbol):
            expr = new_values.get(expr, expr)
        elif isinstance(expr, Load) and expr.buffer in new_buffers:
            expr = Load(new_buffers[expr.buffer], expr.indices)
        return change(expr)

    def visit(part: Any) -> Any:
        if isinstance(part, Symbol | Literal | Load | Binary | Not | Cast | Select | Intrinsic):
            return map_expr(part, on_expr)
        if isinstance(part, Buffer):
            return new_buffers.get(part, part)
        if isinstance(part, tuple):
            items = tuple(map(visit, part))
            return part if all(a is b for a, b in zip(part, items, strict=True)) else items
        if isinstance(part, Statement | Axis | Region):
            old = {field.name: getattr(part, field.name) for field in fields(part)}
            edits = {name: new for name in old if (new := visit(old[name])) is not old[name]}
            if copy and "id" in old:
                edits["id"] = new_id()
            return replace(part, **edits) if edits else part
        return part

    result: T = visit(node)
    return result
