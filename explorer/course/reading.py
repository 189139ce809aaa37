"""Lesson 1: reading the IR."""

from graphlib import TopologicalSorter

from explorer.analysis import free_vars
from explorer.exercises import (
    Exercise,
    Programs,
    bindings,
    calls,
    predict,
    write_analysis,
    write_pass,
    write_program,
)
from explorer.ir.graph import Call, Function
from explorer.ir.module import Module, Program


def operators(program: Program) -> Exercise:
    return predict(
        "The operators, in order",
        lambda: [b.value.callee.name for b in bindings(program) if isinstance(b.value, Call)],
        hint="A call's operands are computed before it, from left to right.",
    )


def binding_count(program: Program) -> Exercise:
    return predict(
        "The number of bindings",
        lambda: len(bindings(program)),
        hint="Count the lines that compute a tensor. What can the parser work out by itself?",
    )


centre_rows = write_program(
    "Centre each row",
    like=lambda x: x - x.mean(axis=1, keepdims=True),
    hint="`R.mean` takes `axis` and `keepdims`, as NumPy's does. Broadcasting lines up last axes.",
    explain="`keepdims` leaves the shape `(n, 1)`, which broadcasts along each row.",
)


def _rounds(function: Function) -> int:
    """Run the bindings as if on any number of processors, and count the rounds."""
    made = {binding.var for binding in function.bindings}
    work = TopologicalSorter({b.var: made & {*free_vars(b.value)} for b in function.bindings})
    work.prepare()
    rounds = 0
    while ready := work.get_ready():
        work.done(*ready)
        rounds += 1
    return rounds


longest_chain = write_analysis(
    "The longest chain",
    _rounds,
    Programs("dead", size=8),
    hint="Keep a dict from each variable to its depth. A parameter has the depth 0.",
    explain="One forward walk was enough, because every operand is bound before it is used.",
)


def _adds_no_negation(before: Module, after: Module) -> str | None:
    negations = {binding.var for binding in calls(after, "negative")}
    for binding in calls(after, "add"):
        if found := [var for var in free_vars(binding.value) if var in negations]:
            return f"`{binding.var}` still adds `{found[0]}`, which is a negation."
    return None


use_subtract = write_pass(
    "Subtract instead of adding a negation",
    _adds_no_negation,
    Programs(plant=["R.add({a}, R.negative({b}))", "R.add(R.negative({a}), {b})"]),
    hint="`match rw.definition(right):` looks at an operand. Either one may be the negation.",
    explain="The negation itself is still there, unused. Lesson 4 removes such lines.",
)
