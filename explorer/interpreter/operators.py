"""Running one tensor operator by its NumPy reference."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from explorer.diagnostics import RunError, ShapeError
from explorer.interpreter.background import in_background
from explorer.interpreter.memory import has_room
from explorer.interpreter.scalars import numpy_type
from explorer.interpreter.values import Sizes, describe_values, dtype_name, type_of_value
from explorer.ir.arithmetic import literal
from explorer.ir.graph import Call, Operand, PrimValue, ShapeValue, Tuple, Var
from explorer.ir.types import TensorType, TupleType, Type
from explorer.ir.walk import dims_in
from explorer.ops import TensorOperator
from explorer.ops.check import ShapeCheck
from explorer.ops.operands import Kind
from explorer.ops.values import Array, Shape
from explorer.symbolic import substitute, symbols_in

_MANY_ELEMENTS = 2**16  # among the operands and the result


def outline_of(value: Any) -> Any:
    """All that an operator's type rule can know of a value: of a tensor, only its type."""
    if isinstance(value, Shape):
        return ShapeValue(tuple(value))
    if isinstance(value, tuple):
        return tuple(map(outline_of, value))
    if isinstance(value, np.generic):
        return PrimValue(literal(value.item(), dtype_name(value.dtype)))
    return type_of_value(value)


def as_operand(outline: Any) -> Operand:
    if isinstance(outline, tuple):
        return Tuple(tuple(map(as_operand, outline)))
    return Var("operand", outline) if isinstance(outline, Type) else outline


def check_operands(op: TensorOperator, call: Call, args: Sequence[Any], sizes: Sizes) -> None:
    """Apply the operator's type rule to the sizes that it has really been given."""
    try:
        _checked_size(op, tuple(map(outline_of, args)))
    except ShapeError as error:
        raise RunError(_in_symbols(op, call, sizes) or error.message, hint=error.hint) from None


@lru_cache(maxsize=1024)
def _checked_size(op: TensorOperator, outlines: tuple[Any, ...]) -> int:
    """The elements of the operands and the result, if the call can run at all."""
    result = op.checked_type(ShapeCheck(), tuple(map(as_operand, outlines)))
    results = result.fields if isinstance(result, TupleType) else (result,)
    for part in (*outlines, *results):
        if isinstance(part, TensorType) and part.dtype:
            numpy_type(part.dtype)  # refuses one that NumPy lacks
    # NumPy reports a size that overflows as a ValueError, like any other fault.
    sizes_given = [dim for dim in dims_in(result) if isinstance(dim, int) and dim]
    if isinstance(result, TensorType) and math.prod(sizes_given) >= 2**59:
        raise RunError(f"R.{op.name}: the result, {result}, does not fit in memory.")
    return _elements((result, outlines))


def _in_symbols(op: TensorOperator, call: Call, sizes: Sizes) -> str | None:
    """The broken requirement in the program's own words, if types could state it."""
    op.checked_type(check := ShapeCheck(), call.args)
    for need in check.requirements:
        a, b = substitute(need.left, sizes), substitute(need.right, sizes)
        if isinstance(a, int) and isinstance(b, int):
            holds = {"==": a == b, ">=": a >= b}.get(need.relation, a == b or 1 in (a, b))
            if not holds:
                symbols = (*symbols_in(need.left), *symbols_in(need.right))
                return describe_values(f"R.{op.name}: {need.why} ({need})", symbols, sizes)
    return None


def run_reference(op: TensorOperator, args: Sequence[Any]) -> Any:
    size = _checked_size(op, tuple(map(outline_of, args)))
    try:
        if size >= _MANY_ELEMENTS:
            return in_background(lambda: _reference(op, args))
        if not has_room(8 * size):  # a deep recursion keeps many small results
            raise MemoryError
        return _reference(op, args)
    except ZeroDivisionError:
        raise RunError(f"R.{op.name}: integer division by zero.") from None
    except IndexError as error:
        raise RunError(f"R.{op.name}: an index is out of bounds. {error}".strip()) from None
    except MemoryError:
        raise RunError(f"R.{op.name}: the result does not fit in memory.") from None


def _elements(outline: Any) -> int:
    if isinstance(parts := outline.fields if isinstance(outline, TupleType) else outline, tuple):
        return sum(map(_elements, parts))
    shape = outline.shape if isinstance(outline, TensorType) else None
    return math.prod(size for size in shape or () if isinstance(size, int))


def _reference(op: TensorOperator, args: Sequence[Any]) -> Any:
    kinds = op.operand_kinds().values()
    views = (
        tuple(map(int, arg)) if kind in (Kind.SHAPE, Kind.INTEGERS) else _native(arg)
        for arg, kind in zip(args, kinds, strict=False)
    )
    with np.errstate(all="ignore"):
        result = op.reference(*views)
    has_tensors = any(isinstance(arg, np.ndarray | tuple) for arg in args)
    # NumPy often returns views, but a result is new storage that a kernel may overwrite.
    if isinstance(result, tuple | list):
        return tuple(map(_fresh, result))
    return result if isinstance(result, np.generic) and not has_tensors else _fresh(result)


def _native(value: Any) -> Any:
    """Arrays in this machine's byte order, which is the only one that references know."""
    if type(value) is tuple:
        return tuple(map(_native, value))
    is_array = isinstance(value, np.ndarray)
    return value.astype(dtype_name(value.dtype), copy=False) if is_array else value


def _fresh(array: Array) -> Array:
    return np.array(array, dtype_name(array.dtype), order="C")
