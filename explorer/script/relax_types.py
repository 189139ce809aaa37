"""How scripts write the types of graph values."""

import functools
import sys
from collections.abc import Callable as Function
from typing import Any as Anything
from typing import TypeVar, cast

import numpy as np

from explorer.diagnostics import ShapeError, did_you_mean
from explorer.ir.dtypes import DTYPES
from explorer.ir.graph import DTypeValue, ShapeValue, Var
from explorer.ir.limits import check_rank, check_tuple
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
from explorer.script.sizes import quoted_reader, to_size
from explorer.script.source import ParsedShapeError, span_of_call
from explorer.symbolic import Dim, symbols_in

_TYPES = Type.__args__

F = TypeVar("F", bound=Function[..., Anything])


def _annotation(make: F) -> F:
    """Python runs a signature before the decorator can read it, so say where a fault is."""

    @functools.wraps(make)
    def placed(*args: Anything, **keywords: Anything) -> Anything:
        try:
            return make(*args, **keywords)
        except ShapeError as error:
            if quoted_reader.get() or not (span := span_of_call(sys._getframe(1))):
                raise
            raise ParsedShapeError(error.message, span, hint=error.hint) from None

    return cast(F, placed)


@_annotation
def Tensor(
    shape: Anything = None, dtype: Anything = None, vdevice: None = None, ndim: int = UNKNOWN_RANK
) -> TensorType:
    """A tensor. Whatever is left out is unknown."""
    if vdevice is not None:
        raise ShapeError("`vdevice` is not supported: all tensors of a program are on one device.")
    if isinstance(shape, str) and dtype is None:
        shape, dtype = None, shape
    element = None if dtype is None or dtype in ("", "void") else to_dtype(dtype)
    if isinstance(shape, Var) and isinstance(shape.type, ShapeType):
        _rank(shape.type.values, ndim)
        return TensorType(None, element, max(shape.type.ndim, ndim), shape)
    dims = _dims(shape)
    return TensorType(dims, element, _rank(dims, ndim))


@_annotation
def Shape(values: Anything = None, ndim: int = UNKNOWN_RANK) -> ShapeType:
    """A shape as a value."""
    dims = _dims(values)
    return ShapeType(dims, _rank(dims, ndim))


@_annotation
def Tuple(*fields: Anything) -> TupleType:
    """A tuple. The types of its fields may also be given as one list."""
    if len(fields) == 1 and isinstance(fields[0], list | tuple):
        fields = tuple(fields[0])
    check_tuple(fields)
    return TupleType(tuple(map(to_type, fields)))


@_annotation
def Prim(dtype: Anything) -> PrimType:
    """A scalar. `T.int64` and its like mean the same."""
    return PrimType(to_dtype(dtype))


@_annotation
def Callable(params: Anything = None, ret: Anything = None, purity: bool | None = None) -> FuncType:
    """A function. Without `params`, a function from outside, which takes anything."""
    check_tuple((params, ret))
    result = AnyType() if ret is None else to_type(ret)
    if params is None:
        return FuncType(None, result, bool(purity))
    listed = params if isinstance(params, list | tuple) else (params,)
    return FuncType(tuple(map(to_type, listed)), result, purity is None or bool(purity))


def Any() -> AnyType:
    """Any value at all."""
    return AnyType()


def String() -> StringType:
    """A string."""
    return StringType()


_BARE: tuple[Function[[], Type], ...] = (Tensor, Shape, Tuple, Callable, Any, String)


def to_type(value: Anything) -> Type:
    """What an annotation means. `R.Tensor` is `R.Tensor()`, and `None` is the empty tuple."""
    if isinstance(value, _TYPES):
        return value  # type: ignore[no-any-return]
    if value is None:
        return TupleType()
    if callable(value) and any(value is bare for bare in _BARE):
        return value()  # type: ignore[no-any-return]
    if _is_scalar_type(value):
        return PrimType(value.dtype)
    raise ShapeError(f"Expected a type such as R.Tensor(...), but got {type(value).__name__}.")


def to_types(value: Anything) -> Anything:
    """`value` with the bare types in it written out. Whatever is no type stays as it is."""
    if isinstance(value, list | tuple):
        return [to_types(item) for item in value]
    is_bare = callable(value) and (any(value is bare for bare in _BARE) or _is_scalar_type(value))
    return to_type(value) if is_bare else value


def to_dtype(value: Anything) -> str:
    if isinstance(value, type) and issubclass(value, np.generic):
        value = np.dtype(value)
    name = value.dtype if isinstance(value, DTypeValue) or _is_scalar_type(value) else str(value)
    if name not in DTYPES:
        raise ShapeError(
            f"`{name[:40]}` is not a supported dtype.", hint=did_you_mean(name, DTYPES)
        )
    return name


def _is_scalar_type(value: Anything) -> bool:
    dtype = getattr(value, "dtype", None)
    return callable(value) and not isinstance(value, Var) and isinstance(dtype, str)


def _dims(shape: Anything) -> tuple[Dim, ...] | None:
    if shape is None or isinstance(shape, ShapeValue):
        return None if shape is None else shape.dims
    if not isinstance(shape, (list, tuple)):
        raise ShapeError("A shape is a tuple or list of sizes.", hint="One size is written (n,).")
    check_rank(len(shape))
    dims = tuple(map(to_size, shape))
    for dim in dims:
        if isinstance(dim, int):
            continue
        for symbol in symbols_in(dim):
            if symbol.dtype != "int64" and not isinstance(symbol, Var):  # a scalar is widened
                raise ShapeError(f"A size must be int64, but `{symbol.name}` is {symbol.dtype}.")
    return dims


def _rank(dims: tuple[Dim, ...] | None, ndim: object) -> int:
    if type(ndim) is not int or ndim < UNKNOWN_RANK:
        raise ShapeError(f"`ndim` must be an integer, -1 if unknown, but is {ndim!r}.")
    if dims is not None and ndim not in (UNKNOWN_RANK, len(dims)):
        raise ShapeError(f"`ndim` is {ndim}, but the shape has {len(dims)} dimensions.")
    check_rank(ndim)
    return ndim
