"""Lesson 12: writing and debugging your own pass."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from explorer.analysis import free_vars
from explorer.api import explore
from explorer.exercises import Exercise, Programs, calls, predict, write_pass
from explorer.ir.graph import Call, Operand
from explorer.ir.module import Module, Program
from explorer.ops.layout import PermuteDims
from explorer.passes import DeadCodeElimination
from explorer.rewrite import Rewriter, graph_pass


def first_wrong(program: Program, passes: Sequence[Any]) -> Exercise:
    def name() -> str:
        step = explore(program, passes).verify().first_wrong
        return step.name if step else "none"

    return predict(
        "The first wrong pass", name, hint="Try each rule on a negative number, and on infinity."
    )


def _operands(module: Module, op: str) -> dict[Operand, tuple[Operand, ...]]:
    """The operands of each variable that holds a call of `op`."""
    return {b.var: b.value.args for b in calls(module, op) if isinstance(b.value, Call)}


def _no_silu_by_hand(before: Module, after: Module) -> str | None:
    sigmoids = _operands(after, "sigmoid")
    for var, (a, b) in _operands(after, "multiply").items():
        if sigmoids.get(a) == (b,) or sigmoids.get(b) == (a,):
            return f"`{var}` is a value times its own sigmoid."
    return None


silu = write_pass(
    "Recognize SiLU",
    _no_silu_by_hand,
    Programs(
        plant=[
            "R.multiply({a}, R.sigmoid({a}))",
            "R.multiply(R.sigmoid({a}), {a})",
            "R.multiply({a}, R.sigmoid({b}))",
        ]
    ),
    hint="A wildcard that is used twice must meet the same operand twice.",
    explain="The pattern matched both orders of the product, and cleared away the unused sigmoid.",
)


@graph_pass
def _cancel_any_two(rw: Rewriter) -> None:
    for binding in rw.bindings():
        match binding.value:
            case Call(outer, (middle,)) if outer.name == "permute_dims":
                match rw.definition(middle):
                    case Call(inner, (source,)) if inner.name == "permute_dims":
                        rw.forward(binding, source, "Two transposes cancel.")


def _no_two_transposes(before: Module, after: Module) -> str | None:
    transposes = _operands(after, PermuteDims.name)
    for var, (operand,) in transposes.items():
        if operand in transposes:
            return f"`{var}` transposes `{operand}`, which is a transpose. One would do for both."
    return None


_ORDERS = [
    ([1, 0, 2], [1, 0, 2]),
    ([1, 2, 0], [2, 0, 1]),
    ([1, 0, 2], [0, 2, 1]),
    ([1, 2, 0], [1, 2, 0]),
]
_MATRIX = """
@R.function
def main(x: R.Tensor((2, 2), "float32")):
    return R.permute_dims(R.permute_dims(x, [1, 0]), [1, 0])
"""
mend_transposes = write_pass(
    "Mend the transposes",
    _no_two_transposes,
    Programs(
        plant=[f"R.permute_dims(R.permute_dims({{a}}, {one}), {two})" for one, two in _ORDERS],
        shape=(2, 2, 2),
        size=4,
        count=8,
    ),
    examples=[_MATRIX],
    starter=_cancel_any_two,
    hint="Axis `i` of the result is axis `outer.axes[i]` of the middle. And of the source?",
    explain="All the sizes were equal, so no shape could show the fault. Only the values did.",
)


def _factors_where_it_pays(before: Module, after: Module) -> str | None:
    tidy = DeadCodeElimination()(after)
    was, now = (len(calls(module, "multiply")) for module in (before, tidy))
    if now > was:
        return f"Even after DCE it has {now} multiplications, where there were {was}."
    products, sums = _operands(before, "multiply"), _operands(before, "add")
    readers = Counter[Any](var for binding in calls(before) for var in free_vars(binding.value))
    left = {str(var) for var in _operands(tidy, "add")}
    for var, (a, b) in sums.items():
        are_private = a is not b and all(x in products and readers[x] == 1 for x in (a, b))
        if are_private and products[a][0] is products[b][0] and str(var) in left:
            return f"`{var}` adds two products of `{products[a][0]}`, which nothing else reads."
    return None


factor = write_pass(
    "Factor, but only where it pays",
    _factors_where_it_pays,
    Programs(
        plant=[
            "R.add(R.multiply({a}, {b}), R.multiply({a}, {c}))",
            "{t} = R.multiply({a}, {b})\n{u} = R.multiply({a}, {c})\n"
            "R.maximum(R.add({t}, {u}), R.subtract({t}, {u}))",
            "R.add(R.multiply({a}, {b}), R.multiply({c}, {b}))",
        ],
        dtype="int32",
        size=4,
    ),
    hint="Count the readers of each variable first. A product that something else reads must stay.",
    explain="A rewrite has two questions to answer: is it right, and does it pay?",
)
