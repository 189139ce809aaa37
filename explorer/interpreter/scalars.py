"""What scalar expressions mean, in NumPy.

A variable may hold an array in place of a scalar: then many iterations are evaluated at once,
and `active` says which of them really run.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.ir import dtypes
from explorer.ir.scalar import (
    SHUFFLES,
    Binary,
    Buffer,
    Cast,
    Expr,
    Intrinsic,
    Literal,
    Load,
    Not,
    Select,
)
from explorer.ir.threads import WARP
from explorer.ops.values import Array
from explorer.symbolic import Symbol


@cache
def numpy_type(dtype: str) -> Any:
    if dtype == "bfloat16":
        raise RunError("Programs on bfloat16 can be explored, but not run.", hint="Use float32.")
    return np.dtype(dtype).type


def evaluate(
    expr: Expr,
    values: Mapping[Symbol, Any],
    arrays: Mapping[Buffer, Array],
    active: Any = True,
    on_load: Callable[[Load, tuple[Any, ...], Any], None] | None = None,
) -> Any:
    """`on_load` is told of each load, with its index and the iterations that make it."""

    def visit(expr: Expr, active: Any) -> Any:
        match expr:
            case Symbol():
                return values[expr]
            case Binary(op, left, right):
                a = visit(left, active)
                if op not in ("and", "or"):
                    return _binary(op, a, visit(right, active), active)
                undecided = active & (a if op == "and" else ~a)
                return _OPERATORS[op](a, visit(right, undecided)) if undecided.any() else a
            case Literal(value, dtype):
                return numpy_type(dtype)(value)
            case Load(buffer, indices):
                array = arrays[buffer]
                index = checked_index(buffer, array, [visit(i, active) for i in indices], active)
                if on_load:
                    on_load(expr, index, active)
                return array[index] if array.size else array.dtype.type()
            case Cast(dtype, operand):
                return convert(visit(operand, active), dtype)
            case Not(operand):
                return ~visit(operand, active)
            case Intrinsic(name, operands):
                return _intrinsic(name, [visit(operand, active) for operand in operands])
            case Select(condition, then, otherwise, lazy):
                test = visit(condition, active)
                if lazy and test.ndim == 0:
                    return visit(then if test else otherwise, active)
                a = visit(then, active & test if lazy else active)
                b = visit(otherwise, active & ~test if lazy else active)
                return np.where(test, a, b)[()]

    return visit(expr, active)


def checked_index(buffer: Buffer, array: Array, index: list[Any], active: Any) -> tuple[Any, ...]:
    """`index`, with 0 for iterations that do not run. NumPy would count negatives from the end."""
    safe = []
    for axis, (i, size) in enumerate(zip(index, array.shape, strict=True)):
        if i.ndim or not 0 <= i < size:
            outside = (i < 0) | (i >= size)
            if (wrong := outside & active).any():
                first = np.broadcast_to(i, wrong.shape)[wrong][0]
                where = f"axis {axis} of `{buffer.name}`, which has size {size}"
                raise RunError(f"Index {first} is out of bounds for {where}.")
            i = np.where(outside, 0, i)
        safe.append(i)
    return tuple(safe)


def convert(value: Any, dtype: str) -> Any:
    """A cast. From floats to integers it saturates, and NaN gives 0."""
    if value.dtype.kind != "f" or not dtypes.is_integer(dtype):
        return value.astype(numpy_type(dtype))
    low, high = dtypes.integer_range(dtype)
    x, make = value.astype("float64"), numpy_type(dtype)
    inside = np.where((x > low) & (x < high), x, 0).astype(dtype)
    return np.where(x <= low, make(low), np.where(x >= high, make(high), inside))[()]


def _binary(op: str, a: Any, b: Any, active: Any) -> Any:
    if op not in ("/", "//", "%", "truncmod"):
        return _OPERATORS[op](a, b)
    if a.dtype.kind == "f":
        if op in ("/", "truncmod"):
            return a / b if op == "/" else np.fmod(a, b)
        return np.floor(a / b) if op == "//" else a - np.floor(a / b) * b
    if ((b == 0) & active).any():
        raise RunError("Integer division by zero.")
    remainder = np.fmod(a, b)
    results = {"/": (a - remainder) // b, "//": a // b, "%": a % b, "truncmod": remainder}
    return results[op].astype(a.dtype)


def _intrinsic(name: str, operands: list[Any]) -> Any:
    dtype = operands[0].dtype
    if name in SHUFFLES:
        return _shuffled(name, *operands)
    if dtype.kind != "f" or name in ("isnan", "isinf", "isfinite"):
        return _FUNCTIONS.get(name, getattr(np, name, None))(*operands)  # type: ignore[misc]
    # Working in float64 and rounding once makes this the better answer to compare against.
    function = _FUNCTIONS.get(name) or getattr(np, name)
    return np.asarray(function(*(x.astype("float64") for x in operands))).astype(dtype)[()]


def _shuffled(name: str, value: Any, distance: Any) -> Any:
    """`value` has an element for each thread, or is the same for all."""
    thread = np.arange(value.size)
    own = thread % WARP
    other = own ^ distance if name == "shuffle_xor" else own + distance
    return value[np.where(other < WARP, thread - own + other, thread)] if value.ndim else value


def _count_bits(count: Callable[[int, int], int]) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        width = 8 * x.dtype.itemsize
        return np.vectorize(lambda v: count(int(v) % 2**width, width), [x.dtype])(x)[()]

    return apply


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a ^ b if a.dtype.kind == "b" else a - b,
    "*": lambda a, b: a * b,
    "min": lambda a, b: np.where((a < b) | (a != a), a, b)[()],
    "max": lambda a, b: np.where((a > b) | (a != a), a, b)[()],
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
}

# The functions that NumPy lacks, or knows by another name.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf, [float]),
    "round": np.rint,
    "pow": np.float_power,  # `np.power` takes a short cut for 0.5 that is wrong at -0.0 and -inf
    "fma": lambda a, b, c: a * b + c,
    "clz": _count_bits(lambda value, width: width - value.bit_length()),
    "popcount": _count_bits(lambda value, width: value.bit_count()),
}
