"""From the types written in a program to records, and back."""

from collections.abc import Callable, Mapping

from explorer.analysis.shapes.records import NULL, Dims, ListRecord, Record, TensorRecord
from explorer.ir.dtypes import is_integer
from explorer.ir.graph import Var
from explorer.ir.types import (
    UNKNOWN_RANK,
    AnyType,
    PrimType,
    ShapeType,
    TensorType,
    TupleType,
    Type,
)
from explorer.symbolic import Dim, bounds


def record_of_type(
    type: Type, fresh: Callable[[], Dim], records: Mapping[Var, Record], known: Record = NULL
) -> Record:
    """What `type` states. What it leaves open comes from `known`, or else is a `fresh` size."""

    def open_dims(ndim: int, hint: Dims | None) -> Dims | None:
        if hint is not None and ndim in (len(hint), UNKNOWN_RANK):
            return hint
        return None if ndim == UNKNOWN_RANK else tuple(fresh() for _ in range(ndim))

    shape, data = (known.shape, known.data) if isinstance(known, TensorRecord) else (None, None)
    match type:
        case TensorType(stated, _, ndim, shape_var):
            if shape_var is not None and isinstance(holder := records.get(shape_var), TensorRecord):
                stated = holder.data if _are_sizes(holder.data) else None
            dims = open_dims(ndim, shape) if stated is None else stated
            return TensorRecord(dims, data if dims == shape else None)
        case ShapeType(stated, ndim):
            values = open_dims(ndim, data) if stated is None else stated
            return TensorRecord(None if values is None else (len(values),), values)
        case PrimType(dtype):
            return TensorRecord((), data if is_integer(dtype) and shape == () else None)
        case TupleType(fields):
            fits = isinstance(known, ListRecord) and len(known.items) == len(fields)
            hints = known.items if fits and isinstance(known, ListRecord) else [NULL] * len(fields)
            pairs = zip(fields, hints, strict=True)
            return ListRecord(tuple(record_of_type(t, fresh, records, hint) for t, hint in pairs))
    return known


def _are_sizes(entries: Dims | None) -> bool:
    """Not so if one might be the -1 of a reshape."""
    return entries is not None and all(bounds(entry).low >= 0 for entry in entries)


def sharpened(type: Type, record: Record) -> Type:
    """`type` with the shapes that it lacks filled in from `record`."""
    match type, record:
        case TensorType(None, dtype), TensorRecord(tuple(shape)):
            return TensorType(shape, dtype)
        case ShapeType(None), TensorRecord(_, tuple(values)) if _are_sizes(values):
            return ShapeType(values)
        case TupleType(fields), ListRecord(items) if len(fields) == len(items):
            return TupleType(tuple(map(sharpened, fields, items)))
    return type


def has_same_rank(type: Type, record: Record) -> bool:
    """As far as both state one."""
    match type, record:
        case TensorType(ndim=ndim), TensorRecord(tuple(shape)):
            return ndim in (UNKNOWN_RANK, len(shape))
        case TupleType(fields), ListRecord(items):
            return len(fields) == len(items) and all(map(has_same_rank, fields, items))
        case (TensorType(), ListRecord()) | (TupleType(), TensorRecord()):
            return False
    return True


def without_data(record: Record, type: Type) -> Record:
    """Shapes and scalars cannot be overwritten, so they keep theirs."""
    match record, type:
        case TensorRecord(shape), TensorType() | AnyType():
            return TensorRecord(shape)
        case ListRecord(items), AnyType():
            return ListRecord(tuple(without_data(item, type) for item in items))
        case ListRecord(items), TupleType(fields):
            return ListRecord(tuple(map(without_data, items, fields)))
    return record
