"""Working out, before any call, all that a graph function will do.

In most functions the sizes of the arguments decide everything but the elements: which checks pass,
what is allocated, and which kernels run on what. So we follow the function once, as the machine
would, but with symbols for sizes and descriptions for tensors. `planned.py` runs the result.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from explorer.codegen.values import size_of
from explorer.ir import graph
from explorer.ir.graph import Binding, Call, Constant, Function, GlobalVar, Operand, PrimValue, Var
from explorer.ir.inference import stated_result
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer, Literal
from explorer.ir.types import (
    UNKNOWN_RANK,
    AnyType,
    PrimType,
    ShapeType,
    TensorType,
    TupleType,
    Type,
)
from explorer.ops import Operator
from explorer.ops.calls import output_types
from explorer.runtime.library import KernelLibrary
from explorer.symbolic import Dim, Symbol, TooComplexError


@dataclass(frozen=True, eq=False)
class Storage:
    """Memory that the function allocates."""

    bytes: Dim


@dataclass(frozen=True)
class Sizes:
    """A shape, as a value."""

    dims: tuple[Dim, ...]


@dataclass(frozen=True, eq=False)
class Tensor:
    """Its elements are those of a parameter, a constant or a shape, or lie in a storage."""

    home: Var | Constant | Sizes | Storage
    shape: tuple[Dim, ...]
    dtype: str
    offset: int | None = None  # in bytes, for a tensor that was placed in another's storage


@dataclass(frozen=True)
class KernelCall:
    name: str
    args: tuple[Tensor | PrimValue, ...]
    binding: Binding


@dataclass
class Plan:
    """It holds if the `conditions` do, no size is negative, and each `equal` pair agrees."""

    params: list[Tensor] = field(default_factory=list)  # a symbol of its own for each axis
    definitions: dict[Symbol, Dim | PrimValue] = field(default_factory=dict)  # in order
    conditions: set[PrimValue] = field(default_factory=set)
    sizes: set[Dim] = field(default_factory=set)
    equal: set[tuple[Dim, Dim]] = field(default_factory=set)
    storages: list[Storage] = field(default_factory=list)
    calls: list[KernelCall] = field(default_factory=list)
    written: set[object] = field(default_factory=set)  # the homes that kernels store into
    result: Any = ()


class _Unplannable(Exception):
    """The function needs the machine: to branch, to call Python, or to say what is wrong."""


def plan_of(function: Function, library: KernelLibrary) -> Plan | None:
    if library.interprets:
        return None
    try:
        return _Planner(library).follow(function)
    except (_Unplannable, TooComplexError):
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _Unplannable


class _Planner:
    def __init__(self, library: KernelLibrary) -> None:
        self._library, self._plan = library, Plan()
        self._values: dict[Var, Any] = {}

    def follow(self, function: Function) -> Plan:
        plan = self._plan
        for param in function.params:
            type = param.type
            if not isinstance(type, TensorType) or type.ndim == UNKNOWN_RANK or not type.dtype:
                raise _Unplannable
            _require(type.dtype != "bfloat16")
            axes = tuple(Symbol(f"axis{axis}") for axis in range(type.ndim))
            plan.params.append(Tensor(param, axes, type.dtype))
            self._match(plan.params[-1], type)
            self._values[param] = Tensor(param, type.shape or axes, type.dtype)
        for binding in function.bindings:
            value = self._values[binding.var] = self._value(binding)
            if isinstance(binding.var, Symbol) and isinstance(value, PrimValue):
                plan.definitions[binding.var] = value
        plan.result = self._operand(function.body.result)
        self._match(plan.result, function.return_type)
        _require(_can_be_returned(plan.result))
        return plan

    def _value(self, binding: Binding) -> Any:
        match value := binding.value:
            case Call(Operator() as op, operands, type_args):
                args = [self._operand(operand) for operand in operands]
                return self._builtin(op, args, stated_result(type_args), binding)
            case Call(GlobalVar() as callee, operands):
                self._call(callee, [self._operand(operand) for operand in operands], binding)
                return ()
            case graph.GetItem(source, index):
                fields = self._operand(source)
                _require(isinstance(fields, tuple) and index < len(fields))
                return fields[index]
            case graph.MatchCast(source, type):
                self._match(checked := self._operand(source), type)
                return checked
            case Call() | graph.If() | Function():
                raise _Unplannable
        return self._operand(value)

    def _operand(self, operand: Operand) -> Any:
        match operand:
            case Var():
                return self._values[operand]
            case graph.Tuple(fields):
                return tuple(map(self._operand, fields))
            case Constant():
                return Tensor(operand, operand.array.shape, operand.array.dtype.name)
            case graph.ShapeValue(dims):
                self._plan.sizes.update(dims)
                return Sizes(dims)
            case graph.StringValue(text) | graph.DTypeValue(text):
                return text
        return operand

    def _builtin(self, op: Operator, args: list[Any], stated: Type, binding: Binding) -> Any:
        match op.name, args:
            case "call_tir" | "call_tir_inplace", [callee, tuple(inputs)]:
                types = output_types(stated)
                reused = op.attributes().get("inplace_indices", [-1] * len(types))
                outputs = tuple(
                    inputs[i] if i >= 0 else self._allocate(type.shape, type.dtype)
                    for type, i in zip(types, reused, strict=True)
                )
                fresh = (output for output, i in zip(outputs, reused, strict=True) if i < 0)
                self._call(callee, [*inputs, *fresh], binding)
                return outputs if isinstance(stated, TupleType) else outputs[0]
            case "assert_op", [PrimValue() as condition, *_]:
                self._plan.conditions.add(condition)
                return ()
            case "shape_of", [Tensor(shape=dims)]:
                return Sizes(dims)
            case "shape_to_tensor", [Sizes(dims) as sizes]:
                return Tensor(sizes, (len(dims),), "int64")
            case "builtin.alloc_tensor", [Sizes(dims), str(dtype), *_]:
                return self._allocate(dims, dtype)
            case "memory.alloc_storage", [Sizes(dims), *_]:
                return self._allocate((math.prod(dims),), "uint8")
            case "memory.alloc_tensor", [
                Tensor(Storage() as storage, offset=None),
                PrimValue(Literal(int(offset))),
                Sizes(dims),
                str(dtype),
                *_,
            ] if offset >= 0 and offset % size_of(dtype) == 0:
                self._plan.sizes.add(storage.bytes - offset - math.prod(dims) * size_of(dtype))
                return Tensor(storage, dims, dtype, offset)
            case "memory.kill_storage" | "memory.kill_tensor", _:
                return ()
        raise _Unplannable

    def _allocate(self, shape: tuple[Dim, ...] | None, dtype: str | None) -> Tensor:
        if shape is None or dtype is None or dtype == "bfloat16":
            raise _Unplannable
        self._plan.sizes.update(shape)
        self._plan.storages.append(storage := Storage(math.prod(shape) * size_of(dtype)))
        return Tensor(storage, shape, dtype)

    def _call(self, callee: Any, args: list[Any], binding: Binding) -> None:
        """Checks what the door from Python would. Sizes are checked by the kernel itself."""
        _require(isinstance(callee, GlobalVar) and callee.name in self._library)
        kernel: Kernel = self._library.kernels[callee.name]
        _require(kernel.return_dtype is None and len(args) == len(kernel.params))
        for param, arg in zip(kernel.params, args, strict=True):
            if isinstance(param, Buffer):
                _require(isinstance(arg, Tensor) and arg.dtype == param.dtype)
                _require(len(arg.shape) == len(param.shape))
            else:
                _require(isinstance(arg, PrimValue))
        homes = [getattr(arg, "home", None) for arg in args]
        sharers = Counter(map(id, homes))
        for position in self._library.written_by(callee.name):
            home = homes[position]
            _require(isinstance(home, Var | Storage) and sharers[id(home)] == 1)
            self._plan.written.add(home)
        self._plan.calls.append(KernelCall(callee.name, tuple(args), binding))

    def _match(self, value: Any, type: Type) -> None:
        """Notes what makes `value` a `type`. A symbol is defined where it first stands alone."""
        match type, value:
            case TensorType(dims, dtype, ndim, None), Tensor(shape=actual):
                _require(dtype in (None, value.dtype))
            case ShapeType(dims, ndim), Sizes(actual):
                pass
            case TupleType(fields), tuple() if len(fields) == len(value):
                for part, part_type in zip(value, fields, strict=True):
                    self._match(part, part_type)
                return
            case PrimType(dtype), PrimValue(expr) if expr.dtype == dtype:
                return
            case AnyType(), _:
                return
            case _:
                raise _Unplannable
        _require(ndim in (UNKNOWN_RANK, len(actual)))
        for dim, size in zip(dims or (), actual, strict=False):
            if isinstance(dim, Symbol) and dim not in self._plan.definitions:
                self._plan.definitions[dim] = size
            elif dim != size:
                self._plan.equal.add((dim, size))


def _can_be_returned(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_can_be_returned, value))
    return isinstance(value, Sizes | PrimValue) or (
        isinstance(value, Tensor) and value.offset is None
    )
