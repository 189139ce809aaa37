"""Explicit memory: write out the allocation that `call_tir` hides.

    y = R.call_tir(cls.exp, (x,), out_ty)    =>    alloc = R.builtin.alloc_tensor(shape, dtype, 0)
                                                   cls.exp(x, alloc)
                                                   y = alloc

A kernel writes into its last arguments, so the plain call is impure. Linear time.
"""

from explorer.analysis.purity import forbids_effects
from explorer.diagnostics import PassError
from explorer.ir.graph import Binding, Call, Operand, ShapeValue, Tuple, Var
from explorer.ir.types import TensorType, TupleType
from explorer.ops.calls import CallDPSPacked, CallTIR, CallTIRInplace, arguments_of, output_types
from explorer.ops.memory import AllocTensor
from explorer.rewrite import Reason, Rewriter, builtin_pass

ALLOCATED = Reason("allocated", "Its outputs are now allocated first, and `{callee}` fills them.")
IN_PLACE = Reason("in place", "`{callee}` is now called directly, on the tensors it overwrites.")


@builtin_pass("Explicit allocation", label="CallTIR")
def CallTIRRewrite(rw: Rewriter) -> None:
    """Turns each `call_tir` into allocations of its outputs and a plain call of the kernel."""
    for binding in rw.bindings():
        match call := binding.value:
            case Call(CallTIR() | CallTIRInplace() | CallDPSPacked() as op, (callee, _), (result,)):
                check_effects_allowed(binding, rw)
                inputs, types = arguments_of(call), output_types(result)
                reused = op.inplace_indices if isinstance(op, CallTIRInplace) else [-1] * len(types)
                outputs, fresh = list[Operand](), []
                for index, type in zip(reused, types, strict=True):
                    if index == -1:
                        fresh.append(allocate(type, binding, rw))
                    outputs.append(fresh[-1] if index == -1 else inputs[index])
                rw.emit(Call(callee, (*inputs, *fresh)), "_")  # type: ignore[arg-type]
                value = Tuple(tuple(outputs)) if isinstance(result, TupleType) else outputs[0]
                reason = ALLOCATED if fresh else IN_PLACE
                rw.replace(binding, value, reason(callee=getattr(callee, "name", callee)))


def allocate(type: TensorType, binding: Binding, rw: Rewriter) -> Var:
    if type.dtype is None:
        raise PassError(f"An output of `{binding.var}` has no dtype to allocate.", binding.span)
    shape = type.shape_var or ShapeValue(type.dims)
    return rw.emit(AllocTensor.build(shape, type.dtype, 0), "alloc")


def check_effects_allowed(binding: Binding, rw: Rewriter) -> None:
    if rw.in_dataflow or forbids_effects(rw.enclosing_function):
        place = "a dataflow block" if rw.in_dataflow else "a pure function"
        raise PassError(
            f"`{binding.var}` would become an impure call inside {place}. "
            "ToNonDataflow and RemovePurityChecking must come first.",
            binding.span,
        )
