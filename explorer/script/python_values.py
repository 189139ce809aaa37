"""The little Python that is worked out while parsing: arithmetic on sizes, lists and strings."""

import math
import operator
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from explorer.diagnostics import ParseError
from explorer.script import limits

NUMBERS = (bool, int, float, np.generic)
SEQUENCES = (list, tuple, str, range)
PLAIN = (*NUMBERS, *SEQUENCES, dict, np.ndarray, type(None))

BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "@": operator.matmul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
}
UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "not": operator.not_,
}


def binary(op: str, a: Any, b: Any) -> Any:
    """`a op b`, unless the result would be enormous."""
    if isinstance(a, int) and isinstance(b, int):
        bits = a.bit_length()
        grown = {"*": bits + b.bit_length(), "<<": bits + b, "**": (bits - 1) * b}.get(op, 0)
        if grown > limits.INTEGER_BITS:
            raise ParseError(f"The result has more than {limits.INTEGER_BITS} bits.")
    elif op == "%" and isinstance(a, str):
        raise ParseError("Formatting with `%` is not supported.", hint="Use an f-string.")
    elif op == "*":
        items, times = (a, b) if isinstance(a, SEQUENCES) else (b, a)
        if isinstance(items, SEQUENCES) and isinstance(times, int | np.integer):
            check_length(max(len(items), limits.measure(items) - 1) * int(times))
    elif op == "+" and isinstance(a, SEQUENCES) and isinstance(b, SEQUENCES):
        check_length(len(a) + len(b))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.shape != b.shape:
        check_length(a.size * b.size)
    return BINARY[op](a, b)


def check_length(length: int) -> None:
    if length > limits.EXPRESSION_PARTS:
        raise ParseError(f"The result has more than {limits.EXPRESSION_PARTS:,} elements.")


def _range(*bounds: int) -> range:
    numbers = range(*bounds)
    check_length(len(numbers))
    return numbers


def _sum(items: Iterable[Any], start: Any = 0) -> Any:
    return sum(_numbers(items), start)


def _product(items: Iterable[Any]) -> Any:
    product = 1
    for item in _numbers(items):
        product = binary("*", product, item)
    return product


def _numbers(items: Iterable[Any]) -> list[Any]:
    listed = list(items)
    if any(isinstance(item, SEQUENCES) for item in listed):
        raise TypeError("it takes numbers")
    return listed


def _listed(function: Callable[..., Iterable[Any]]) -> Callable[..., list[Any]]:
    return lambda *args: list(function(*args))


def _filled(value: float) -> Callable[..., Any]:
    def make(shape: Any, dtype: Any = None) -> Any:
        check_length(_product(shape) if isinstance(shape, SEQUENCES) else shape)
        return _array(np.full(shape, value), dtype)

    return make


def _array(values: Any, dtype: Any = None) -> Any:
    if dtype is not None and np.dtype(dtype).kind not in "biuf":
        raise TypeError("an array must hold numbers")
    return np.array(values, dtype)


BUILTINS: dict[str, Any] = {
    **{f.__name__: f for f in (abs, bool, float, int, len, list, max, min, str, tuple)},
    **{f.__name__: _listed(f) for f in (enumerate, reversed, sorted, zip)},
    "range": _range,
    "sum": _sum,
}

MATH = SimpleNamespace(
    prod=_product,
    **{name: getattr(math, name) for name in ("ceil", "floor", "sqrt", "exp", "log", "log2")},
    **{name: getattr(math, name) for name in ("e", "pi", "inf", "nan")},
)

NUMPY = SimpleNamespace(
    array=_array,
    zeros=_filled(0.0),
    ones=_filled(1.0),
    **{name: getattr(np, name) for name in ("e", "pi", "inf", "nan")},
    **{name: getattr(np, name) for name in ("float16", "float32", "float64", "int32", "int64")},
)
