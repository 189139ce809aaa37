"""Where Python values meet the program's types: converting and checking."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from explorer.diagnostics import RunError, ShapeError
from explorer.interpreter.memory import copy_of
from explorer.interpreter.scalars import numpy_type
from explorer.ir import dtypes
from explorer.ir.types import (
    UNKNOWN_RANK,
    AnyType,
    FuncType,
    PrimType,
    ShapeType,
    StringType,
    TensorType,
    TupleType,
    Type,
)
from explorer.ops.values import Array, Shape
from explorer.symbolic import Dim, Symbol, evaluate, symbols_in

Sizes: TypeAlias = dict[Symbol, Any]


class RemoteTensor:
    """A tensor whose elements are elsewhere, as on a GPU. `Machine.fetched` brings them here."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def to_value(given: Any, type: Type, label: str) -> Any:
    """What the user passed, as a graph value. Python numbers and lists adopt the type's dtype."""
    match type, given:
        case TensorType() | AnyType(), np.ndarray():
            return np.asarray(given)
        case TensorType() | AnyType(), _ if hasattr(given, "__dlpack__"):
            try:
                return np.from_dlpack(given)
            except (BufferError, RuntimeError, TypeError) as error:
                raise RunError(f"{label} cannot be read as an array: {error}") from None
        case TensorType(), np.generic():
            return np.asarray(given)
        case TensorType(dtype=dtype), numbers.Real() | list() | tuple():
            return _from_numbers(given, dtype, label)
        case PrimType(dtype), numbers.Real() | np.bool_():
            return _from_numbers(given, dtype, label)[()]
        case ShapeType(), list() | tuple() if all(isinstance(n, numbers.Integral) for n in given):
            return Shape(map(int, given))
        case TupleType(fields), list() | tuple() if len(given) == len(fields):
            labels = (f"field {i} of {label}" for i in range(len(fields)))
            return tuple(map(to_value, given, fields, labels))
        case AnyType(), bool() | int() | float():
            return _from_numbers(given, None, label)[()]
    return given


def _from_numbers(given: Any, dtype: str | None, label: str) -> Array:
    try:
        plain = np.asarray(given)
        if plain.dtype.kind not in "biuf":
            raise ValueError("it does not consist of numbers that fit a machine type")
        with np.errstate(all="ignore"):
            converted = plain.astype(numpy_type(dtype)) if dtype else plain
        if dtype and not dtypes.is_float(dtype) and (converted != plain).any():
            raise ValueError(f"{dtype} cannot hold its value")
    except ValueError as error:
        raise RunError(f"{label} cannot be used: {error}.") from None
    return converted


def to_python(value: Any, seen: set[int] | None = None) -> Any:
    """A result for the user: plain numbers, and arrays that are writable and distinct."""
    seen = set() if seen is None else seen
    if isinstance(value, np.ndarray):
        shared = id(value) in seen or not value.flags.writeable
        seen.add(id(value))
        return copy_of(value) if shared else value
    if type(value) is tuple:
        return tuple(to_python(field, seen) for field in value)
    return value.item() if isinstance(value, np.generic) else value


@lru_cache(maxsize=64)
def dtype_name(dtype: np.dtype[Any]) -> str:
    """NumPy works it out afresh each time, which takes longer than adding two small arrays."""
    return dtype.name


@lru_cache(maxsize=1024)
def _tensor_type(shape: tuple[int, ...], dtype: np.dtype[Any]) -> TensorType:
    return TensorType(shape, dtype_name(dtype))


def type_of_value(value: Any) -> Type:
    match value:
        case np.ndarray() | RemoteTensor():
            return _tensor_type(value.shape, value.dtype)
        case np.generic():
            return PrimType(dtype_name(value.dtype))
        case Shape():
            return ShapeType(tuple(value))
        case tuple():
            return TupleType(tuple(map(type_of_value, value)))
    return StringType() if isinstance(value, str) else AnyType()


class inner_scope:
    """Symbols that are defined inside are forgotten after. A copy would cost more as they grow."""

    __slots__ = ("_known", "_sizes")

    def __init__(self, sizes: Sizes) -> None:
        self._sizes, self._known = sizes, len(sizes)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        while len(self._sizes) > self._known:
            self._sizes.popitem()


def match_types(
    values: Sequence[Any], types: Sequence[Type], labels: Sequence[str], sizes: Sizes
) -> None:
    """Check each value against its type, and add the symbols that this defines to `sizes`."""
    found: list[tuple[Dim, int, int, str]] = []
    for value, type, label in zip(values, types, labels, strict=True):
        if not _is_exactly(value, type, sizes):
            found += _dimensions(value, type, label)
    origins: dict[Dim, str] = {}
    for dim, size, axis, label in found:
        if isinstance(dim, Symbol) and dim not in sizes:
            sizes[dim], origins[dim] = size, f"axis {axis} of {label}"
            if size > dtypes.integer_range(dim.dtype)[1]:
                raise RunError(
                    f"Axis {axis} of {label} has size {size}, too large for {dim.dtype}."
                )
    for dim, size, axis, label in found:
        if size != size_of(dim, sizes):
            message = f"Axis {axis} of {label} has size {size}, but must be {dim}"
            hint = f"`{dim}` was taken from {origins[dim]}." if dim in origins else None
            raise RunError(describe_values(message, symbols_in(dim), sizes, ", and"), hint=hint)


def _is_exactly(value: Any, type: Type, sizes: Sizes) -> bool:
    """A short cut for the commonest case: an array, and a type with its very sizes and dtype."""
    if isinstance(value, np.ndarray) and isinstance(type, TensorType) and type.shape is not None:
        shape = tuple([sizes.get(x, x) if isinstance(x, Symbol) else x for x in type.shape])
        return (shape, type.dtype) == (value.shape, dtype_name(value.dtype))
    return False


def _dimensions(value: Any, type: Type, label: str) -> list[tuple[Dim, int, int, str]]:
    """Check all but the sizes. Those are returned, each beside the dimension it must equal."""
    actual: tuple[int, ...] | None = None
    match type, value:
        case TensorType(dims, dtype, ndim), np.ndarray() | RemoteTensor():
            name = dtype_name(value.dtype)
            actual = value.shape if name in dtypes.DTYPES and dtype in (None, name) else None
        case ShapeType(dims, ndim), Shape() if all(0 <= size < 2**63 for size in value):
            actual = value
        case TupleType(fields), tuple() if len(fields) == len(value):
            labels = (f"field {i} of {label}" for i in range(len(fields)))
            return [item for part in map(_dimensions, value, fields, labels) for item in part]
        case PrimType(dtype), np.generic() if dtype_name(value.dtype) == dtype:
            return []
        case (AnyType(), _) | (StringType(), str()):
            return []
        case FuncType(), _ if callable(value):
            return []
    if actual is not None and ndim in (UNKNOWN_RANK, len(actual)):
        return [(dim, actual[axis], axis, label) for axis, dim in enumerate(dims or ())]

    got = type_of_value(value)
    hint = None
    if isinstance(type, TensorType) and isinstance(got, TensorType) and type.dtype != got.dtype:
        hint = type.dtype and f'Convert it with .astype("{type.dtype}").'
    found = f"a Python {value.__class__.__name__}" if isinstance(got, AnyType) else got
    raise RunError(f"{label[0].upper()}{label[1:]} must be {type}, but is {found}.", hint=hint)


def size_of(dim: Dim, sizes: Sizes) -> int:
    try:
        return evaluate(dim, sizes)
    except ShapeError as error:
        raise RunError(describe_values(error.message, symbols_in(dim), sizes, ":")) from None


def shape_from(dims: Iterable[Dim], sizes: Sizes) -> Shape:
    shape = Shape(size_of(dim, sizes) for dim in dims)
    if not all(-(2**63) <= size < 2**63 for size in shape):
        raise RunError(f"The shape {tuple(shape)} does not fit in memory: a size overflows int64.")
    return shape


def describe_values(
    message: str, symbols: Iterable[Symbol], values: Mapping[Symbol, Any], joiner: str = ", but"
) -> str:
    """The message, followed by something like ", but k = 5 and j = 3"."""
    known = [f"{s.name} = {values[s]}" for s in dict.fromkeys(symbols) if s in values]
    return f"{message.rstrip('.')}{f'{joiner} ' if known else ''}{' and '.join(known)}."
