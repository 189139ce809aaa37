"""Explicit memory: what `call_tir` becomes when allocation is written out."""

from typing import Any

from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call, DTypeValue, Operand, Var
from explorer.ir.inference import type_of
from explorer.ir.types import VOID, AnyType, ShapeType, TensorType, TupleType, Type
from explorer.ops.attributes import DType, convert
from explorer.ops.base import operator
from explorer.ops.builtin import Builtin, argument_tuple
from explorer.ops.operands import Kind, to_operand


def _dtype(dtype: Any) -> DTypeValue:
    return DTypeValue(convert("dtype", dtype, DType))


def _tensor(name: str, shape: Operand, dtype: Operand) -> TensorType:
    match type_of(shape), dtype:
        case ShapeType(values, ndim), DTypeValue(element):
            return TensorType(values, element, ndim)
        case TupleType() | AnyType(), DTypeValue(element):
            return TensorType(dtype=element)
    raise ShapeError(f"R.{name}: it takes a shape and a dtype.")


@operator("builtin.alloc_tensor")
class AllocTensor(Builtin):
    """A new tensor with no defined contents."""

    allocates = True

    @classmethod
    def build(
        cls, shape: Any, dtype: Any, runtime_device_index: Any, storage_scope: Any = "global"
    ) -> Call:
        rest = map(to_operand, (_dtype(dtype), runtime_device_index, storage_scope))
        return Call(cls(), (to_operand(shape, Kind.SHAPE), *rest))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return _tensor(self.name, args[0], args[1])


class AllocStorage(Builtin):
    allocates = True

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return AnyType()


@operator("vm.alloc_storage")
class VMAllocStorage(AllocStorage):
    """Raw memory for tensors to be placed in, with room for `shape` elements of `dtype`."""

    @classmethod
    def build(
        cls, shape: Any, runtime_device_index: Any, dtype: Any, storage_scope: Any = "global"
    ) -> Call:
        operands = (shape, runtime_device_index, _dtype(dtype), storage_scope)
        return Call(cls(), tuple(map(to_operand, operands)))


@operator("memory.alloc_storage")
class MemoryAllocStorage(AllocStorage):
    """Raw memory for tensors to be placed in. `size` is a shape that counts bytes."""

    @classmethod
    def build(cls, size: Any, virtual_device_index: Any, storage_scope: Any, dtype: Any) -> Call:
        operands = (size, virtual_device_index, storage_scope, _dtype(dtype))
        return Call(cls(), tuple(map(to_operand, operands)))


@operator("vm.alloc_tensor")
class VMAllocTensor(Builtin):
    """A tensor that lives in `storage`, from the byte at `offset`."""

    allocates = True

    @classmethod
    def build(
        cls, storage: Any, offset: Any, shape: Any, dtype: Any, runtime_device_ind: Any = 0
    ) -> Call:
        operands = (storage, offset, shape, _dtype(dtype), runtime_device_ind)
        return Call(cls(), tuple(map(to_operand, operands)))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return _tensor(self.name, args[2], args[3])


@operator("memory.alloc_tensor")
class MemoryAllocTensor(VMAllocTensor):
    """A tensor that lives in `storage`, from the byte at `offset`."""

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        tensor = _tensor(self.name, args[2], args[3])
        if isinstance(shape := args[2], Var) and isinstance(shape.type, ShapeType):
            return TensorType(None, tensor.dtype, tensor.ndim, shape_var=shape)
        return tensor


class Kill(Builtin):
    is_pure = False

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return VOID


@operator("vm.kill_object")
class KillObject(Kill):
    """Says that a value will not be used again."""

    @classmethod
    def build(cls, obj: Any) -> Call:
        return Call(cls(), (to_operand(obj),))


@operator("memory.kill_storage")
class KillStorage(Kill):
    """Says that no more tensors will be placed in a storage."""

    @classmethod
    def build(cls, storage: Any) -> Call:
        return Call(cls(), (to_operand(storage),))


@operator("memory.kill_tensor")
class KillTensor(Kill):
    """Says that a tensor will not be used again."""

    @classmethod
    def build(cls, tensor: Any) -> Call:
        return Call(cls(), (to_operand(tensor),))


@operator("vm.call_tir_dyn")
class CallTIRDyn(Builtin):
    """Calls a kernel on allocated tensors. A last argument that is a shape holds its scalars."""

    is_pure = False

    @classmethod
    def build(cls, func: Any, args: Any) -> Call:
        return Call(cls(), (to_operand(func), argument_tuple(args)))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return VOID
