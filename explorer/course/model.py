"""Lesson 13: a real model. The exercises use small programs, and need no download."""

from typing import Any

import numpy as np

from explorer.api import explore
from explorer.exercises import Exercise, calls, predict, write_pass, write_program
from explorer.ir.graph import Call, Constant
from explorer.ir.module import Module, Program
from explorer.passes import default_pipeline


def matmuls_left(model: Program) -> Exercise:
    def count() -> int:
        passes = default_pipeline()
        graph_level = passes[: [one.name for one in passes].index("LegalizeOps")]
        return len(calls(explore(model, graph_level)[-1].after, "matmul"))

    return predict(
        "The matmuls that are left",
        count,
        hint="In each layer, three become one, and two go into the attention operator.",
    )


def _mean_of_tokens(tokens: Any, mask: Any) -> Any:
    weights = mask[:, :, None].astype("float32")
    return (tokens * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1)


pool = write_program(
    "One vector for each sentence",
    like=_mean_of_tokens,
    hint='Make the mask `(batch, length, 1)` with `R.expand_dims`, and `R.astype` it to "float32".',
    explain="Padding no longer changes a sentence's vector, so sentences can share a batch.",
)


def _matrix(rows: int, columns: int) -> str:
    values = np.random.default_rng(rows * columns).integers(-4, 5, (rows, columns))
    return f'R.const({values.tolist()}, "float32")'


def _no_scaled_product(before: Module, after: Module) -> str | None:
    products = {
        binding.var
        for binding in calls(after, "matmul")
        if isinstance(binding.value, Call) and isinstance(binding.value.args[1], Constant)
    }
    for binding in calls(after, "multiply"):
        match binding.value:
            case Call(_, (x, Constant() as c)) if x in products and c.array.shape in ((), (3,)):
                return f"`{binding.var}` still scales the columns of `{x}`."
    return None


def _scaled(scale: Any, op: str = "matmul", weights: str = _matrix(3, 3)) -> str:
    return f"""
@R.function
def main(x: R.Tensor((3, 3), "float32")):
    product = R.{op}(x, {weights})
    y = R.multiply(product, R.const({scale}, "float32"))
    return y
"""


fold_scale = write_pass(
    "Fold a scale into the weights",
    _no_scaled_product,
    programs=None,
    examples=[
        *map(_scaled, (0.5, [0.5, 0.25, 1.0], [[0.5], [0.25], [1.0]])),
        _scaled(0.5, op="add"),
        _scaled(0.5, weights="x"),
    ],
    hint="A scale of shape `(3, 1)` goes by the rows of `x`, and no change of weights can do that.",
    explain="`FoldBatchNorm` does the same with a batch norm's scale.",
)


def _gelu(name: str, x: str = "x", root: float = 2**0.5, one: float = 1, half: float = 0.5) -> str:
    divisor, term, factor = (f'R.const({float(value)}, "float32")' for value in (root, one, half))
    return f"""
@R.function
def main(x: R.Tensor(("n", 3), "float32"), y: R.Tensor(("n", 3), "float32")):
    {name} = {x} * (R.erf(x / {divisor}) + {term}) * {factor}
    return {name}
"""


_GELUS = [
    _gelu("gelu"),
    _gelu("other", x="y"),
    _gelu("other", root=2),
    _gelu("other", one=2),
    _gelu("other", half=0.25),
]


def _finds_gelu(before: Module, after: Module) -> str | None:
    is_gelu = calls(before)[-1].var.name == "gelu"
    return "It is a GELU, and could be one call." if is_gelu and calls(after, "erf") else None


recognize_gelu = write_pass(
    "Recognize GELU",
    _finds_gelu,
    programs=None,
    examples=_GELUS,
    hint="`is_const().where(test)` gives `test` the constant. Compare with `np.allclose`.",
    explain="An exporter takes operators apart, and a compiler spends much effort on finding them.",
)
