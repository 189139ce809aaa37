"""What the analysis knows of one value: its shape, and for a small integer tensor its contents."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from explorer.diagnostics import ShapeError
from explorer.diagnostics.surrogates import escaping
from explorer.ir.types import shape_text
from explorer.symbolic import Dim, Symbol, is_dim, symbols_in

Dims: TypeAlias = tuple[Dim, ...]


def _checked(dims: object, what: str) -> Dims:
    if not isinstance(dims, tuple | list) or not all(map(is_dim, dims)):
        raise ShapeError(f"The {what} of a record must be a tuple of sizes, but is {dims!r}.")
    return tuple(dims)


def _listed(dims: Dims | None, absent: str) -> str:
    return absent if dims is None else ", ".join(map(str, dims))


@dataclass(frozen=True, slots=True, repr=False)
class TensorRecord:
    """`shape` is None if the rank is unknown.

    A shape value counts as the vector of its sizes, and a scalar as a tensor of rank 0.
    """

    shape: Dims | None
    data: Dims | None = None

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "shape", _checked(self.shape, "shape"))
        if self.data is not None:
            object.__setattr__(self, "data", data := _checked(self.data, "data"))
            if self.shape != (len(data),) and (self.shape, len(data)) != ((), 1):
                raise ShapeError(
                    f"The shape {shape_text(self.shape)} cannot hold the data {list(data)}.",
                    hint="Data is one entry at rank 0, or the constant length at rank 1.",
                )

    @escaping
    def __repr__(self) -> str:
        return f"shape[{_listed(self.shape, '...')}], data[{_listed(self.data, 'NULL')}]"


@dataclass(frozen=True, slots=True, repr=False)
class ListRecord:
    """A tuple: one record for each field."""

    items: tuple[Record, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", tuple(map(as_record, self.items)))

    def __repr__(self) -> str:
        return f"[{', '.join(f'({item})' for item in self.items)}]"


@dataclass(frozen=True, slots=True, repr=False)
class TensorArrayRecord:
    """Any number of tensors, with one shape as a hint for all."""

    shape: Dims

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", _checked(self.shape, "shape"))

    @escaping
    def __repr__(self) -> str:
        return f"array of shape[{_listed(self.shape, '')}]"


@dataclass(frozen=True, slots=True, repr=False)
class NullRecord:
    """An absent value, or one that has no shape, such as a string or a function."""

    def __repr__(self) -> str:
        return "null"


NULL = NullRecord()
Record: TypeAlias = TensorRecord | ListRecord | TensorArrayRecord | NullRecord


def as_record(given: object) -> Record:
    """A record as it is, a tuple of sizes as a tensor's, and a list of these as a list's."""
    if isinstance(given, Record):
        return given
    if not isinstance(given, tuple | list):
        raise ShapeError(f"Expected a record or a tuple of sizes, but got {given!r}.")
    if not all(map(is_dim, given)):
        return ListRecord(tuple(given))
    if any(isinstance(size, int) and size < 0 for size in given):
        hint = "For a size that is not known, use fresh()."
        raise ShapeError(f"The shape {shape_text(tuple(given))} has a negative size.", hint=hint)
    return TensorRecord(tuple(given))


def map_dims(record: Record, change: Callable[[Dim], Dim]) -> Record:
    """`record` with `change` applied to every size and entry; itself if none changes."""
    match record:
        case TensorRecord(tuple(shape), data):
            new_shape, new_data = tuple(map(change, shape)), data and tuple(map(change, data))
            if (new_shape, new_data) != (shape, data):
                return TensorRecord(new_shape, new_data)
        case ListRecord(items):
            return ListRecord(tuple(map_dims(item, change) for item in items))
        case TensorArrayRecord(shape):
            return TensorArrayRecord(tuple(map(change, shape)))
    return record


def dims_of(record: Record) -> Iterator[Dim]:
    """Every size and entry, in the order that `map_dims` visits them."""
    match record:
        case TensorRecord(tuple(shape), data):
            yield from (*shape, *(data or ()))
        case ListRecord(items):
            for item in items:
                yield from dims_of(item)
        case TensorArrayRecord(shape):
            yield from shape


def symbols_of(record: Record) -> Iterator[Symbol]:
    return (symbol for dim in dims_of(record) for symbol in symbols_in(dim))


def paired_dims(a: Record, b: Record) -> Iterator[tuple[Dim, Dim]]:
    """The sizes and entries at the same places, as far as the records have the same structure."""
    match a, b:
        case TensorRecord() as x, TensorRecord() as y:
            for first, second in ((x.shape, y.shape), (x.data, y.data)):
                if first is not None and second is not None and len(first) == len(second):
                    yield from zip(first, second, strict=True)
        case ListRecord(xs), ListRecord(ys):
            for pair in zip(xs, ys, strict=False):
                yield from paired_dims(*pair)
