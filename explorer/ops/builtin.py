"""Operators that are part of the language rather than mathematics: calls, effects and memory.

They have no loops. The interpreter and the run time each give them their meaning.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call, ExternFunc, StringValue, Tuple
from explorer.ir.types import Type
from explorer.ops.base import Operator, blaming
from explorer.ops.operands import to_operand
from explorer.ops.signatures import bind_arguments

Spelling = tuple[str, tuple[Any, ...], Mapping[str, Any]]


class Builtin(Operator):
    """`build` has the signature that scripts use, and makes the call."""

    @classmethod
    def build(cls, /, *args: Any, **keywords: Any) -> Call:
        raise NotImplementedError

    @classmethod
    def call(cls, *args: Any, **keywords: Any) -> Call:
        bind_arguments(cls.name, inspect.signature(cls.build), args, keywords)
        with blaming(cls.name):
            return cls.build(*args, **keywords)


def extern(function: Any) -> Any:
    """A function given by its registered name, or any other callee as it is."""
    name = function.text if isinstance(function, StringValue) else function
    return ExternFunc(name) if isinstance(name, str) else to_operand(function)


def argument_tuple(args: Any) -> Any:
    """The arguments of a kernel or closure. A lone one may be written without the brackets."""
    operand = to_operand(args)
    return operand if isinstance(operand, Tuple) else Tuple((operand,))


def stated_types(types: Any) -> tuple[Type, ...]:
    """One type or a list of them, as a call's `type_args`."""
    listed = () if types is None else tuple(types) if isinstance(types, list | tuple) else (types,)
    for type in listed:
        if not isinstance(type, Type):
            raise ShapeError(f"expected a type such as R.Tensor(...), but got {type!r}.")
    return listed
