"""Scalar syntax, shared by kernels and graphs: `a + 1`, `T.max(a, b)`, `T.float32(0)`.

Typing follows TVM: a bare integer is int32, a bare float is float32, and the wider operand wins.
Operators fold literals and integer identities. Capitalised forms such as `T.Add` never fold.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.diagnostics import ShapeError, did_you_mean
from explorer.ir import arithmetic, dtypes
from explorer.ir.folding import convert_literal, fold
from explorer.ir.loops import CallKernel, Region
from explorer.ir.scalar import (
    BITWISE,
    LOGICAL,
    Binary,
    Buffer,
    Cast,
    Expr,
    Intrinsic,
    Literal,
    Not,
    Select,
)
from explorer.symbolic import Compound, Symbol
from explorer.te.scalar import Scalar

LARGEST = {
    "float16": 65504.0,
    "bfloat16": 3.3895313892515355e38,
    "float32": 3.4028234663852886e38,
    "float64": 1.7976931348623157e308,
}

# The operators that have a spelling which does not fold.
CONSTRUCTORS = {
    **{"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "//": "FloorDiv", "%": "FloorMod"},
    **{"truncmod": "Mod", "min": "Min", "max": "Max", "and": "And", "or": "Or"},
    **{"==": "EQ", "!=": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"},
}


def to_expr(value: Any) -> Expr:
    """A Python number, a size or a scalar as an expression."""
    match value:
        case np.generic():
            return to_expr(value.item())
        case bool():
            return Literal(value, "bool")
        case int():
            return arithmetic.literal(value, "int32" if -(2**31) <= value < 2**31 else "int64")
        case float():
            return Literal(value, "float64" if _overflows(value, "float32") else "float32")
        case Compound():
            return arithmetic.as_expr(value)
        case Scalar():
            return value.expr
        case Region():
            hint = "Loop over the elements; T.vectorized makes the loop a vector operation."
            raise ShapeError("A slice of a buffer is not supported as a value.", hint=hint)
        case CallKernel(callee):
            raise ShapeError(f"Using the result of the kernel `{callee}` is not supported.")
        case Buffer():
            message = f"Expected a scalar, but `{value.name}` is a whole buffer."
            raise ShapeError(message, hint=f"Pick one element, as in {value.name}[i].")
    if not isinstance(value, Expr):
        raise ShapeError(f"Expected a scalar, but got a value of type {type(value).__name__}.")
    return value


def with_operators(value: Any) -> Any:
    """Scalars as Python code must get them: on a bare one, `i == 0` would be plain `False`."""
    if type(value) in (tuple, list):
        return type(value)(map(with_operators, value))
    return Scalar(value) if isinstance(value, Expr) else value


def without_operators(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(without_operators, value))
    return value.expr if isinstance(value, Scalar) else value


def to_dtype(value: Any) -> str:
    """`"float32"` or `T.float32` as a dtype."""
    name = value.dtype if isinstance(value, ScalarType) else value
    if not isinstance(name, str) or name not in dtypes.DTYPES:
        hint = did_you_mean(name, dtypes.DTYPES) if isinstance(name, str) else None
        raise ShapeError(f"{name!r} is not a supported dtype.", hint=hint)
    return name


def to_condition(value: Any) -> Expr:
    if (test := to_expr(value)).dtype != "bool":
        message = f"A condition must be a boolean, but this one is {test.dtype}."
        raise ShapeError(message, hint="Compare it, as in `x != 0`.")
    return test


def to_integer(value: Any, what: str) -> Expr:
    if not dtypes.is_integer((expr := to_expr(value)).dtype):
        raise ShapeError(f"{what} must be an integer, but this one is {expr.dtype}.")
    return expr


def _overflows(value: float, dtype: str) -> bool:
    return LARGEST[dtype] < abs(value) < math.inf


def cast(value: Any, dtype: Any) -> Expr:
    """`value` converted to `dtype`. A literal is converted at once."""
    expr, target = to_expr(value), to_dtype(dtype)
    if expr.dtype == target:
        return expr
    return (isinstance(expr, Literal) and convert_literal(expr, target)) or cast_node(target, expr)


def cast_node(dtype: Any, value: Any) -> Expr:
    """A cast that is never folded."""
    target, expr = to_dtype(dtype), to_expr(value)
    match expr:
        case Cast("int32", Intrinsic("clz") as count) if count.dtype == target:
            return count  # TVM counts in int32, and we in the operand's dtype
    return Cast(target, expr)


def promote(*operands: Any) -> list[Expr]:
    """The operands, all in the widest of their dtypes."""
    exprs = [to_expr(operand) for operand in operands]
    widest = max((expr.dtype for expr in exprs), key=arithmetic.promotion_rank)
    return [cast(expr, widest) for expr in exprs]


def _adapt(value: Any, other: Any) -> Any:
    """A bare number in the dtype of `other`, however narrow, if it fits there."""
    if isinstance(value, int | float) and isinstance(other, Expr):
        if dtypes.is_float(other.dtype):
            return number(value, other.dtype)
        low, high = dtypes.integer_range(other.dtype)
        if isinstance(value, int) and low <= value <= high:
            return arithmetic.literal(value, other.dtype)
    return value


def construct(op: str, a: Any, b: Any) -> Binary:
    """`a op b`, as it is written."""
    if op in LOGICAL:
        return Binary(op, to_condition(a), to_condition(b))
    if op in BITWISE or op in ("==", "!="):
        a, b = _adapt(a, b), _adapt(b, a)
    left, right = promote(a, b)
    if op in (*BITWISE, "truncmod") and dtypes.is_float(left.dtype):
        raise ShapeError(f"`{op}` needs integers, but got {left.dtype}.")
    return Binary(op, left, right)


def apply(op: str, a: Any, b: Any) -> Expr:
    """`a op b`, folded where it can be."""
    expr = construct(op, a, b)
    if op in ("/", "//", "%", "truncmod") and not dtypes.is_float(expr.dtype):
        if isinstance(expr.right, Literal) and expr.right.value == 0:
            raise ShapeError("This divides an integer by zero.")
    elif op in ("//", "%"):
        hint = "Write T.floor(a / b), or T.fmod(a, b)."
        raise ShapeError(f"`{op}` needs integers, but got {expr.dtype}.", hint=hint)
    folded = fold(expr)
    return expr if folded is None else folded


def binary(op: str, a: Any, b: Any) -> Expr:
    """`a op b`, where `op` is one of Python's operators."""
    if op not in CONSTRUCTORS and op not in BITWISE:
        hint = "Write T.pow(a, b)." if op == "**" else None
        raise ShapeError(f"`{op}` is not defined on scalars.", hint=hint)
    if op == "/" and not dtypes.is_float(construct(op, a, b).dtype):
        hint = "Write `//` to round down, or T.truncdiv(a, b) to round toward zero."
        raise ShapeError("`/` on two integers does not say how to round.", hint=hint)
    return apply(op, a, b)


def unary(op: str, a: Any) -> Expr:
    """`-a`, `+a`, `~a` or `not a`."""
    expr = to_expr(a)
    match op:
        case "not":
            return Not(to_condition(expr))
        case "~":
            return arithmetic.intrinsic("bitwise_not", expr)
        case "-" if expr.dtype in dtypes.UNSIGNED:
            return apply("-", Literal(0, expr.dtype), expr)
        case "-":
            return apply("*", expr, arithmetic.literal(-1, expr.dtype))
    return expr


def number(value: Any, dtype: Any) -> Literal:
    """A literal of this dtype. A float may be written "inf", "-inf" or "nan"."""
    target = to_dtype(dtype)
    if isinstance(value, np.generic):
        value = value.item()
    if dtypes.is_float(target) and isinstance(value, str) and value in ("inf", "-inf", "nan"):
        value = float(value)
    if not isinstance(value, int | float):
        raise ShapeError(f"{value!r} is not a number.")
    if dtypes.is_float(target):
        if _overflows(value, target):
            raise ShapeError(f"This number is beyond the range of {target}.")
    elif isinstance(value, float) and math.isfinite(value):
        value = int(value)
    return arithmetic.literal(value, target)


@dataclass(frozen=True)
class ScalarType:
    """`T.int64` is a type, `T.int64()` a symbol, `T.int64(4)` a literal, `T.int64(x)` a cast."""

    dtype: str

    def __call__(self, expr: Any = None, *, is_size_var: bool = False) -> Expr:
        if expr is None:
            return Symbol("", self.dtype)
        if isinstance(expr, Expr | Compound | Scalar):
            return cast(expr, self.dtype)
        return number(expr, self.dtype)


def if_then_else(cond: Any, t: Any, f: Any, *, dtype: Any = None) -> Expr:
    """`t` if `cond` holds, else `f`. Only the chosen side is evaluated."""
    then, otherwise = promote(t, f)
    return Select(to_condition(cond), then, otherwise)
