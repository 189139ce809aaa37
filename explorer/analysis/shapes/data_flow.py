"""The contents of small integer tensors, which is how programs compute with shapes.

    s = R.shape_to_tensor(R.shape_of(x))     # data [n, m, 4]
    rows = R.take(s, R.const([0], "int64"))  # data [n]

An operator that only moves elements needs no rule here. We number the entries, let the operator's
own NumPy reference move the numbers, and see where each one lands.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.analysis.shapes.records import Dims, ListRecord, Record, TensorRecord
from explorer.ir.dtypes import integer_range, is_integer
from explorer.ir.types import TensorType
from explorer.ops import TensorOperator
from explorer.ops.check import ShapeCheck
from explorer.ops.operands import Kind
from explorer.symbolic import OPERATIONS, Dim, Interval, bounds, symbols_in

MAX_ENTRIES = 64
_USUAL_SIZES = Interval(0, 2**31 - 1)
_SMALL_SIZES = Interval(0, 2**7)

_MOVES = {
    *("take", "strided_slice", "concat", "stack", "squeeze", "expand_dims", "reshape", "flatten"),
    *("flip", "tile", "repeat", "broadcast_to", "astype"),
}
_ARITHMETIC = {
    **{"add": "+", "subtract": "-", "multiply": "*", "minimum": "min", "maximum": "max"},
    **{"floor_divide": "//", "floor_mod": "%", "divide": "//", "mod": "%"},
}
_TRUNCATING = ("divide", "mod")  # these agree with `//` and `%` only where nothing is negative
_TOTALS: dict[str, Callable[[Dims], Any]] = {"sum": sum, "prod": math.prod}


def contents(
    op: TensorOperator, operands: Sequence[Record], result: TensorType, check: ShapeCheck
) -> Dims | None:
    """The entries of the result, if they follow from those of the operands."""
    match result.shape:
        case ():
            count = 1
        case (int(count),) if count <= MAX_ENTRIES:
            pass
        case _:
            return None
    if result.dtype is None or not is_integer(result.dtype) or not all(map(_has_data, operands)):
        return None

    lists = [x.data or () for x in operands if isinstance(x, TensorRecord)]
    entries: Sequence[Dim] | None = None
    if op.name in _MOVES:
        entries = _moved(op, operands)
    elif op.name in _ARITHMETIC:
        entries = _combined(op.name, [x * count if len(x) == 1 else x for x in lists], check)
    elif op.name == "negative":
        entries = [-entry for entry in lists[0]]
    elif op.name in _TOTALS and op.attributes()["axis"] != ():
        entries = [_TOTALS[op.name](lists[0])]
    if entries is None or len(entries) != count:
        return None
    return tuple(_wrapped(entry, result.dtype) for entry in entries)


def _has_data(record: Record) -> bool:
    if isinstance(record, ListRecord):
        return all(map(_has_data, record.items))
    return isinstance(record, TensorRecord) and record.data is not None


def _moved(op: TensorOperator, operands: Sequence[Any]) -> Sequence[Dim] | None:
    pool: list[Dim] = []

    def numbered(record: Any) -> Any:
        if isinstance(record, ListRecord):
            return tuple(map(numbered, record.items))
        pool.extend(record.data)
        return np.arange(len(pool) - len(record.data), len(pool)).reshape(record.shape)

    args = [numbered(operands[0])]
    if op.name == "astype":
        return pool
    for record, kind in zip(operands[1:], [*op.operand_kinds().values()][1:], strict=False):
        items: Any = record.items if isinstance(record, ListRecord) else (record,)
        values = tuple(entry for item in items for entry in item.data)
        if not all(isinstance(value, int) for value in values):
            return None
        is_list = kind in (Kind.SHAPE, Kind.INTEGERS)
        args.append(values if is_list else np.array(values, "int64").reshape(record.shape))
    try:
        return [pool[position] for position in np.ravel(op.reference(*args))]
    except IndexError:  # the run will stop here
        return None


def _combined(name: str, operands: list[Dims], check: ShapeCheck) -> Sequence[Dim] | None:
    symbol = _ARITHMETIC[name]
    pairs = list(zip(*operands, strict=False))
    if symbol in ("//", "%"):
        if any(b == 0 or (bounds(b).low < 0 and not isinstance(b, int)) for _, b in pairs):
            return None
        if name in _TRUNCATING and any(bounds(x).low < 0 for pair in pairs for x in pair):
            return None
        for divisor in (b for _, b in pairs if not isinstance(b, int)):
            check.at_least(divisor, 1, "an integer must not be divided by zero")
    return [OPERATIONS[symbol](a, b) for a, b in pairs]


def _wrapped(entry: Dim, dtype: str) -> Dim:
    """What a tensor of this dtype holds. A size is taken to fit int32, and a product int64."""
    low, high = integer_range(dtype)
    ranges = {
        symbol: Interval(*integer_range(symbol.dtype)) if symbol.signed else _USUAL_SIZES
        for symbol in symbols_in(entry)
    }
    if dtype == "int64":  # only a large constant can make sizes overflow
        ranges = dict.fromkeys(ranges, _SMALL_SIZES)
    reach = bounds(entry, ranges)
    if low <= reach.low and reach.high <= high:
        return entry
    return (entry - low) % (high - low + 1) + low
