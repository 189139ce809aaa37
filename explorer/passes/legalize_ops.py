"""Legalisation: from operators to loops.

    y = R.add(a, b)    =>    y = R.call_tir(cls.add, (a, b), out_ty=...)

Each operator knows its own tensor expression, so this pass only collects the kernels. Calls that
lower to the same loops share one. What an operator requires of its sizes, and neither types nor
an earlier check could prove, becomes an assertion at the top of its kernel.
"""

from collections.abc import Hashable

from explorer.analysis.shapes.guarantees import guarantees_in
from explorer.ir.fingerprint import fingerprint
from explorer.ir.graph import Call, GlobalVar
from explorer.ir.loops import Assert
from explorer.ops import TensorOperator
from explorer.ops.calls import CallTIR
from explorer.ops.lower import lower
from explorer.rewrite import Reason, Rewriter, builtin_pass

NEW_KERNEL = Reason("new kernel", "`R.{op}` became the loops of the kernel `{kernel}`.")
SHARED_KERNEL = Reason(
    "shared kernel", "`R.{op}` needs the same loops as an earlier call: `{kernel}`."
)
SHAPE_UNKNOWN = Reason(
    "shape unknown", "A shape or dtype is unknown here, so `R.{op}` is compiled when it first runs."
)


@builtin_pass("Legalisation", label="Legalize", level="loops")
def LegalizeOps(rw: Rewriter) -> None:
    """Replaces each operator by a call of a kernel, written as plain loops."""
    kernels: dict[Hashable, GlobalVar] = {}
    checked = {k: v for f in rw.module.graphs.values() for k, v in guarantees_in(f).items()}

    for binding in rw.bindings():
        call = binding.value
        if not isinstance(call, Call) or not isinstance(op := call.callee, TensorOperator):
            continue
        lowered = lower(op, call.args, binding.span, binding.var.type, checked.get(binding.id))
        if lowered is None:
            rw.keep(binding, SHAPE_UNKNOWN(op=op.name))
            continue

        # An assertion names its symbols and its line when it fails, so it is never shared.
        has_checks = any(isinstance(statement, Assert) for statement in lowered.kernel.body)
        key = binding.id if has_checks else fingerprint(lowered.kernel)
        reason = SHARED_KERNEL if key in kernels else NEW_KERNEL
        if key not in kernels:
            kernels[key] = rw.add_function(lowered.kernel, op.name.split(".")[-1])
        new = CallTIR.build(kernels[key], lowered.args, lowered.result)
        rw.replace(binding, new, reason(op=op.name, kernel=kernels[key].name), kind="lowered")

    if kernels:
        rw.summary = f"{len(kernels)} kernel{'s' * (len(kernels) > 1)}"
