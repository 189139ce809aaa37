"""Explicit memory: what `call_tir` becomes when allocation is written out."""

from typing import Any

from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call, DTypeValue, Operand
from explorer.ir.inference import type_of
from explorer.ir.types import ShapeType, TensorType, Type
from explorer.ops.base import operator
from explorer.ops.builtin import Builtin
from explorer.ops.operands import Kind, to_operand


@operator("builtin.alloc_tensor")
class AllocTensor(Builtin):
    """A new tensor with no defined contents."""

    allocates = True

    @classmethod
    def build(
        cls, shape: Any, dtype: Any, runtime_device_index: Any, storage_scope: Any = "global"
    ) -> Call:
        element = DTypeValue(dtype) if isinstance(dtype, str) else dtype
        rest = map(to_operand, (element, runtime_device_index, storage_scope))
        return Call(cls(), (to_operand(shape, Kind.SHAPE), *rest))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        match type_of(args[0]), args[1]:
            case ShapeType(values, ndim), DTypeValue(dtype):
                return TensorType(values, dtype, ndim)
        raise ShapeError(f"R.{self.name}: it takes a shape and a dtype.")
