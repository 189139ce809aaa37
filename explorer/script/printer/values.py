"""Printing the graph values that fit on one line, and attributes."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError
from explorer.ir.graph import (
    Call,
    Constant,
    DTypeValue,
    ExternFunc,
    GetItem,
    GlobalVar,
    MatchCast,
    PrimValue,
    ShapeValue,
    StringValue,
    Tuple,
    Var,
)
from explorer.ir.identity import Node
from explorer.ir.scalar import Expr, Literal
from explorer.ir.types import Type
from explorer.ops.base import Operator
from explorer.ops.calls import InvokeClosure
from explorer.script.printer.constants import write_constant
from explorer.script.printer.scalars import write_dim, write_expr, write_literal
from explorer.script.printer.types import write_called_type, write_type
from explorer.script.printer.writer import Writer, float_text
from explorer.symbolic import Compound


def write_value(out: Writer, value: Any) -> None:
    """The right side of a binding, or a function's result."""
    if isinstance(value, PrimValue):
        out.open("R.prim_value")
        write_argument(out, value)
        out.text(")")
    else:
        write_argument(out, value)


def write_argument(out: Writer, value: Any) -> None:
    """A graph value, a type, or the plain data of an attribute."""
    match value:
        case Var() if value in out.unnamed:
            write_argument(out, Tuple())
        case Var():
            out.use(value)
        case Call():
            _write_call(out, value)
        case GlobalVar(name):
            out.global_name(name)
        case Constant(array=array) if out.options.spell_constant:
            out.text(out.options.spell_constant(array))
        case Constant(array=array):
            write_constant(out, array)
        case Tuple(()):
            out.open("R.tuple")
            out.text(")")
        case Tuple(fields):
            out.as_tuple(fields, write_argument)
        case GetItem(source, index):
            _write_item(out, source, index)
        case MatchCast(source, type):
            out.open("R.match_cast")
            write_value(out, source)
            out.text(", ")
            write_type(out, type)
            out.text(")")
        case ShapeValue(dims):
            out.open("R.shape")
            out.as_list(dims, write_dim)
            out.text(")")
        case PrimValue(Literal(number, "int64")):
            out.text(str(number), "number")
        case PrimValue(expr):
            _write_data(out, expr)
        case StringValue(text) | DTypeValue(text) | ExternFunc(text):
            out.open(_WRAPPERS[value.__class__])
            out.string(text)
            out.text(")")
        case _:
            _write_data(out, value)


_WRAPPERS: dict[type, str] = {
    StringValue: "R.str",
    DTypeValue: "R.dtype",
    ExternFunc: "R.ExternFunc",
}


def _write_item(out: Writer, source: Any, index: int) -> None:
    if isinstance(source, Tuple):  # Python would pick the field before the parser saw the tuple
        out.open("R.TupleGetItem")
        out.open("R.tuple")
        out.each(source.fields, write_argument)
        out.text("), ")
    else:
        write_argument(out, source)
        out.text("[")
    out.text(str(index), "number")
    out.text(")" if isinstance(source, Tuple) else "]")


def _write_data(out: Writer, value: Any) -> None:
    match value:
        case None | bool():
            out.text(str(value), "keyword")
        case np.generic():
            _write_data(out, value.item())
        case int():
            out.text(str(value), "number")
        case float():
            out.token(float_text(value), "number")
        case str():
            out.string(value)
        case tuple() if value and isinstance(value[0], Type):
            out.as_tuple(value, write_type)
        case tuple() | list():
            out.as_list(value, write_argument)
        case Mapping():
            out.text("{")
            out.each(value.items(), _write_entry)
            out.text("}")
        case np.ndarray():
            write_constant(out, value)
        case Literal():
            write_literal(out, value)
        case Compound():
            write_dim(out, value)
        case _ if isinstance(value, Expr):
            write_expr(out, value)
        case _ if isinstance(value, Type):
            write_type(out, value)
        case _:
            raise ExplorerError(f"TVMScript cannot hold a value of type {type(value).__name__}.")


def _write_entry(out: Writer, entry: tuple[Any, Any]) -> None:
    write_argument(out, str(entry[0]))  # a builder may have been given a number
    out.text(": ")
    write_argument(out, entry[1])


def write_attrs(out: Writer, callee: str, attrs: Mapping[str, Any], node: Node | None) -> None:
    """A line such as `R.func_attr({...})`, if there is anything to say."""
    if attrs:
        out.open(callee)
        _write_data(out, attrs)
        out.text(")")
        out.end_line(node, "attrs")


def _write_call(out: Writer, call: Call) -> None:
    callee = call.callee
    args: tuple[Any, ...] = call.args
    keywords: Mapping[str, Any] = {"ty_args": call.type_args}
    if isinstance(callee, Operator):
        name, args, keywords = callee.spell(call)
        out.token(f"R.{name}", "operator", callee)
    elif isinstance(callee, ExternFunc) or call.type_args:
        args = (callee.name if isinstance(callee, ExternFunc) else callee, *args)
        out.text("R.call_packed", "operator")
    else:
        write_argument(out, callee)

    out.text("(")
    # TVM takes a bare number as an operand of an operator, but not as an argument of a function.
    is_function = isinstance(callee, (Var, GlobalVar)) and not call.type_args
    out.each(args, write_value if is_function else write_argument)
    first = not args
    for name, value in keywords.items():
        if name == "ty_args" and not value:
            continue
        with out.folded("default" if not first and _is_default(callee, name, value) else None):
            out.key(name, first=first)
            if name == "ty_args" and isinstance(callee, InvokeClosure):
                out.as_tuple(value, write_called_type)
            else:
                write_argument(out, value)
        first = False
    out.text(")")


def _is_default(operator: object, name: str, value: Any) -> bool:
    field = getattr(operator, "__dataclass_fields__", {}).get(name)
    if field is None or field.default is dataclasses.MISSING:
        return False
    default = field.default
    if isinstance(value, tuple) and value:  # `strides=1` is stored as `[1, 1]`
        short = default[0] if isinstance(default, tuple) and len(default) == 1 else default
        return value == default or all(item == short for item in value)
    return bool(value == default)
