"""When each tensor of a function is born, and when it is read for the last time."""

import math
from dataclasses import dataclass

from explorer.analysis.variables import values_in
from explorer.ir import dtypes
from explorer.ir.graph import (
    Binding,
    Call,
    Function,
    GlobalVar,
    MatchCast,
    Value,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.types import TensorType
from explorer.ir.walk import leaves
from explorer.ops import TensorOperator
from explorer.ops.calls import CallTIR
from explorer.ops.effects import AssertOp, Print
from explorer.ops.memory import AllocTensor, VMAllocTensor
from explorer.ops.shape_values import ShapeOf, TensorToShape
from explorer.symbolic import Dim, TooComplexError


@dataclass(eq=False)
class Lifetime:
    """`first` and `last` are positions among the function's own bindings.

    A tensor that `escapes` is returned or handed to code that may keep it, so it never dies.
    `storage` is the variable that it was placed in, if memory has been planned.
    """

    binding: Binding
    type: TensorType
    bytes: Dim
    first: int
    last: int
    storage: Var | None = None
    escapes: bool = False


def lifetimes(function: Function, module: Module) -> list[Lifetime]:
    """The tensors that the function's own bindings make, where their sizes are known."""
    bindings = function.bindings
    found: list[Lifetime] = []
    holder: dict[Var, Lifetime] = {}

    def held(value: Value) -> list[Lifetime]:
        operands = (leaf for part in values_in(value) for leaf in leaves(part))
        return [holder[leaf] for leaf in operands if isinstance(leaf, Var) and leaf in holder]

    for position, binding in enumerate(bindings):
        value = binding.value
        source = value.source if isinstance(value, MatchCast) else value
        for lifetime in held(value):
            lifetime.last = position
            if isinstance(source, Var):  # another name for the same tensor
                holder[binding.var] = lifetime
            elif not _only_borrows(value, module):
                lifetime.escapes = True

        match value:
            case Call(TensorOperator() | CallTIR() | AllocTensor() | VMAllocTensor() as op, args):
                type = type_of(value)
                if isinstance(type, TensorType) and (size := _bytes_in(type)) is not None:
                    placed = args[0] if isinstance(op, VMAllocTensor) else None
                    storage = placed if isinstance(placed, Var) else None
                    holder[binding.var] = Lifetime(binding, type, size, position, position, storage)
                    found.append(holder[binding.var])

    for lifetime in held(function.body.result):
        lifetime.escapes = True
    for lifetime in found:
        lifetime.last = len(bindings) if lifetime.escapes else lifetime.last
    return found


def _bytes_in(type: TensorType) -> Dim | None:
    if type.shape is None or not type.dtype:
        return None
    try:
        size: Dim = math.prod(type.dims, start=dtypes.bits(type.dtype) // 8)
    except TooComplexError:
        return None
    return size


def _only_borrows(value: Value, module: Module) -> bool:
    """Whether `value` is done with its operands once it has been computed."""
    match value:
        case Call(GlobalVar(name)):
            return isinstance(module[name], Kernel)
        case Call(callee):
            return isinstance(
                callee, TensorOperator | CallTIR | ShapeOf | TensorToShape | Print | AssertOp
            )
    return False
