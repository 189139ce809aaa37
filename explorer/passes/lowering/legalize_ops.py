"""Legalisation: from operators to loops.

    y = R.add(a, b)    =>    y = R.call_tir(cls.add, (a, b), out_ty=...)

Each operator knows its own tensor expression, so this pass only collects the kernels. Calls that
lower to the same loops share one. What an operator requires of its sizes, and neither types nor
an earlier check could prove, becomes an assertion at the top of its kernel. Linear time.
"""

from collections.abc import Hashable
from functools import partial

from explorer.analysis.shapes.guarantees import guarantees_in
from explorer.diagnostics import Span
from explorer.diagnostics.wording import counted
from explorer.ir.fingerprint import fingerprint
from explorer.ir.graph import Call, GlobalVar, Value, Var
from explorer.ir.identity import NodeId
from explorer.ir.inference import type_of
from explorer.ir.loops import Assert
from explorer.ir.types import TensorType, Type
from explorer.ops import TensorOperator
from explorer.ops.calls import CallTIR
from explorer.ops.lower import Guarantees, Lowered, lower
from explorer.passes.lowering.headless import headless_attention
from explorer.passes.lowering.wide_joins import as_tree, is_wide_join
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass

NEW_KERNEL = Reason("new kernel", "`R.{op}` became the loops of the kernel `{kernel}`.")
SHARED_KERNEL = Reason(
    "shared kernel", "`R.{op}` needs the same loops as an earlier call: `{kernel}`."
)
WIDE = Reason("many tensors", "`R.{op}` joins too many tensors for one kernel: it is now a tree.")
ABSORBED = Reason(
    "absorbed", "One kernel now does this attention without an axis of heads, and copies nothing."
)
SHAPE_UNKNOWN = Reason(
    "shape unknown", "A shape or dtype is unknown here, so `R.{op}` is compiled when it first runs."
)


@builtin_pass("Legalisation", label="Legalize", level="loops")
def LegalizeOps(rw: Rewriter) -> None:
    """Replaces each operator by a call of a kernel, written as plain loops."""
    kernels: dict[Hashable, GlobalVar] = {}
    seen: dict[Hashable, tuple[GlobalVar, Lowered]] = {}
    checked = {k: v for f in rw.module.graphs.values() for k, v in guarantees_in(f).items()}

    def legalised(
        call: Call, result: Type, span: Span | None, given: Guarantees | None
    ) -> tuple[Call, Why] | None:
        op = call.callee
        assert isinstance(op, TensorOperator)
        # Layers repeat, and writing out the loops of a call takes far longer than recognising it.
        outline = outline_of(call, result, given)
        if outline in seen:
            kernel, lowered = seen[outline]
            args, reason = (*call.args, *lowered.args[len(call.args) :]), SHARED_KERNEL
        elif found := lower(op, call.args, span, result, given):
            lowered, args = found, found.args
            # An assertion names its symbols and its line when it fails, so it is never shared.
            has_checks = any(isinstance(statement, Assert) for statement in lowered.kernel.body)
            key = len(kernels) if has_checks else fingerprint(lowered.kernel)
            reason = SHARED_KERNEL if key in kernels else NEW_KERNEL
            if key not in kernels:
                kernels[key] = rw.add_function(lowered.kernel, op.name.split(".")[-1])
            kernel = kernels[key]
            if outline and not has_checks:
                seen[outline] = kernel, lowered
        else:
            return None
        return CallTIR.build(kernel, args, lowered.result), reason(op=op.name, kernel=kernel.name)

    def emit_part(span: Span | None, part: Value) -> Var:
        found = isinstance(part, Call) and legalised(part, type_of(part), span, None)
        return rw.emit(found[0] if found else part, "part")

    absorbed: set[NodeId] = set()
    for group in headless_attention(rw):
        last, origin = group.squeeze, group.attention
        with rw.derived_from(origin, last, *group.unread):
            if found := legalised(group.call, last.var.type, origin.span, checked.get(origin.id)):
                rw.replace(last, *found, kind="lowered")
                absorbed.update(binding.id for binding in (origin, *group.unread))

    for binding in rw.bindings():
        call, given = binding.value, checked.get(binding.id)
        if binding.id in absorbed:
            rw.erase(binding, ABSORBED)
            continue
        if not isinstance(call, Call) or not isinstance(op := call.callee, TensorOperator):
            continue
        if is_wide := is_wide_join(call):
            call, given = as_tree(call, partial(emit_part, binding.span)), None
        if found := legalised(call, binding.var.type, binding.span, given):
            rw.replace(binding, found[0], WIDE(op=op.name) if is_wide else found[1], kind="lowered")
        else:
            rw.keep(binding, SHAPE_UNKNOWN(op=op.name))

    if kernels:
        rw.summary = counted(len(kernels), "kernel")


def outline_of(call: Call, result: Type, given: Guarantees | None) -> Hashable:
    """All that the kernel depends on, if every operand is a tensor; otherwise None."""
    types = tuple(map(type_of, call.args))
    if not all(isinstance(type, TensorType) for type in types):
        return None
    return call.callee, types, result, given and (given.requirements, tuple(given.equal.items()))
