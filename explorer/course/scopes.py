"""Lesson 2: scopes, free variables and purity."""

from explorer.analysis import contains_impure_call, free_vars
from explorer.exercises import (
    Exercise,
    Programs,
    bindings,
    break_pass,
    predict,
    write_analysis,
    write_program,
)
from explorer.ir.graph import If
from explorer.ir.module import Module, Program, as_module
from explorer.rewrite import Rewriter, graph_pass


def free_in_if(program: Program) -> Exercise:
    def names() -> set[str]:
        branch = next(b.value for b in bindings(program) if isinstance(b.value, If))
        return {var.name for var in free_vars(branch)}

    return predict(
        "The free variables of the `if`",
        names,
        hint="List what it reads, the condition included. Strike out what it binds itself.",
    )


def impure(program: Program) -> Exercise:
    def names() -> set[str]:
        outermost = (b for graph in as_module(program).graphs.values() for b in graph.bindings)
        return {b.var.name for b in outermost if contains_impure_call(b.value)}

    return predict(
        "The impure bindings",
        names,
        hint="Reading an impure call's result is not an effect. Holding an impure call is.",
    )


_ILL_FORMED = """
@R.function
def main(x: R.Tensor(("n",), "float32")):
    with R.dataflow():
        squares = R.multiply(x, x)
        R.print(squares)
        total = R.sum(squares)
        R.output(squares)
    return total
"""
_MEANING = """
@R.function(pure=False)
def main(x: R.Tensor(("n",), "float32")):
    R.print(x * x)
    return R.sum(x * x)
"""


def _keeps_a_block(module: Module) -> str | None:
    blocks = (block for graph in module.graphs.values() for block in graph.body.blocks)
    return None if any(block.is_dataflow for block in blocks) else "Keep the dataflow block."


mend_the_program = write_program(
    "Mend the program",
    _keeps_a_block,
    like=_MEANING,
    starter=_ILL_FORMED,
    hint="There are three faults: what leaves the block, what is in it, and what `main` promises.",
    explain="The block and `pure` are promises that passes rely on, so the compiler checks them.",
)


@graph_pass
def skip_pointless_if(rw: Rewriter) -> None:
    """Wrong on purpose. If both branches give the same variable, it uses that variable."""
    for binding in rw.bindings():
        match binding.value:
            case If(_, then, otherwise) if then.result is otherwise.result:
                rw.forward(binding, then.result, "Both branches give the same variable.")


break_skip_if = break_pass(
    "Break `skip_pointless_if`",
    skip_pointless_if,
    hint="A branch can do more than give a value.",
    explain="The pass should first ask `rw.effects.of(binding)`.",
)

find_free = write_analysis(
    "Free variables",
    lambda function: set(free_vars(function.body)),
    Programs("branches", "closures", shape=(2, 3), size=4, count=30),
    hint="A body's result is a use too. So is the callee, when a local function is called.",
    explain="`ex.analysis.free_vars` is the compiler's own. Lesson 5 builds closures from it.",
)
