"""The variables of an expression: those it defines, and those it takes from outside."""

from collections.abc import Iterator
from typing import TypeAlias

from explorer.diagnostics import ExplorerError
from explorer.ir.graph import Binding, BindingBlock, Body, Function, GlobalVar, If, MatchCast, Value
from explorer.ir.types import Type
from explorer.ir.walk import (
    Name,
    bodies_of,
    definable_symbols,
    leaves,
    names_in,
    names_in_type,
    types_in,
)

Expression: TypeAlias = Value | Binding | BindingBlock | Body


def all_vars(expr: Expression) -> list[Name]:
    """Every variable and symbol in `expr`, in order of first occurrence."""
    return list(dict.fromkeys(name for name, _ in _occurrences(expr)))


def bound_vars(expr: Expression) -> list[Name]:
    """What `expr` defines: parameters, bindings, and the symbols of parameters and casts."""
    return list(dict.fromkeys(name for name, defines in _occurrences(expr) if defines))


def free_vars(expr: Expression) -> list[Name]:
    """What `expr` uses but does not define. For a local function, these are its captures."""
    bound = set(bound_vars(expr))
    return [name for name in all_vars(expr) if name not in bound]


def all_global_vars(expr: Expression) -> list[GlobalVar]:
    """The members of the module that `expr` refers to, in order of first occurrence."""
    found = (leaf for value in values_in(expr) for leaf in leaves(value))
    return list(dict.fromkeys(leaf for leaf in found if isinstance(leaf, GlobalVar)))


def values_in(expr: Expression) -> Iterator[Value]:
    """`expr` and each value inside it, the results of bodies included, in source order."""
    match checked(expr):
        case Binding(_, value):
            yield from values_in(value)
        case BindingBlock(bindings):
            for binding in bindings:
                if isinstance(binding.value, (If, Function)):
                    yield from values_in(binding.value)
                else:
                    yield binding.value
        case Body(blocks, result):
            for block in blocks:
                yield from values_in(block)
            yield result
        case value:
            yield value
            for body in bodies_of(value):
                yield from values_in(body)


def dataflow_blocks(expr: Expression) -> Iterator[BindingBlock]:
    """The dataflow blocks of the functions and branches in `expr`."""
    bodies = (body for value in values_in(expr) for body in bodies_of(value))
    return (block for body in bodies for block in body.blocks if block.is_dataflow)


def dataflow_bindings(expr: Expression, *, exported: bool) -> Iterator[Binding]:
    """The bindings of those blocks that are among the outputs, or else those that are not."""
    for block in dataflow_blocks(expr):
        outputs = set(block.outputs)
        yield from (binding for binding in block.bindings if (binding.var in outputs) == exported)


def names_read(binding: Binding) -> Iterator[Name]:
    """What `binding` mentions outside its bodies. Types count, since they hold sizes."""
    yield from names_in(binding.value)
    for type in (*types_in(binding.value), binding.var.type):
        yield from names_in_type(type)


def names_needed(binding: Binding) -> Iterator[Name]:
    """Everything that `binding` mentions: in its value, its types and its bodies."""
    yield from names_read(binding)
    for body in bodies_of(binding.value):
        for inner in body.bindings:
            yield from names_needed(inner)
        yield from names_in(body.result)


def checked(expr: Expression) -> Expression:
    """`expr`, if it is something that these analyses can look at."""
    if not isinstance(expr, Expression):
        raise ExplorerError(
            f"Expected a graph function or a part of one, but got {type(expr).__name__}.",
            hint='Pass module["main"], its .body, or the .value of one of its .bindings.',
        )
    return expr


def _occurrences(expr: Expression) -> Iterator[tuple[Name, bool]]:
    """Each name in source order, and whether this occurrence defines it."""
    match checked(expr):
        case Binding(var, value):
            yield var, True
            yield from _occurrences(value)
        case BindingBlock(bindings):
            for binding in bindings:
                yield from _occurrences(binding)
        case Body(blocks, result):
            for block in blocks:
                yield from _occurrences(block)
            yield from _occurrences(result)
        case Function(params, body):
            for param in params:
                yield param, True
                yield from _defined_by(param.type)
            yield from _occurrences(body)
        case value:
            if isinstance(value, MatchCast):
                yield from _defined_by(value.type)
            yield from ((name, False) for name in names_in(value))
            for body in bodies_of(value):
                yield from _occurrences(body)


def _defined_by(type: Type) -> Iterator[tuple[Name, bool]]:
    return ((symbol, True) for symbol in definable_symbols([type]))
