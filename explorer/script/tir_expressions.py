"""What Python's operators, calls and subscripts mean in a kernel."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from explorer.diagnostics import ParseError
from explorer.ir.graph import GlobalVar
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.script import tir_scalars
from explorer.script.dialects import Dialect
from explorer.script.ir_builder import tir_buffers as buffers
from explorer.script.ir_builder import tir_statements as build
from explorer.script.python_values import BUILTINS

_BUILTINS = {
    **{"max": "T.max(a, b)", "min": "T.min(a, b)", "abs": "T.abs(x)"},
    **{"float": 'T.Cast("float32", x)', "int": 'T.Cast("int32", x)'},
}


@dataclass(frozen=True)
class LetType:
    """`x: T.let = value`, or `x: T.let[T.float32] = value`."""

    dtype: str | None = None

    def __getitem__(self, dtype: Any) -> LetType:
        return LetType(tir_scalars.to_dtype(dtype))


class KernelExpressions(Dialect):
    def binary(self, op: str, a: Any, b: Any) -> Any:
        return tir_scalars.binary(op, a, b)

    def unary(self, op: str, a: Any) -> Any:
        return tir_scalars.unary(op, a)

    def choose(self, condition: Any, a: Any, b: Any) -> Any:
        return tir_scalars.if_then_else(condition, a, b)

    def subscript(self, value: Any, index: Any) -> Any:
        if isinstance(value, Buffer):
            return buffers.pick(value, index)
        return value[index] if isinstance(value, LetType) else super().subscript(value, index)

    def attribute(self, value: Any, name: str) -> Any:
        match value, name:
            case Buffer(), "shape":
                return buffers.shape_of(value)
            case Load(buffer), "source":  # how TVM names the buffer behind a variable
                return buffer
            case Buffer(), "data":
                return value  # what a call of another kernel is given
            case _, "dtype" if isinstance(value, Buffer | Expr):
                return value.dtype
            case _, "astype" if isinstance(value, Expr):
                return partial(tir_scalars.cast, value)
        raise ParseError(f"`.{name}` is not supported here.")

    def call_python(self, callee: Any, args: Any, keywords: Mapping[str, Any]) -> Any:
        name = getattr(callee, "__name__", "")
        is_python = inspect.isfunction(callee) or inspect.ismethod(callee)
        if name in _BUILTINS and BUILTINS.get(name) is callee:
            if any(isinstance(arg, Expr) for arg in args):
                message = f"Python's `{name}` cannot work on a value that only running gives."
                raise ParseError(message, hint=f"Write {_BUILTINS[name]}.")
        elif is_python and not (callee.__module__ or "").startswith("explorer."):
            keywords = {key: tir_scalars.with_operators(v) for key, v in keywords.items()}
            result = callee(*tir_scalars.with_operators(args), **keywords)
            return tir_scalars.without_operators(result)
        return callee(*args, **keywords)

    def call(self, callee: Any, args: Any, keywords: Mapping[str, Any]) -> Any:
        if not isinstance(callee, GlobalVar) or keywords:
            return super().call(callee, args, keywords)
        return build.call_kernel(callee, *args)
