"""Working out, at import, what a model computes from sizes.

    Shape(x) -> Gather -> Unsqueeze -> Concat(.., [12], [32])     is     [batch, 12, 32]

Such a tensor is a small NumPy array whose elements are sizes. Whatever cannot be worked out here is
left for the program to compute, so declining is always safe.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from explorer.analysis.shapes.data_flow import MAX_ENTRIES
from explorer.diagnostics import ShapeError
from explorer.ir.dtypes import integer_range
from explorer.ir.types import TensorType
from explorer.ops import TensorOperator
from explorer.ops.values import Array
from explorer.symbolic import OPERATIONS, Dim, Interval, Relation, bounds, maximum, symbols_in

Proves = Callable[[Relation], bool]

# NumPy moves sizes about as readily as numbers.
_MOVES = {
    *("take", "strided_slice", "concat", "split", "squeeze", "expand_dims", "reshape", "flip"),
    *("permute_dims", "tile", "broadcast_to", "gather_elements", "where"),
}
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "minimum": "min", "maximum": "max"}
_TOTALS = {"sum": "+", "prod": "*", "min": "min", "max": "max"}
# Each comparison, as the least and greatest `a - b` for which it holds.
_COMPARISONS = {
    **{"equal": (0, 0), "less": (None, -1), "less_equal": (None, 0)},
    **{"greater": (1, None), "greater_equal": (0, None)},
}
_SIZE_DTYPES = ("int32", "int64")
_SMALL_SIZES = Interval(0, 2**7)


class _Undecided(Exception):
    """Only a run can tell."""


def is_small(shape: Sequence[Dim]) -> bool:
    sizes = [size for size in shape if isinstance(size, int) and size <= MAX_ENTRIES]
    return len(sizes) == len(shape) and math.prod(max(n, 1) for n in sizes) <= MAX_ENTRIES


def as_data(entries: Any, dtype: str) -> Array:
    """An array of this dtype, or of objects if some entry is symbolic."""
    array = np.array(entries, object)
    is_plain = all(isinstance(x, int | float | np.generic) for x in array.flat)
    try:
        with np.errstate(over="ignore"):
            return array.astype(dtype) if is_plain else array
    except OverflowError:
        raise ShapeError(f"A number that this node needs does not fit in {dtype}.") from None


def work_out(
    op: TensorOperator, operands: Sequence[Any], result: TensorType, proves: Proves
) -> Array | None:
    """The elements of the result, given the operands as `op.reference` takes them."""
    assert result.dtype
    arrays = [x for item in operands for x in (item if isinstance(item, list) else [item])]
    try:
        if not any(isinstance(x, np.ndarray) and x.dtype == object for x in arrays):
            with np.errstate(all="ignore"):
                return np.asarray(op.reference(*operands), result.dtype)
        if result.dtype not in _SIZE_DTYPES and op.name not in _COMPARISONS:
            return None
        entries = np.array(_symbolic(op, operands, proves), object).reshape(result.shape)  # type: ignore[arg-type]
    except (_Undecided, ShapeError, IndexError, ZeroDivisionError):  # the last two stop the run
        return None
    fits = all(_fits(entry, result.dtype) for entry in entries.flat)
    return as_data(entries, result.dtype) if fits else None


def _symbolic(op: TensorOperator, operands: Sequence[Any], proves: Proves) -> Any:
    name, first = op.name, operands[0]
    if name == "astype":
        return first
    if name in ("take", "gather_elements") and operands[1].dtype == object:
        raise _Undecided
    if name in _MOVES:
        return op.reference(*operands)
    if name in _TOTALS and first.ndim == 1:
        return reduce(OPERATIONS[_TOTALS[name]], first.flat)
    each = np.frompyfunc(lambda *entries: _entry(name, entries, proves), len(operands), 1)
    return each(*(np.asarray(x, object) for x in operands))


def _entry(name: str, entries: Sequence[Dim], proves: Proves) -> Dim:
    def at_least(a: Dim, b: Dim) -> bool:
        return proves(Relation(a, ">=", b))

    match name, entries:
        case "negative", [a]:
            return -a
        case "abs", [a]:
            return maximum(a, -a)
        case _, [a, b] if name in _SIGNS:
            return OPERATIONS[_SIGNS[name]](a, b)
        case "floor_divide" | "floor_mod", [a, b] if at_least(b, 0):
            return a // b if name == "floor_divide" else a % b
        case "divide" | "mod", [a, b] if at_least(b, 0):  # these round toward zero
            quotient = a // b if at_least(a, 0) else maximum(a, 0) // b - maximum(-a, 0) // b
            return quotient if name == "divide" else a - quotient * b
        case _, [a, b] if name in _COMPARISONS:
            low, high = _COMPARISONS[name]
            if (low is None or at_least(a - b, low)) and (high is None or at_least(high, a - b)):
                return True
            if (low is not None and at_least(low - 1, a - b)) or (
                high is not None and at_least(a - b, high + 1)
            ):
                return False
    raise _Undecided


def _fits(entry: Dim, dtype: str) -> bool:
    """Sizes are taken to fit their dtype, so only a large constant makes an entry wrap."""
    low, high = integer_range(dtype)
    reach = bounds(entry, dict.fromkeys(symbols_in(entry), _SMALL_SIZES))
    return max(low, 1 - 2**63) <= reach.low and reach.high <= high  # 2**63 cannot be written
