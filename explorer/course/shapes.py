"""Lesson 6: symbolic shapes."""

from collections.abc import Mapping

from explorer import shapes
from explorer.analysis.shapes.naming import shared
from explorer.exercises import Exercise, break_pass, calls, predict, write_pass, write_program
from explorer.ir.graph import Call
from explorer.ir.module import Module, Program, as_module
from explorer.rewrite import Rewriter, graph_pass
from explorer.symbolic import evaluate, symbols_in


def result_shape(program: Program, sizes: Mapping[str, int]) -> Exercise:
    def shape() -> list[int]:
        module = as_module(program)
        dims = shapes.of(module).shape(module.graphs[module.entry()].bindings[-1].var)
        return [evaluate(dim, {x: sizes[x.name] for x in symbols_in(dim)}) for dim in dims or ()]

    return predict("The shape of the result", shape, hint="A reshape keeps the number of elements.")


def equal_sizes(program: Program, *pairs: str) -> Exercise:
    def proved() -> dict[str, bool]:
        analysis = shapes.of(as_module(program))
        analysis.infer_all()
        return {pair: analysis.is_equal(*map(shared, pair.split(" == "))) for pair in pairs}

    return predict(
        "What must hold if the program runs", proved, hint="A size of 1 broadcasts to any other."
    )


split_heads = write_program(
    "Split the heads",
    like=lambda x: x.reshape(*x.shape[:2], 2, 4).transpose(0, 2, 1, 3),
    hint="A reshape never moves an element. Split the last axis, then use `R.permute_dims`.",
    explain="A reshape alone would give the right shape and the wrong numbers. No type sees that.",
)


@graph_pass
def cancel_addition(rw: Rewriter) -> None:
    """Wrong on purpose. It replaces `(a + b) - b` by `a`."""
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (total, taken)) if op.name == "subtract":
                match rw.definition(total):
                    case Call(inner, (a, b)) if inner.name == "add" and b is taken:
                        rw.forward(binding, a, f"`{b}` is added and then taken away.")


break_cancelling = break_pass(
    "Is `(a + b) - b` always `a`?",
    cancel_addition,
    """
@R.function
def main(a: R.Tensor(("n",), "int32"), b: R.Tensor(("m",), "int32")):
    total = R.add(a, b)
    y = R.subtract(total, b)
    return y
""",
    hint="The values do not matter. Must `n` equal `m`?",
    explain="A rewrite has to keep the shape too. This one needs a proof that `a` has that of `y`.",
)

_RESHAPES = [
    """
@R.function
def main(x: R.Tensor(("n", "m"), "float32")):
    n, m = T.int64(), T.int64()
    idle = R.reshape(x, (n, m))
    turned = R.reshape(idle, (m, n))
    y = R.exp(turned)
    return y
""",
    """
@R.function
def main(x: R.Tensor(("n", "k"), "float32"), w: R.Tensor(("j", 4), "float32")):
    n, j = T.int64(), T.int64()
    product = R.matmul(x, w)
    idle = R.reshape(x, (n, j))
    y = R.exp(idle)
    return (product, y)
""",
    """
@R.function
def main(x: R.Tensor(("n", 4), "float32"), y: R.Tensor(("m", 4), "float32")):
    n, m = T.int64(), T.int64()
    both = R.concat([x, y])
    idle = R.reshape(both, (m + n, 4))
    halves = R.reshape(idle, (2 * n + 2 * m, 2))
    return halves
""",
    """
@R.function
def main(x: R.Tensor((2, "n", "m", 2), "float32")):
    n, m = T.int64(), T.int64()
    turned = R.reshape(x, (2, m, n, 2))
    deeper = R.reshape(turned, (2, m, n, 2, 1))
    return deeper
""",
]


def _no_idle_reshape(before: Module, after: Module) -> str | None:
    is_left = any(binding.var.name == "idle" for binding in calls(after, "reshape"))
    return "`idle` always has the shape of its operand." if is_left else None


drop_reshapes = write_pass(
    "Remove the reshapes that change nothing",
    _no_idle_reshape,
    programs=None,
    examples=_RESHAPES,
    hint="Types cannot tell that `k == j`. `analysis.is_shape_equal(a, b)` can.",
    explain="Where it has no proof the analysis says `False`, so your pass errs on the safe side.",
)
