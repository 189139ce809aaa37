"""Shapes as values: reading one off a tensor, and converting to and from integer tensors."""

from typing import Any

from explorer.diagnostics import ShapeError
from explorer.ir.dtypes import is_integer
from explorer.ir.graph import Call, Operand
from explorer.ir.inference import type_of
from explorer.ir.types import UNKNOWN_RANK, ShapeType, TensorType, Type
from explorer.ops.base import operator
from explorer.ops.builtin import Builtin
from explorer.ops.operands import Kind, to_operand


@operator("shape_of")
class ShapeOf(Builtin):
    """The shape of a tensor."""

    @classmethod
    def build(cls, expr: Any) -> Call:
        return Call(cls(), (to_operand(expr),))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        if not isinstance(x := type_of(args[0]), TensorType):
            raise ShapeError(f"R.shape_of: it takes a tensor, but got {x}.")
        return x.shape_var.type if x.shape_var else ShapeType(x.shape, x.ndim)


@operator("shape_to_tensor")
class ShapeToTensor(Builtin):
    """The sizes in a shape, as a vector of int64."""

    @classmethod
    def build(cls, expr: Any) -> Call:
        return Call(cls(), (to_operand(expr, Kind.SHAPE),))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        if not isinstance(shape := type_of(args[0]), ShapeType):
            raise ShapeError(f"R.shape_to_tensor: it takes a shape, but got {shape}.")
        return TensorType(None if shape.ndim == UNKNOWN_RANK else (shape.ndim,), "int64", 1)


@operator("tensor_to_shape")
class TensorToShape(Builtin):
    """A vector of integers, as a shape."""

    @classmethod
    def build(cls, expr: Any) -> Call:
        return Call(cls(), (to_operand(expr),))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        match x := type_of(args[0]):
            case TensorType(shape, dtype, 1) if dtype is None or is_integer(dtype):
                length = shape[0] if shape else None
                return ShapeType(ndim=length if isinstance(length, int) else UNKNOWN_RANK)
        raise ShapeError(f"R.tensor_to_shape: it takes a vector of integers, but got {x}.")
