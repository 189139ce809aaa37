"""Lesson 4: dead code and constant folding."""

from explorer.exercises import (
    Exercise,
    Programs,
    as_good_as,
    bindings,
    break_pass,
    calls,
    predict,
    write_pass,
)
from explorer.ir.graph import Call, Constant
from explorer.ir.module import Module, Program, as_module
from explorer.passes import DeadCodeElimination, FoldConstant
from explorer.rewrite import Rewriter, graph_pass


def removed(program: Program) -> Exercise:
    def names() -> set[str]:
        left = {binding.id for binding in bindings(DeadCodeElimination()(as_module(program)))}
        return {binding.var.name for binding in bindings(program) if binding.id not in left}

    return predict(
        "The bindings that DCE removes",
        names,
        hint="Start from the result and from whatever must run, and follow the operands upward.",
    )


def calls_left(program: Program) -> Exercise:
    return predict(
        "The calls that are left after folding",
        lambda: {binding.var.name for binding in calls(FoldConstant()(as_module(program)))},
        hint="A call folds only if all of its own operands are constants.",
    )


@graph_pass
def drop_plus_zero(rw: Rewriter) -> None:
    """Wrong on purpose. It replaces `x + 0.0` by `x`."""
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (x, Constant() as c)) if op.name == "add" and not c.array.any():
                rw.forward(binding, x, "Adding zero changes nothing.")


break_plus_zero = break_pass(
    "Is `x + 0.0` always `x`?",
    drop_plus_zero,
    """
@R.function
def main(x: R.Tensor(("n",), "float32")):
    same = R.add(x, R.const(0.0, "float32"))
    y = R.divide(R.const(1.0, "float32"), same)
    return y
""",
    hint="Floats have two infinities, and so they have two of something else.",
    explain="`-0.0 + 0.0` is `0.0`. So a compiler may drop `+ -0.0`, but not `+ 0.0`.",
)


def _nothing_to_fold(before: Module, after: Module) -> str | None:
    constants = {b.var for b in bindings(after) if isinstance(b.value, Constant)}
    for binding in bindings(after):
        if isinstance(call := binding.value, Call) and call.callee.name in _FOLDED:
            known = [isinstance(arg, Constant) or arg in constants for arg in call.args]
            if all(known):
                return f"All the operands of `{binding.var}` are constants."
    return None


_FOLDED = ("add", "subtract", "multiply")
fold = write_pass(
    "Fold constants",
    _nothing_to_fold,
    Programs("constants", size=8),
    hint="`rw.forward` puts the constant into each use, so that the use can fold in its turn.",
    explain="The built-in pass calls the interpreter in place of your table, for any operator.",
)

_ASSERTS = """
@R.function(pure=False)
def main(x: R.Tensor((), "float32")):
    positive = R.greater(x, R.const(0.0, "float32"))
    R.assert_op(positive)
    return x
"""
sweep = write_pass(
    "Remove dead code",
    as_good_as(DeadCodeElimination()),
    Programs("dead", "prints", size=8, count=16),
    examples=[_ASSERTS],
    hint="Go backward. If a binding is live or impure, all that it reads becomes live.",
    explain="Going backward, you met every use before its definition, so one sweep was enough.",
)
