"""How scripts write graph values other than calls."""

import base64
from functools import cache
from itertools import chain
from typing import Any, cast

import numpy as np

from explorer.diagnostics import ShapeError
from explorer.ir import graph
from explorer.ir.arithmetic import as_expr
from explorer.ir.dtypes import is_float
from explorer.ir.graph import Constant, DTypeValue, GetItem, MatchCast, ShapeValue, StringValue
from explorer.ir.limits import RANK, check_tuple
from explorer.ops.operands import to_operand
from explorer.script.relax_types import Shape, to_dtype, to_type


def to_value(value: Any) -> Any:
    """A Python value where a graph value is expected. A tuple of them is a tuple."""
    if type(value) is graph.Call:
        return value
    if value is None:
        raise ShapeError("Expected a value, but got None.", hint="The empty tuple is R.tuple().")
    if isinstance(value, list | tuple):
        check_tuple(value)
        return graph.Tuple(tuple(map(to_value, value)))
    return to_operand(int(value) if isinstance(value, bool) else value)  # as TVM does


def const(value: Any = None, dtype: Any = None, *, shape: Any = None, b64: Any = None) -> Constant:
    """A constant tensor, from a number, nested lists or an array; or from raw bytes in base 64."""
    dtype = None if dtype is None else to_dtype(dtype)
    if dtype == "bfloat16":
        import ml_dtypes  # noqa: F401  (teaches NumPy the name)
    if value is Ellipsis:
        hint = "Take the text from `module.script()`, which holds every number."
        raise ShapeError("The data of this constant was left out when it was shown.", hint=hint)
    if isinstance(value, Constant):
        value = value.array
    try:
        if b64 is not None:
            array = np.frombuffer(base64.b64decode(b64, validate=True), dtype or "uint8")
        else:
            array = _array(value, dtype)
        return Constant(array if shape is None else array.reshape(shape))
    except (ValueError, OverflowError) as error:
        raise ShapeError(f"R.const: {error}") from None


def numbers_in(value: Any, taker: str) -> Any:
    """`value` as an array. Strings are looked for first: NumPy would pad all to the longest."""
    level = [value]
    for _ in range(RANK + 1):
        if not (kinds := set(map(type, level))) & {list, tuple} or kinds & {str, bytes}:
            break
        level = [*chain.from_iterable(x for x in level if isinstance(x, list | tuple))]
    if not kinds & {str, bytes}:
        array = np.asarray(value)
        if array.dtype.kind in "biuf" or array.dtype.name == "bfloat16":
            return array
    raise ShapeError(f"{taker} takes a number, nested lists of numbers, or an array.")


def _array(value: Any, dtype: str | None) -> Any:
    array = numbers_in(value, "R.const")
    dtype = dtype or _default_dtype(array.dtype)
    with np.errstate(over="ignore" if is_float(dtype) else "raise", invalid="ignore"):
        # From the Python numbers again: a list of large integers is first guessed to be floats.
        return np.array(value, dtype=to_dtype(dtype))


@cache
def _default_dtype(found: np.dtype[Any]) -> str:
    return {"float64": "float32", "int64": "int32"}.get(found.name, found.name)


def shape(values: Any) -> ShapeValue:
    """A shape, from a list of sizes."""
    if not isinstance(values, list | tuple):
        raise ShapeError("R.shape takes a list of sizes.")
    return ShapeValue(Shape(values).dims)


def tuple_(*fields: Any) -> graph.Tuple:
    """A tuple. `(a, b)` means the same."""
    return cast(graph.Tuple, to_value(fields))


def tuple_get_item(source: Any, index: int) -> GetItem:
    """A field of a tuple. `t[i]` means the same."""
    if type(index) is not int:
        raise ShapeError("The index into a tuple must be an integer that is known when parsing.")
    return GetItem(to_value(source), index)


def str_(text: str) -> StringValue:
    """A string."""
    if not isinstance(text, str):
        raise ShapeError("R.str takes a string.")
    return StringValue(text)


def dtype(name: Any) -> DTypeValue:
    """A dtype as a value."""
    return DTypeValue(to_dtype(name))


def prim_value(value: Any, dtype: Any = None) -> Any:
    """A scalar. Python's integers are int64, and its floats are float64."""
    if dtype is not None and isinstance(value, int | float):
        value = as_expr(value, to_dtype(dtype))
    operand = to_operand(value)
    if not isinstance(operand, graph.PrimValue | graph.ScalarVar):
        raise ShapeError("R.prim_value takes a number or a scalar expression.")
    return operand


def extern_func(name: str) -> graph.ExternFunc:
    """A Python function, by the name under which it is registered."""
    if not isinstance(name, str):
        raise ShapeError("R.ExternFunc takes the name of a registered function.")
    return graph.ExternFunc(name)


def match_cast(value: Any, type: Any) -> MatchCast:
    """Checks the type of `value` when the program runs, and defines the new symbols in it."""
    if type is None:
        raise ShapeError("R.match_cast needs a type.")
    return MatchCast(to_value(value), to_type(type))
