"""The shape rule of a tensor operator is its own `infer`, asked with sharper operands.

A rule sees no facts. It is a function of the operands' records alone, which gives a record and
some requirements; so its answer can be cached, and is as true in one branch as in another.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from explorer.analysis.shapes.data_flow import contents
from explorer.analysis.shapes.records import ListRecord, Record, TensorRecord
from explorer.analysis.shapes.typed import record_of_type
from explorer.ir.graph import Operand, PrimValue, ShapeValue, Tuple, Var
from explorer.ir.inference import type_of
from explorer.ir.types import ShapeType, TensorType, TupleType, Type
from explorer.ops import TensorOperator
from explorer.ops.check import ExactCheck, Requirement
from explorer.symbolic import Dim, Symbol, bounds


@dataclass(frozen=True)
class Derivation:
    """`limits` bound the sizes that depend on data. `dtypes` is what records leave out."""

    result: Record
    requirements: tuple[Requirement, ...] = ()
    limits: tuple[tuple[Symbol, Dim], ...] = ()
    dtypes: Hashable = None


class _NamingCheck(ExactCheck):
    def __init__(self, fresh: Callable[[], Symbol]) -> None:
        super().__init__()
        self._fresh = fresh
        self.limits: list[tuple[Symbol, Dim]] = []

    def unknown(self, at_most: Dim | None = None) -> Dim:
        size = self._fresh()
        if at_most is not None:
            self.limits.append((size, at_most))
        return size


def derive(
    op: TensorOperator,
    args: tuple[Operand, ...],
    records: Sequence[Record],
    fresh: Callable[[], Symbol],
) -> Derivation:
    check = _NamingCheck(fresh)
    type = op.checked_type(check, tuple(map(_with_record, args, records)))
    result = record_of_type(type, fresh, {})
    if isinstance(type, TensorType) and (data := contents(op, records, type, check)) is not None:
        result = TensorRecord(type.shape, data)
    requirements = tuple(dict.fromkeys(check.requirements))
    return Derivation(result, requirements, tuple(check.limits), dtypes_of(args))


def dtypes_of(args: tuple[Operand, ...]) -> Hashable:
    def describe(type: Type) -> Hashable:
        if isinstance(type, TupleType):
            return tuple(map(describe, type.fields))
        return type.__class__.__name__, getattr(type, "dtype", None)

    return tuple(arg if isinstance(arg, PrimValue) else describe(type_of(arg)) for arg in args)


def _with_record(arg: Operand, record: Record) -> Operand:
    """An operand whose type says what the record does."""
    if isinstance(arg, Tuple) and isinstance(record, ListRecord):
        return Tuple(tuple(map(_with_record, arg.fields, record.items)))
    if isinstance(arg, ShapeValue) and isinstance(record, TensorRecord) and record.data:
        return ShapeValue(record.data)
    if not isinstance(arg, Var):
        return arg
    match arg.type, record:
        case TensorType(shape, dtype), TensorRecord(tuple(known)) if shape != known:
            return Var(arg.name, TensorType(known, dtype))
        case ShapeType(), TensorRecord(_, tuple(values)) if all(map(_is_settled, values)):
            return ShapeValue(values)
        case TupleType(fields), ListRecord(items):
            return Tuple(tuple(map(_with_record, (Var(arg.name, t) for t in fields), items)))
    return arg


def _is_settled(entry: Dim) -> bool:
    """Whether we know if this entry of a shape is a size, or the -1 of a reshape."""
    return isinstance(entry, int) or bounds(entry).low >= 0
