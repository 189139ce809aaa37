"""The little Python that is worked out while parsing: arithmetic on sizes, lists and strings."""

import math
import operator
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from explorer.diagnostics import ParseError
from explorer.script import limits
from explorer.script.budget import ScriptArray, measure
from explorer.script.relax_values import numbers_in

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
# About how many bits a result has, from those of the operands and from the second operand.
_GROWN: dict[str, Callable[[int, int, int], int]] = {
    "*": lambda bits, other, _: bits + other,
    "<<": lambda bits, _, places: bits + places,
    "**": lambda bits, _, power: (bits - 1) * power,
}


def arithmetic(op: str, a: float, b: float) -> Any:
    """`a op b` on Python's own numbers, of which only integers can be enormous."""
    if isinstance(a, int) and isinstance(b, int):
        bits, other, most = a.bit_length(), b.bit_length(), limits.INTEGER_BITS
        if bits > most or other > most or (op in _GROWN and _GROWN[op](bits, other, b) > most):
            raise ParseError(f"This needs an integer of more than {most} bits.")
    return BINARY[op](a, b)


def binary(op: str, a: Any, b: Any) -> Any:
    """`a op b`, unless the result would be enormous."""
    if isinstance(a, int) and isinstance(b, int):
        return arithmetic(op, a, b)
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        if op not in ("@", "is", "is not"):
            _check_broadcast(a, b)
    elif op == "%" and isinstance(a, str):
        raise ParseError("Formatting with `%` is not supported.", hint="Use an f-string.")
    elif op == "*":
        items, times = (a, b) if isinstance(a, SEQUENCES) else (b, a)
        if isinstance(items, SEQUENCES) and isinstance(times, int | np.integer):
            check_length(max(len(items), measure(items)) * int(times))
    elif op == "+" and isinstance(a, SEQUENCES) and isinstance(b, SEQUENCES):
        check_length(len(a) + len(b))
    return BINARY[op](a, b)


def extra_steps(op: str, a: Any, b: Any) -> int:
    """The work of `a op b`, where it is out of proportion to the operands and the result."""
    if op == "@" and (isinstance(a, ScriptArray) or isinstance(b, ScriptArray)):
        return int(np.size(a) * np.size(b) // max((*np.shape(a)[-1:], 1)) // 64)
    return 0


def check_length(length: int) -> None:
    if length > limits.ELEMENTS:
        raise ParseError(f"The result has more than {limits.ELEMENTS:,} elements.")


def _check_broadcast(a: Any, b: Any) -> None:
    a, b = (x if isinstance(x, np.ndarray) else numbers_in(x, "An array") for x in (a, b))
    if not a.ndim or not b.ndim or a.shape == b.shape:
        return
    if (size := math.prod(np.broadcast_shapes(a.shape, b.shape))) > max(a.size, b.size):
        check_length(size)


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
    if any(issubclass(kind, SEQUENCES) for kind in set(map(type, listed))):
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
    found = numbers_in(values, "An array")
    return (found if dtype is None else np.array(values, dtype)).view(ScriptArray)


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
