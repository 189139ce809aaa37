"""Looking inside scalar expressions and loop statements, and rebuilding them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from operator import attrgetter, is_
from typing import Any, TypeVar

from explorer.ir.identity import Node, new_id
from explorer.ir.loops import (
    Alloc,
    Assert,
    Attribute,
    Axis,
    Block,
    CallKernel,
    Evaluate,
    For,
    IfElse,
    Let,
    Region,
    Return,
    Statement,
    Statements,
    Store,
    View,
)
from explorer.ir.scalar import Binary, Buffer, Cast, Expr, Intrinsic, Load, Not, Select
from explorer.symbolic import Symbol, symbols_in

T = TypeVar("T")

# A table, since every walk asks this of every node, and a `match` takes several times as long.
_OPERANDS_OF: dict[type, Callable[[Any], tuple[Expr, ...]]] = {
    Binary: attrgetter("left", "right"),
    Load: attrgetter("indices"),
    Intrinsic: attrgetter("operands"),
    Not: lambda expr: (expr.operand,),
    Cast: lambda expr: (expr.operand,),
    Select: attrgetter("condition", "then", "otherwise"),
}
_BODIES_OF: dict[type, Callable[[Any], tuple[Statements, ...]]] = {
    For: lambda loop: (loop.body,),
    Attribute: lambda attribute: (attribute.body,),
    Block: attrgetter("init", "body"),
    IfElse: attrgetter("then", "otherwise"),
}
_EXPRESSIONS = frozenset(Expr.__args__)
_PLAIN_FIELDS = ("id", "span", "name", "kind", "thread", "attrs")
_INNER_FIELDS = {
    cls: [field.name for field in fields(cls) if field.name not in _PLAIN_FIELDS]
    for cls in (*Statement.__args__, Axis, Region)
}


def operands_of(expr: Expr) -> tuple[Expr, ...]:
    parts = _OPERANDS_OF.get(type(expr))
    return parts(expr) if parts else ()


def with_operands(expr: Expr, operands: tuple[Expr, ...]) -> Expr:
    match expr:
        case Binary():
            return Binary(expr.op, *operands)
        case Load():
            return Load(expr.buffer, operands)
        case Intrinsic(name):
            return Intrinsic(name, operands)
        case Not():
            return Not(*operands)
        case Cast(dtype):
            return Cast(dtype, *operands)
        case Select():
            return Select(operands[0], operands[1], operands[2], expr.lazy)
    return expr


def subexpressions(*exprs: Expr) -> Iterator[Expr]:
    """`exprs` and everything inside them, outermost first and left to right."""
    pending = [*exprs[::-1]]
    while pending:
        yield (part := pending.pop())
        if parts := _OPERANDS_OF.get(type(part)):
            pending += parts(part)[::-1]


def symbols_of(*exprs: Expr) -> set[Symbol]:
    return {part for part in subexpressions(*exprs) if isinstance(part, Symbol)}


def map_expr(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every node, innermost first. Untouched subtrees are shared."""
    if parts := _OPERANDS_OF.get(type(expr)):
        old = parts(expr)
        new = tuple([map_expr(operand, change) for operand in old])
        expr = expr if all(map(is_, old, new)) else with_operands(expr, new)
    return change(expr)


def substitute_expr(expr: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    return map_expr(expr, lambda part: values.get(part, part) if isinstance(part, Symbol) else part)


def bodies_in(statement: Statement) -> tuple[Statements, ...]:
    bodies = _BODIES_OF.get(type(statement))
    return bodies(statement) if bodies else ()


def all_statements(body: Statements) -> Iterator[Statement]:
    """Every statement in source order, nested ones too."""
    pending = [*reversed(body)]
    while pending:
        yield (statement := pending.pop())
        if bodies := _BODIES_OF.get(type(statement)):
            for inner in bodies(statement)[::-1]:
                pending += inner[::-1]


def owned_allocs(body: Statements) -> list[Alloc]:
    """The scratch buffers of a block or kernel that could as well be allocated at its top."""
    local = {statement.var for statement in body if isinstance(statement, Let)}
    allocs = (s for s in body if isinstance(s, Alloc) and not s.is_variable)
    return [a for a in allocs if all(local.isdisjoint(symbols_in(d)) for d in a.buffer.shape)]


def expressions_in(statement: Statement) -> Iterator[Expr]:
    """The expressions that `statement` evaluates itself, outside its bodies."""
    parts: Iterable[object] = ()
    match statement:
        case For():
            return iter((statement.start, statement.extent))
        case Store():
            return iter((*statement.indices, statement.value))
        case Block():
            found = [x for axis in statement.axes for x in (axis.start, axis.extent, axis.value)]
            return iter(found if statement.where is None else [*found, statement.where])
        case Let() | Evaluate() | Return():
            parts = (statement.value,)
        case IfElse() | Assert():
            parts = (statement.condition,)
        case View():
            parts = (end for ends in statement.region.ranges for end in ends)
        case CallKernel():
            parts = statement.args
        case Attribute():
            parts = (statement.subject, statement.value)
    return (part for part in parts if isinstance(part, Expr))


def parts_in(*statements: Statement) -> list[Expr]:
    """`expressions_in` each of the statements, and everything inside those."""
    return [x for s in statements for expr in expressions_in(s) for x in subexpressions(expr)]


def acting_statements(body: Statements) -> list[Statement]:
    """Every statement but those that only give names: lets, and blocks that always just run."""

    def only_names(statement: Statement) -> bool:
        is_plain = isinstance(statement, Block) and not statement.init and statement.where is None
        return is_plain or isinstance(statement, Let)

    return [statement for statement in all_statements(body) if not only_names(statement)]


def defined_by(statement: Statement) -> list[Symbol]:
    """What the statement defines: for its bodies if it has any, else for what follows."""
    if isinstance(statement, Block):
        return [axis.var for axis in statement.axes]
    return [statement.var] if isinstance(statement, For | Let) else []


def map_bodies(statement: Statement, change: Callable[[Statements], Statements]) -> Statement:
    """The statement with `change` applied to each of its bodies."""
    match statement:
        case For() | Attribute():
            return replace(statement, body=change(statement.body))
        case Block():
            return replace(statement, init=change(statement.init), body=change(statement.body))
        case IfElse():
            then, otherwise = change(statement.then), change(statement.otherwise)
            return replace(statement, then=then, otherwise=otherwise)
    return statement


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
        if type(part) in _EXPRESSIONS or isinstance(part, Symbol):
            return map_expr(part, on_expr)
        if isinstance(part, tuple):
            items = tuple(map(visit, part))
            return part if all(map(is_, part, items)) else items
        if names := _INNER_FIELDS.get(type(part)):
            edits = {n: new for n in names if (new := visit(old := getattr(part, n))) is not old}
            if copy and isinstance(part, Node):
                edits["id"] = new_id()
            return replace(part, **edits) if edits else part
        return new_buffers.get(part, part) if isinstance(part, Buffer) else part

    result: T = visit(node)
    return result
