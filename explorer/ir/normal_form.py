"""The normal form that parsers, builders and passes all produce."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import cast

from explorer.ir.graph import (
    BindingBlock,
    Body,
    Call,
    GetItem,
    If,
    MatchCast,
    Operand,
    Tuple,
    Value,
    Var,
)


def flatten(value: Value, bind: Callable[[Value], Var]) -> Value:
    """`value` with each call nested in it named by `bind`, from left to right."""

    def operand(part: Value) -> Operand:
        flat = flatten(part, bind)
        return flat if isinstance(flat, Operand) else bind(flat)

    return map_operands(value, operand)


def map_operands(value: Value, operand: Callable[[Value], Operand]) -> Value:
    """`value` with `operand` applied to each of its direct parts, from left to right."""
    match value:
        case Call(callee, args):
            if isinstance(callee, Call | GetItem):
                callee = cast(Var, operand(callee))
            return Call(callee, tuple(map(operand, args)), value.type_args)
        case Tuple(fields):
            return Tuple(tuple(map(operand, fields)))
        case GetItem(source) | MatchCast(source):
            return replace(value, source=operand(source))
        case If(condition) if not isinstance(condition, Operand):
            return replace(value, condition=operand(condition))
    return value


def make_body(blocks: Iterable[BindingBlock], result: Operand) -> Body:
    """A body in which empty blocks are gone, and neighbours of one kind are merged."""
    merged = []
    filled = (block for block in blocks if block.bindings)
    for is_dataflow, group in itertools.groupby(filled, key=lambda block: block.is_dataflow):
        first, *others = run = list(group)
        bindings = tuple(binding for block in run for binding in block.bindings)
        outputs = tuple(var for block in run for var in block.outputs)
        merged.append(BindingBlock(bindings, is_dataflow, outputs) if others else first)
    return Body(tuple(merged), result)
