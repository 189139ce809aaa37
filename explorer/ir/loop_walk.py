"""Looking inside scalar expressions and loop statements, and rebuilding them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from operator import attrgetter, is_
from typing import Any, TypeVar

from explorer.ir.identity import Node, edited, new_id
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
from explorer.ir.scalar import Binary, Buffer, Cast, Expr, Intrinsic, Literal, Load, Not, Select
from explorer.symbolic import Symbol, symbols_in

T = TypeVar("T")

# Tables, since every walk asks these of every node, and a `match` takes several times as long.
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
_EXPRESSIONS_OF: dict[type, Callable[[Any], Sequence[Expr]]] = {
    For: attrgetter("start", "extent"),
    Store: lambda store: (*store.indices, store.value),
    Block: lambda block: [
        *(x for axis in block.axes for x in (axis.start, axis.extent, axis.value)),
        *(() if block.where is None else (block.where,)),
    ],
    **dict.fromkeys((Let, Evaluate, Return), lambda statement: (statement.value,)),
    **dict.fromkeys((IfElse, Assert), lambda statement: (statement.condition,)),
    View: lambda view: [end for ends in view.region.ranges for end in ends],
    CallKernel: lambda call: [arg for arg in call.args if isinstance(arg, Expr)],
    Attribute: lambda note: [x for x in (note.subject, note.value) if isinstance(x, Expr)],
}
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
    found, pending = set(), [*exprs]
    for part in pending:
        if isinstance(part, Symbol):
            found.add(part)
        elif parts := _OPERANDS_OF.get(type(part)):
            pending += parts(part)
    return found


def loads_in(*exprs: Expr) -> list[Load]:
    return [part for part in subexpressions(*exprs) if isinstance(part, Load)]


def map_expr(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every node, innermost first. Untouched subtrees are shared."""
    if parts := _OPERANDS_OF.get(type(expr)):
        old = parts(expr)
        new = tuple([map_expr(operand, change) for operand in old])
        expr = expr if all(map(is_, old, new)) else with_operands(expr, new)
    return change(expr)


def substitute_expr(expr: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    return rebuild(expr, values)


def bodies_in(statement: Statement) -> tuple[Statements, ...]:
    bodies = _BODIES_OF.get(type(statement))
    return bodies(statement) if bodies else ()


def all_statements(body: Statements) -> Iterator[Statement]:
    """Every statement in source order, nested ones too."""
    pending = [*reversed(body)]
    while pending:
        yield (statement := pending.pop())
        if type(statement) is For:
            pending += statement.body[::-1]
        elif bodies := _BODIES_OF.get(type(statement)):
            for inner in bodies(statement)[::-1]:
                pending += inner[::-1]


def owned_allocs(body: Statements) -> list[Alloc]:
    """The scratch buffers of a block or kernel that could as well be allocated at its top."""
    local = {statement.var for statement in body if isinstance(statement, Let)}
    allocs = (s for s in body if isinstance(s, Alloc) and not s.is_variable)
    return [a for a in allocs if all(local.isdisjoint(symbols_in(d)) for d in a.buffer.shape)]


def expressions_in(statement: Statement) -> Sequence[Expr]:
    """The expressions that `statement` evaluates itself, outside its bodies."""
    own = _EXPRESSIONS_OF.get(type(statement))
    return own(statement) if own else ()


@lru_cache(maxsize=2048)
def parts_of(statement: Statement) -> tuple[Expr, ...]:
    """`expressions_in` the statement, and everything inside those. Many walks ask for them."""
    return tuple(subexpressions(*expressions_in(statement)))


def parts_in(*statements: Statement) -> list[Expr]:
    return [part for statement in statements for part in parts_of(statement)]


@lru_cache(maxsize=2048)
def buffers_read(statement: Statement) -> tuple[Buffer, ...]:
    """The buffers that `statement` itself reads, in order of appearance."""
    trees = [expr for expr in expressions_in(statement) if type(expr) in _OPERANDS_OF]
    return tuple({load.buffer: None for load in loads_in(*trees)}) if trees else ()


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
    return [statement.var] if isinstance(statement, (For, Let)) else []


def map_bodies(statement: Statement, change: Callable[[Statements], Statements]) -> Statement:
    """The statement with `change` applied to each of its bodies."""
    match statement:
        case For() | Attribute():
            return edited(statement, body=change(statement.body))
        case Block():
            return edited(statement, init=change(statement.init), body=change(statement.body))
        case IfElse():
            then, otherwise = change(statement.then), change(statement.otherwise)
            return edited(statement, then=then, otherwise=otherwise)
    return statement


def rebuild(
    node: T,
    values: Mapping[Symbol, Expr] | None = None,
    buffers: Mapping[Buffer, Buffer] | None = None,
    change: Callable[[Expr], Expr] | None = None,
    *,
    copy: bool = False,
) -> T:
    """A statement, a body or an expression with symbols and buffers replaced throughout.

    `change` then sees each expression node, innermost first. Buffers that are not replaced keep
    their shapes. Statements keep their ids, unless the result is a `copy`.
    """
    result: T = _Rebuilder(values or {}, buffers or {}, change, copy).visit(node)
    return result


@dataclass(slots=True)
class _Rebuilder:
    """A nested function would refer to itself, and leave all that it holds to the collector."""

    values: Mapping[Symbol, Expr]
    buffers: Mapping[Buffer, Buffer]
    change: Callable[[Expr], Expr] | None
    copy: bool

    def visit(self, part: Any) -> Any:
        kind = type(part)
        if kind is tuple:
            items = tuple(map(self.visit, part))
            return part if all(map(is_, part, items)) else items
        if kind in _OPERANDS_OF:
            operands = tuple(map(self.visit, old := _OPERANDS_OF[kind](part)))
            if kind is Load and part.buffer in self.buffers:
                part = Load(self.buffers[part.buffer], operands)
            elif not all(map(is_, old, operands)):
                part = with_operands(part, operands)
        elif kind in _INNER_FIELDS:
            edits = {"id": new_id()} if self.copy and isinstance(part, Node) else {}
            for name in _INNER_FIELDS[kind]:
                if (old := getattr(part, name)) is not None and (new := self.visit(old)) is not old:
                    edits[name] = new
            return edited(part, **edits) if edits else part
        elif isinstance(part, Symbol):
            part = self.values.get(part, part)
        elif kind is not Literal:
            return self.buffers.get(part, part) if isinstance(part, Buffer) else part
        return self.change(part) if self.change else part
