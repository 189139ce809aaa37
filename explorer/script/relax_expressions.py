"""What Python's operators, calls and subscripts mean on graph values."""

import ast
from collections.abc import Mapping
from functools import partial
from typing import Any

from explorer.diagnostics import ParseError
from explorer.diagnostics.wording import counted
from explorer.ir.graph import (
    INFIX,
    Call,
    Constant,
    ExternFunc,
    GetItem,
    GlobalVar,
    MatchCast,
    PrimValue,
    ShapeValue,
    Tuple,
    Value,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.scalar import Expr
from explorer.ir.types import PrimType, ShapeType, TensorType, TupleType
from explorer.ops import OPERATORS
from explorer.script import tir_scalars
from explorer.script.dialects import Dialect, describe
from explorer.script.ir_builder.relax import BodyFrame
from explorer.script.parser import Parser
from explorer.script.relax_values import to_value, tuple_get_item
from explorer.symbolic import Compound


class GraphExpressions(Dialect):
    def binary(self, op: str, a: Any, b: Any) -> Any:
        a, b = _bare(a), _bare(b)
        if _is_scalar(a) and _is_scalar(b):
            return tir_scalars.binary(op, a, b)
        if op in INFIX and isinstance(a, Value) and isinstance(b, Value):
            return INFIX[op](a, b)
        if op in INFIX and (isinstance(a, int | float) or isinstance(b, int | float)):
            hint = "Write the number as R.const(value, dtype)."
            raise ParseError(f"`{op}` does not join a tensor and a Python number.", hint=hint)
        return super().binary(op, a, b)

    def unary(self, op: str, a: Any) -> Any:
        if _is_scalar(a := _bare(a)):
            return tir_scalars.unary(op, a)
        if op == "-" and isinstance(a, Value):
            return INFIX["unary -"](a)
        return super().unary(op, a)

    def choose(self, condition: Any, a: Any, b: Any) -> Any:
        parts = [_bare(part) for part in (condition, a, b)]
        if all(map(_is_scalar, parts)):
            return tir_scalars.if_then_else(*parts)
        raise ParseError("`a if c else b` works only on scalars.", hint="Use an `if` statement.")

    def subscript(self, value: Any, index: Any) -> Any:
        if isinstance(value, ShapeValue):
            return _pick(value.dims, index)
        if isinstance(value, Tuple) and isinstance(index, int | slice):
            return _pick(value.fields, index)
        if isinstance(value, Value) and isinstance(type := type_of(value), TensorType):
            hint = "Pick elements of a tensor with R.strided_slice or R.take."
            raise ParseError(f"Only a tuple can be indexed, but this is {type}.", hint=hint)
        if isinstance(value, Value):
            return tuple_get_item(value, index)
        return super().subscript(value, index)

    def attribute(self, value: Any, name: str) -> Any:
        if isinstance(value, Var | Constant | Call | GetItem):
            if name == "astype":
                return lambda dtype: OPERATORS["astype"].call(value, dtype)
            type = type_of(value)
            if name in ("ty", "struct_info"):
                return type
            value = type
        if isinstance(value, TensorType) and name == "shape":
            if value.shape is None and value.shape_var is None:
                raise ParseError("The shape is not known when parsing.", hint="Use R.shape_of.")
            return value.shape_var or ShapeValue(value.dims)
        if isinstance(value, ShapeValue) and name == "values":
            return value.dims
        if isinstance(value, TensorType | ShapeType | PrimType | TupleType | Expr):
            readable = name in ("dtype", "ndim", "values", "fields")
            if readable and hasattr(value, name):
                return getattr(value, name)
        if isinstance(value, TensorType):
            hint = f"Operators are functions, as in R.{name if name in OPERATORS else 'exp'}(x)."
            raise ParseError(f"`.{name}` cannot be read from a tensor.", hint=hint)
        return super().attribute(value, name)

    def call(self, callee: Any, args: Any, keywords: Mapping[str, Any]) -> Any:
        if not isinstance(callee, Var | GlobalVar | ExternFunc | Call | GetItem):
            return super().call(callee, args, keywords)
        if keywords:
            name = next(iter(keywords))
            raise ParseError(f"Arguments of a function go by position, but `{name}=` is a keyword.")
        return Call(callee, tuple(map(to_value, args)))  # type: ignore[arg-type]

    def fields(self, value: Any) -> Any:
        if isinstance(value, ShapeValue):
            return value.dims
        if isinstance(value, Tuple):
            return value.fields
        if isinstance(value, Value) and isinstance(type := type_of(value), TupleType):
            return [GetItem(value, index) for index in range(len(type.fields))]  # type: ignore[arg-type]
        raise ParseError(f"Only a tuple can be unpacked, but this is {describe(value)}.")

    def evaluated(self, parser: Parser, node: ast.expr, value: Any) -> None:
        is_placed = isinstance(value, (Call, GetItem, MatchCast))
        if is_placed and (frame := parser.builder.find(BodyFrame)):
            frame.draft.locals.places[id(value)] = value, partial(parser.script.span, node)


def _pick(parts: tuple[Any, ...], index: Any) -> Any:
    try:
        return parts[index]
    except IndexError:
        raise ParseError(f"Index {index} is outside {counted(len(parts), 'element')}.") from None
    except (TypeError, ValueError):
        raise ParseError("The index must be an integer or a slice, known when parsing.") from None


def _bare(value: Any) -> Any:
    return value.expr if isinstance(value, PrimValue) else value


def _is_scalar(value: object) -> bool:
    return isinstance(value, int | float | Compound | Expr)
