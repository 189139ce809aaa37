"""Calling a function that is already loops."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.diagnostics import ExplorerError
from explorer.ir.loops import CallKernel
from explorer.symbolic import Dim
from explorer.te.procedure import Procedure
from explorer.te.scalar import ScalarLike, const
from explorer.te.tensor import Tensor, checked_dtype, shape_of, unique_name


@dataclass(frozen=True)
class ReturnType:
    """One output of `call_lowered`."""

    dtype: str
    shape: Sequence[Dim]
    name: str | None = None


def call_lowered(
    name: str, args: Sequence[Tensor | ScalarLike], returns: Sequence[ReturnType]
) -> list[Tensor]:
    """The outputs of one call of the kernel `name`, which takes them after `args`.

    The kernel is looked for in the module that the caller is put in.
    """
    is_list = isinstance(args, list | tuple) and isinstance(returns, list | tuple)
    if not is_list or not all(isinstance(output, ReturnType) for output in returns):
        raise ExplorerError(
            "call_lowered takes a name, a list of arguments and a list of te.ReturnType."
        )
    call = Procedure()
    call.reads += (arg for arg in args if isinstance(arg, Tensor))
    for output in returns:
        label = output.name or unique_name(f"{name}_out")
        call.tensor(shape_of(output.shape), checked_dtype(output.dtype), label)
    inputs = (arg if isinstance(arg, Tensor) else const(arg).expr for arg in args)
    call.body.append(CallKernel(name, (*inputs, *call.tensors)))
    return list(call.tensors)
