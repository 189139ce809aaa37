"""The kinds of operand that operators take, and how Python values become operands."""

from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from explorer.diagnostics import ShapeError
from explorer.ir.arithmetic import as_dim, as_expr
from explorer.ir.graph import Constant, PrimValue, ShapeValue, StringValue, Tuple, Value, Var
from explorer.ir.inference import type_of
from explorer.ir.limits import check_tuple
from explorer.ir.scalar import Expr
from explorer.ir.types import PrimType, ShapeType, TensorType, TupleType
from explorer.symbolic import Dim, is_dim


class Kind(Enum):
    """An operator declares each operand's kind by annotating its `infer` method.

    | Kind     | `infer` gets             | `reference` gets | `compute` gets     |
    |----------|--------------------------|------------------|--------------------|
    | TENSOR   | `TensorType`             | an array         | `te.Tensor`        |
    | TENSORS  | `tuple[TensorType, ...]` | arrays           | `te.Tensor`s       |
    | SHAPE    | `ShapeType`              | integers         | dimensions         |
    | SCALAR   | `Expr`                   | a NumPy scalar   | `te.Scalar`        |
    | INTEGERS | `tuple[Dim, ...]`        | integers         | dimensions         |

    TENSOR_OR_SCALAR, annotated `TensorOrScalar`, is whichever of the two the operand is.
    """

    TENSOR = "a tensor"
    TENSORS = "a tuple of tensors"
    SHAPE = "a shape"
    SCALAR = "a scalar"
    INTEGERS = "a tuple of integers"
    TENSOR_OR_SCALAR = "a tensor or a scalar"


TensorOrScalar: TypeAlias = TensorType | Expr

ANNOTATIONS: dict[Any, Kind] = {
    TensorType: Kind.TENSOR,
    tuple[TensorType, ...]: Kind.TENSORS,
    ShapeType: Kind.SHAPE,
    Expr: Kind.SCALAR,
    tuple[Dim, ...]: Kind.INTEGERS,
    TensorOrScalar: Kind.TENSOR_OR_SCALAR,
}


def as_tensor(operand: TensorOrScalar) -> TensorType:
    """A scalar has the part of a tensor of rank 0."""
    return operand if isinstance(operand, TensorType) else TensorType((), operand.dtype)


def to_operand(value: Any, kind: Kind | None = None) -> Any:
    """A Python list, string or number as a graph value. Graph values pass through."""
    if isinstance(value, Value):
        return value
    if isinstance(value, list | tuple):
        if kind is Kind.SHAPE:
            return ShapeValue(tuple(map(to_dim, value)))
        check_tuple(value)
        return Tuple(tuple(map(to_operand, value)))
    if kind in (Kind.SHAPE, Kind.INTEGERS) and is_dim(value):
        return to_operand([value], kind)
    if isinstance(value, str):
        return StringValue(value)
    if isinstance(value, np.ndarray):
        return Constant(value)
    if isinstance(value, np.generic):
        return PrimValue(as_expr(value.item(), value.dtype.name))
    if isinstance(value, float):
        # TVM reads a float as float32 where a tensor could stand, and otherwise as float64.
        return PrimValue(as_expr(value, "float32" if kind is Kind.TENSOR_OR_SCALAR else "float64"))
    if is_dim(value) or isinstance(value, Expr):
        return PrimValue(as_expr(value))
    raise ShapeError(f"A value of Python type {type(value).__name__} cannot be an operand.")


def to_dim(value: Any) -> Dim:
    """A Python integer, a size or an integer scalar as a dimension."""
    if isinstance(value, PrimValue):
        value = value.expr
    if isinstance(value, np.integer):
        value = int(value)
    dim = as_dim(value) if isinstance(value, Expr) else value
    if not is_dim(dim) or isinstance(dim, bool):
        if isinstance(value, Expr):
            hint = 'Cast each scalar first, as in `T.Cast("int64", k) * 2`.'
            raise ShapeError(f"A size cannot be this {value.dtype} expression.", hint=hint)
        raise ShapeError(f"A size must be an integer, but got {value!r}.")
    return dim


def static_view(operand: Value, kind: Kind) -> Any:
    """What `infer` gets for this operand; None if the operand is not of this kind."""
    match kind, type_of(operand), operand:
        case (Kind.TENSOR, TensorType() as type, _) | (Kind.SHAPE, ShapeType() as type, _):
            return type
        case Kind.TENSORS, TupleType(fields), _ if all(isinstance(f, TensorType) for f in fields):
            return fields
        case Kind.SCALAR, PrimType(), PrimValue() | Var():
            return operand.expr if isinstance(operand, PrimValue) else operand
        case Kind.INTEGERS, _, Tuple(fields):
            return tuple(map(to_dim, fields))
        case Kind.TENSOR_OR_SCALAR, TensorType(None, dtype, _, Var(type=ShapeType([*sizes]))), _:
            return TensorType(tuple(sizes), dtype)  # as in `R.Tensor(s)`, where `s` is known
        case Kind.TENSOR_OR_SCALAR, _, _:
            tensor = static_view(operand, Kind.TENSOR)
            return static_view(operand, Kind.SCALAR) if tensor is None else tensor
    return None
