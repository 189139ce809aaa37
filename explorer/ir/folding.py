"""The arithmetic that is done while a script is read: `2 * 3`, `i + 0`, `i * 1`.

These are TVM's folds, less the ones on floats that break IEEE 754, such as `x * 0.0`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.ir import dtypes
from explorer.ir.arithmetic import as_dim
from explorer.ir.scalar import COMPARISONS, Binary, Expr, Literal


def _truncdiv(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_COMMON: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    "min": lambda a, b: a if a < b else b,
    "max": lambda a, b: a if a > b else b,
}
_ON_INTEGERS = _COMMON | {
    **{"//": operator.floordiv, "%": operator.mod, "/": _truncdiv},
    "truncmod": lambda a, b: a - b * _truncdiv(a, b),
}
_ON_FLOATS = _COMMON | {"/": operator.truediv}


def fold(expr: Binary) -> Expr | None:
    """The simpler form of `expr`, looking only at its two operands; None if it has none."""
    op, a, b = expr.op, expr.left, expr.right
    if dtypes.is_float(a.dtype):
        return _fold_floats(op, a, b) if isinstance(a, Literal) and isinstance(b, Literal) else None
    if a.dtype == "bool" or op not in _ON_INTEGERS:
        return None
    match op, a, b:
        case "/" | "//" | "%" | "truncmod", _, Literal(0):
            return None
        case _, Literal(x), Literal(y):
            return wrapped(_ON_INTEGERS[op](x, y), expr.dtype)
        case "truncmod", _, _ if a.dtype in dtypes.UNSIGNED:
            return None
        case ("+" | "-", _, Literal(0)) | ("*" | "/" | "//", _, Literal(1)):
            return a
        case ("+", Literal(0), _) | ("*", Literal(1), _) | ("*", _, Literal(0)):
            return b
        case ("*" | "/" | "//" | "%" | "truncmod", Literal(0), _) | (
            "%" | "truncmod",
            _,
            Literal(1),
        ):
            return Literal(0, a.dtype)
        case "min" | "max", _, _ if a is b:
            return a
    return None


def _fold_floats(op: str, a: Literal, b: Literal) -> Literal | None:
    if op in ("min", "max"):
        unordered = math.isnan(a.value) or math.isnan(b.value)
        return None if unordered else Literal(_ON_FLOATS[op](a.value, b.value), a.dtype)
    if op not in _ON_FLOATS or a.dtype not in ("float32", "float64") or (op == "/" and not b.value):
        return None
    with np.errstate(all="ignore"):
        x, y = np.array([a.value, b.value]).astype(a.dtype)
        return Literal(_ON_FLOATS[op](x, y).item(), "bool" if op in COMPARISONS else a.dtype)


def wrapped(value: int, dtype: str) -> Literal:
    """An integer literal, wrapped around into the range of `dtype`."""
    if dtype == "bool":
        return Literal(bool(value), dtype)
    low, high = dtypes.integer_range(dtype)
    return Literal((value - low) % (high - low + 1) + low, dtype)


def convert_literal(literal: Literal, dtype: str) -> Literal | None:
    """`literal` cast to `dtype`; None if that is better left until the program runs."""
    value = literal.value
    if dtypes.is_float(dtype):
        largest = math.inf if dtype == "bfloat16" else float(np.finfo(dtype).max)
        return None if largest < abs(value) < math.inf else Literal(float(value), dtype)
    if dtype == "bool" or not isinstance(value, float):
        return wrapped(bool(value) if dtype == "bool" else int(value), dtype)
    low, high = dtypes.integer_range(dtype)
    return Literal(int(value), dtype) if low <= value <= high else None


def extent_between(start: Expr, stop: Expr) -> Expr:
    """The length of `range(start, stop)`. Both ends have one dtype."""
    if isinstance(stop, Binary) and stop.op == "+" and stop.left == start:
        return stop.right
    difference = Binary("-", stop, start)
    if (folded := fold(difference)) is not None:
        return folded
    length = as_dim(difference)
    return wrapped(length, stop.dtype) if isinstance(length, int) else difference


def axis_extent(start: Expr, stop: Expr) -> Expr:
    """Like `extent_between`. To TVM, an axis over `(v, v + (1 - v))` is not one over `(v, 1)`."""
    match stop:
        case Binary("+", first, Binary("-", _, second)) if first == second == start:
            return Binary("-", stop, start)
    return extent_between(start, stop)


def stop_of(
    start: Expr, extent: Expr, between: Callable[[Expr, Expr], Expr] = extent_between
) -> Expr:
    """The end of a range, in the form from which `between` recovers `extent`."""
    if isinstance(extent, Binary) and between(start, extent.left) == extent:
        return extent.left
    stop = Binary("+", start, extent)
    folded = fold(stop)
    return stop if folded is None else folded
