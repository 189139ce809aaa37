"""The third step of fusion: turn each function that FuseOps made into one kernel.

    y = cls.fused_add_relu(x, b)    =>    y = R.call_tir(cls.fused_add_relu, (x, b), ...)

The new kernel is the old ones' loops, one after another, with scratch buffers for the values
between them. That is plainly the same computation. The saving comes next, when the schedule
merges the loops and the scratch buffers disappear. Linear time.
"""

from collections.abc import Hashable

from explorer.analysis.call_graph import call_graph
from explorer.analysis.failures import may_fail
from explorer.analysis.variables import all_global_vars, values_in
from explorer.ir.fingerprint import fingerprint
from explorer.ir.graph import Call, GlobalVar, ShapeValue
from explorer.ir.inference import signature_of, type_of
from explorer.ir.loop_walk import all_statements
from explorer.ir.module import Module
from explorer.ir.types import ShapeType
from explorer.ir.walk import leaves
from explorer.ops.calls import CallTIR
from explorer.passes.fusion.merge import can_merge, merge
from explorer.rewrite import Reason, Rewriter, builtin_pass

MERGED = Reason("merged", "The loops of `{kernels}` now stand in one kernel.")
SAME = Reason("shared kernel", "It does the same work as `{kernel}`, so one kernel serves both.")
CALLS_KERNEL = Reason("calls the kernel", "`{kernel}` is now a kernel, so `R.call_tir` calls it.")
UNUSED = Reason("absorbed", "Its loops were copied into fused kernels, and nothing else calls it.")
NOT_A_GROUP = Reason(
    "not a group", "It is marked `Primitive`, but is not a private chain of plain kernel calls."
)


@builtin_pass("Kernel fusion", label="FuseTIR", level="loops")
def FuseTIR(rw: Rewriter) -> None:
    """Merges the kernels of each group into one."""
    module, kernels = rw.module, rw.module.kernels
    used_otherwise = not_plainly_called(module)
    fallible = {n for n, kernel in kernels.items() if may_fail(*all_statements(kernel.body))}
    merged: dict[str, GlobalVar] = {}
    by_work: dict[Hashable, GlobalVar] = {}
    absorbed: dict[str, None] = {}
    for name, function in module.graphs.items():
        if "Primitive" not in function.attrs:
            continue
        if name in used_otherwise or not can_merge(function, module):
            rw.remark("kept", name, NOT_A_GROUP)
            continue
        # The layers of a model repeat, and each kernel takes time to schedule and compile.
        # One that may fail is not shared, since its error has to name the right line.
        parts = [callee.name for callee in all_global_vars(function)]
        work = name if fallible.intersection(parts) else fingerprint(function)
        if work in by_work:
            merged[name] = by_work[work]
            continue
        kernel = merge(function, module, rw.parents)
        rw.replace_function(name, kernel, MERGED(kernels=", ".join(parts)), kind="merged")
        merged[name] = by_work[work] = GlobalVar(name, signature_of(kernel))
        absorbed.update(dict.fromkeys(parts))
    if not merged:
        return

    for binding in rw.bindings():
        match binding.value:
            case Call(GlobalVar(name), args) if name in merged:
                # Each size in a shape argument is a scalar parameter of the kernel.
                given = [x for a in args for x in (a.dims if isinstance(a, ShapeValue) else [a])]
                call = CallTIR.build(merged[name], given, type_of(binding.value))
                rw.replace(binding, call, CALLS_KERNEL(kernel=merged[name].name))
    for name, shared in merged.items():
        if shared.name != name:
            rw.remove_function(name, SAME(kernel=shared.name))

    still_called = {name for callees in call_graph(rw.module).values() for name in callees}
    for name in absorbed:
        if name not in still_called and not kernels[name].is_public:
            rw.remove_function(name, UNUSED)
    rw.summary = f"{len(merged)} merged"


def not_plainly_called(module: Module) -> set[str]:
    """The functions with a use that `R.call_tir` could not stand in for."""
    found = {name for name, function in module.graphs.items() if function.is_public}
    for function in module.graphs.values():
        for value in values_in(function):
            operands = list(leaves(value))
            if isinstance(value, Call) and isinstance(value.callee, GlobalVar):
                shapes = [arg for arg in value.args if isinstance(type_of(arg), ShapeType)]
                has_shape = getattr(type_of(value), "shape", None) is not None
                if has_shape and all(isinstance(shape, ShapeValue) for shape in shapes):
                    del operands[0]
            found.update(operand.name for operand in operands if isinstance(operand, GlobalVar))
    return found
