"""No more purity checks: promise that pure functions stay pure, whatever they come to hold.

    @R.function                                 @R.function
    def main(x):                          =>    def main(x):
                                                    R.func_attr({"relax.force_pure": True})
        y = R.call_pure_packed("f", x)              y = R.call_packed("f", x)

Lowering is about to put allocations and writes into pure functions. Seen from outside, they are
as pure as before, and the attribute says so. Linear time.
"""

from dataclasses import replace

from explorer.analysis.purity import allowing_effects, forbids_effects
from explorer.ir.graph import Call, ExternFunc, Function, Value, Var
from explorer.ops import Operator
from explorer.ops.calls import CallInplacePacked, CallPurePacked, InvokeClosure, InvokePureClosure
from explorer.rewrite import Reason, Rewriter, builtin_pass

FORCED = Reason("forced pure", "It is pure, and now stays so even if it holds impure calls.")
UNWRAPPED = Reason("unwrapped", "Its promise of purity is no longer needed.")
IN_DATAFLOW = Reason(
    "in dataflow", "A dataflow block may hold no impure call. Run ToNonDataflow first."
)
IN_PLACE = Reason(
    "in place", "In an impure function, a plain packed call may only read what this overwrites."
)


@builtin_pass("Removal of purity checks", label="NoPurity")
def RemovePurityChecking(rw: Rewriter) -> None:
    """Marks pure functions as pure by decree, and turns pure packed calls into plain ones."""
    for binding in rw.bindings():
        value = binding.value
        if isinstance(value, Function) and forbids_effects(value):
            rw.replace(binding, allowing_effects(value), FORCED, kind="marked")
        elif isinstance(value, Call) and (plain := unwrapped(value)):
            if rw.in_dataflow:
                rw.keep(binding, IN_DATAFLOW)
            elif isinstance(value.callee, CallInplacePacked) and not may_write(value, rw):
                rw.keep(binding, IN_PLACE)
            else:
                rw.replace(binding, plain, UNWRAPPED)
    for name, function in rw.module.graphs.items():
        if forbids_effects(function):
            rw.replace_function(name, allowing_effects(function), FORCED, kind="marked")


def may_write(call: Call, rw: Rewriter) -> bool:
    """Whether a plain packed call could still overwrite what this one does."""
    assert isinstance(call.callee, CallInplacePacked)
    is_marked = rw.enclosing_function.pure  # or it is about to be
    return is_marked or all(stays_writable(x, rw) for x in call.callee.overwritten(call.args))


def stays_writable(operand: Value, rw: Rewriter) -> bool:
    """An input or an allocation. What only might be one, a later pass may show to be neither."""
    made = rw.definition(operand)
    if isinstance(made, Call):
        return isinstance(made.callee, Operator) and made.callee.allocates
    function = rw.enclosing_function
    is_entry = function.is_public or (rw.function_name == function.name == "main")
    return is_entry and (operand in function.params or made in function.params)


def unwrapped(call: Call) -> Value | None:
    match call:
        case Call(CallPurePacked(), (ExternFunc() | Var() as callee, *args), type_args):
            return Call(callee, tuple(args), type_args)
        case Call(InvokePureClosure()):
            return replace(call, callee=InvokeClosure())
    return None
