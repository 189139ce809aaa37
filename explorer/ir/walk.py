"""Looking inside graph values and types, and substituting into them."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias, TypeVar, cast

from explorer.ir.arithmetic import as_dim, as_expr
from explorer.ir.graph import (
    Binding,
    Body,
    Call,
    Function,
    GetItem,
    GlobalVar,
    If,
    MatchCast,
    Operand,
    PrimValue,
    ShapeValue,
    Tuple,
    Value,
    Var,
    is_operator,
    prim_value,
)
from explorer.ir.loop_walk import map_expr, subexpressions
from explorer.ir.scalar import Expr
from explorer.ir.types import FuncType, ShapeType, TensorType, TupleType, Type
from explorer.symbolic import Dim, Symbol, substitute, symbols_in

Name: TypeAlias = Var | Symbol
T = TypeVar("T")


def bodies_of(value: Value) -> tuple[Body, ...]:
    """The branches of an `if`, or the body of a function."""
    if isinstance(value, If):
        return (value.then, value.otherwise)
    return (value.body,) if isinstance(value, Function) else ()


def all_bindings(body: Body) -> Iterator[Binding]:
    """Every binding in source order, those inside branches and local functions too."""
    for block in body.blocks:
        for binding in block.bindings:
            yield binding
            for inner in bodies_of(binding.value):
                yield from all_bindings(inner)


def leaves(value: Value) -> Iterator[Operand]:
    """The operands that `value` reads directly, with tuples opened. Bodies are not entered."""
    parts: tuple[Operand, ...]
    match value:
        case Call():
            callee, parts = value.callee, value.args
            if not is_operator(callee) and isinstance(callee, Operand):
                parts = (callee, *parts)
        case Var():
            return iter((value,))
        case Tuple(fields):
            parts = fields
        case GetItem(source) | MatchCast(source) | If(source):
            parts = (source,)
        case Function():
            parts = ()
        case _:
            parts = (value,)
    if Tuple not in map(type, parts):
        return iter(parts)
    return (leaf for part in parts for leaf in (leaves(part) if type(part) is Tuple else (part,)))


def variables_in(value: Value) -> list[Var]:
    """The variables among the operands that `value` reads directly."""
    return [leaf for leaf in leaves(value) if isinstance(leaf, Var)]


def names_in(value: Value) -> Iterator[Name]:
    """The variables and symbols that `value` mentions, outside its types and bodies."""
    for leaf in leaves(value):
        if isinstance(leaf, Var):
            yield leaf
        elif isinstance(leaf, ShapeValue):
            yield from _symbols_of(leaf.dims)
        elif isinstance(leaf, PrimValue):
            yield from (part for part in subexpressions(leaf.expr) if isinstance(part, Symbol))


def _symbols_of(dims: tuple[Dim, ...]) -> list[Symbol]:
    found = []
    for dim in dims:
        if type(dim) is Symbol:
            found.append(dim)
        elif type(dim) is not int:
            found += symbols_in(dim)
    return found


def types_in(value: Value) -> tuple[Type, ...]:
    """The types written inside `value`, outside its bodies."""
    match value:
        case Call():
            return value.type_args
        case MatchCast():
            return (value.type,)
        case Function():
            return (*(param.type for param in value.params), value.return_type)
    return ()


def dims_in(type: Type) -> Iterator[Dim]:
    """The dimensions of a value of this type. A function has none of its own."""
    match type:
        case TensorType():
            return iter(type.shape or ())
        case ShapeType():
            return iter(type.values or ())
        case TupleType(fields):
            return (dim for field in fields for dim in dims_in(field))
    return iter(())


def definable_symbols(types: Iterable[Type]) -> list[Symbol]:
    """The symbols that stand alone as a dimension, and so can be read off a value."""
    alone = [dim for type in types for dim in dims_in(type) if isinstance(dim, Symbol)]
    return [s for s in dict.fromkeys(alone) if not isinstance(s, Var)] if alone else []


def names_in_type(type: Type) -> Iterator[Name]:
    """What `type` mentions, less the symbols that a function type's own parameters define."""
    match type:
        case TensorType():
            var = type.shape_var
            return iter(_symbols_of(type.shape or ()) if var is None else (var,))
        case ShapeType():
            return iter(_symbols_of(type.values or ()))
        case TupleType(fields):
            return (name for field in fields for name in names_in_type(field))
        case FuncType(params, result):
            own = definable_symbols(params or ())
            parts = (*(params or ()), result)
            return (name for part in parts for name in names_in_type(part) if name not in own)
    return iter(())


def names_within(function: Function) -> set[Name]:
    """All that `function` mentions anywhere: in its signature, its types and its inner bodies."""
    bindings = [*all_bindings(function.body)]
    values: list[Value] = [function, *(binding.value for binding in bindings)]
    values += [body.result for value in values for body in bodies_of(value)]
    names = {name for value in values for name in names_in(value)}
    types = [type for value in values for type in types_in(value)]
    types += (x.type for x in (*names, *(b.var for b in bindings)) if isinstance(x, Var))
    return names.union(*map(names_in_type, types))


def map_tuple(items: tuple[T, ...], new_items: Iterable[T]) -> tuple[T, ...]:
    """`new_items` as a tuple; `items` itself if nothing in it changed."""
    new = tuple(new_items)
    return items if len(new) == len(items) and all(map(operator.is_, items, new)) else new


class Substitution:
    """Replaces variables by operands and symbols by dimensions, all at once.

    Whatever it does not touch comes back as the same object. It does not enter bodies.
    """

    def __init__(
        self,
        variables: Mapping[Var | GlobalVar, Operand] | None = None,
        symbols: Mapping[Symbol, Dim] | None = None,
    ) -> None:
        self.variables: dict[Var | GlobalVar, Operand] = {}
        self.symbols = dict(symbols or {})
        for old, new in (variables or {}).items():
            self.bind(old, new)

    def bind(self, old: Var | GlobalVar, new: Operand) -> None:
        self.variables[old] = new
        if isinstance(old, Symbol):  # a scalar variable may also stand in shapes
            dim = as_dim(new.expr) if isinstance(new, PrimValue) else new
            if isinstance(dim, Dim):
                self.symbols[old] = dim

    def unbind(self, old: Name) -> None:
        if isinstance(old, Var):
            self.variables.pop(old, None)
        if isinstance(old, Symbol):
            self.symbols.pop(old, None)

    def dims(self, dims: tuple[Dim, ...]) -> tuple[Dim, ...]:
        return (
            map_tuple(dims, (substitute(d, self.symbols) for d in dims)) if self.symbols else dims
        )

    def type(self, type: Type) -> Type:
        match type:
            case TensorType() if type.shape is not None:
                dims = self.dims(type.shape)
                return type if dims is type.shape else TensorType(dims, type.dtype)
            case TensorType(shape_var=Var() as var) if var in self.variables:
                new = self.variables[var]
                if isinstance(new, ShapeValue):
                    return TensorType(new.dims, type.dtype)
                return replace(type, shape_var=cast(Var, new))
            case ShapeType(tuple(values)) if (dims := self.dims(values)) is not values:
                return ShapeType(dims)
            case TupleType(fields) if (new_fields := self.types(fields)) is not fields:
                return TupleType(new_fields)
            case FuncType(params, result, pure):
                new_params, new_result = params and self.types(params), self.type(result)
                if new_params is not params or new_result is not result:
                    return FuncType(new_params, new_result, pure)
        return type

    def types(self, types: tuple[Type, ...]) -> tuple[Type, ...]:
        return map_tuple(types, map(self.type, types)) if types else types

    def operands(self, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return map_tuple(operands, map(self.operand, operands))

    def operand(self, operand: Operand) -> Operand:
        match operand:
            case Var() | GlobalVar():
                return self.variables.get(operand, operand)
            case Tuple(fields) if (new_fields := self.operands(fields)) is not fields:
                return Tuple(new_fields)
            case ShapeValue(dims) if (new_dims := self.dims(dims)) is not dims:
                return ShapeValue(new_dims)
            case PrimValue(expr) if (new_expr := map_expr(expr, self._scalar)) is not expr:
                dim = as_dim(new_expr) if new_expr.dtype == "int64" else None
                return prim_value(as_expr(dim) if isinstance(dim, int) else new_expr)
        return operand

    def value(self, value: Value) -> Value:
        match value:
            case Call():
                callee = value.callee
                target = callee if is_operator(callee) else self.operand(cast(Operand, callee))
                args, types = self.operands(value.args), self.types(value.type_args)
                if target is callee and args is value.args and types is value.type_args:
                    return value
                return Call(cast(Var, target), args, types)
            case GetItem(source, index):
                new = self.operand(source)
                return value if new is source else GetItem(new, index)
            case MatchCast(source, type):
                new, new_type = self.operand(source), self.type(type)
                return value if new is source and new_type is type else MatchCast(new, new_type)
            case If() | Function():
                return value
        return self.operand(value)

    def _scalar(self, expr: Expr) -> Expr:
        if isinstance(expr, Var) and expr in self.variables:
            new = self.variables[expr]
            return new.expr if isinstance(new, PrimValue) else cast(Symbol, new)
        if isinstance(expr, Symbol) and expr in self.symbols:
            return as_expr(self.symbols[expr], expr.dtype)
        return expr
