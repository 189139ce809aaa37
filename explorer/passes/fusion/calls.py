"""What both halves of fusion need to know about one `call_tir`."""

from functools import lru_cache

from explorer.codegen.elementary import FUNCTIONS
from explorer.ir.arithmetic import as_dim
from explorer.ir.graph import Call, GlobalVar, PrimValue, Value
from explorer.ir.inference import signature_of, type_of
from explorer.ir.inline import can_inline
from explorer.ir.loop_walk import all_statements, parts_in
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.relations import match_sizes
from explorer.ir.scalar import Intrinsic
from explorer.ir.types import TensorType
from explorer.ir.walk import Substitution, dims_in
from explorer.ops.calls import CallTIR, arguments_of
from explorer.symbolic import Dim, Symbol, symbols_in


def called_kernel(value: Value, module: Module) -> Kernel | None:
    """The kernel that `value` calls, if it is a `call_tir`."""
    match value:
        case Call(CallTIR(), (GlobalVar(name), _)) if isinstance(kernel := module[name], Kernel):
            return kernel
    return None


@lru_cache(maxsize=256)
def is_costly(kernel: Kernel) -> bool:
    """Whether the kernel calls a function that takes a dozen instructions or more."""
    parts = parts_in(*all_statements(kernel.body))
    return any(isinstance(part, Intrinsic) and part.name in FUNCTIONS for part in parts)


def kernel_sizes(kernel: Kernel, call: Call) -> dict[Symbol, Dim] | None:
    """Each of the kernel's symbols, in the caller's sizes.

    None unless the kernel's body could stand in for the call with no check at run time: one
    result, shapes that provably fit, and no scalars but sizes.
    """
    args, (result,) = arguments_of(call), call.type_args
    wanted, given = signature_of(kernel).params or (), (*map(type_of, args), result)
    if not isinstance(result, TensorType) or len(wanted) != len(given):
        return None
    if not can_inline(kernel):
        return None

    sizes = match_sizes(wanted, given).symbols
    for param, arg in zip(kernel.params, args, strict=False):
        if isinstance(param, Symbol):
            dim = as_dim(arg.expr) if isinstance(arg, PrimValue) else None
            if dim is None or sizes.setdefault(param, dim) != dim:
                return None
    dims = [*sizes.values(), *(dim for type in given for dim in dims_in(type))]
    if any(symbol.signed for dim in dims for symbol in symbols_in(dim)):
        return None
    return sizes if Substitution(symbols=sizes).types(wanted) == given else None
