"""Recognising attention: find its five steps, and make them one operator.

    s = R.matmul(q, k_transposed)
    w = R.nn.softmax(s * 0.125 + mask)    =>    y = R.nn.attention_bias(q, k, v, mask, scale=0.125)
    y = R.matmul(w, v)

Written out, the scores take memory for every pair of positions. The operator is computed a block of
queries at a time, so it does not. We match backwards from each matmul. The operator has its axes in
the order (batch, position, head, feature); FoldTransposes cancels the transposes that this adds.
Linear time.
"""

import math
from dataclasses import dataclass, field
from typing import Any, cast

from explorer.ir.graph import Binding, Call, Constant, Operand
from explorer.ir.inference import type_of
from explorer.ir.types import TensorType
from explorer.ops import OPERATORS
from explorer.ops.attention import HeadlessAttention
from explorer.ops.linear_algebra import Matmul
from explorer.ops.softmax import Softmax
from explorer.passes.models.leftovers import sweep_up
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass
from explorer.rewrite.producers import Producers, is_call, shape_of

SWAPPED = [0, 2, 1, 3]  # heads and positions
MISSING = HeadlessAttention.MISSING

RECOGNISED = Reason(
    "attention", "It mixes `{value}` by a softmax of the products in `{scores}`: that is attention."
)
WEIGHTS_READ = Reason(
    "weights read", "It is attention, but `{shared}` is read elsewhere, so it must be kept whole."
)
UNEVEN = Reason(
    "uneven", "It is like attention, but its operands are not known to have equal leading axes."
)


@dataclass
class Attention:
    """What has been matched so far. `steps` are the values in between, the last one first."""

    steps: list[Operand] = field(default_factory=list)
    zeroes_nan: bool = False
    bias: Operand | None = None
    scale: float = 1.0
    factors: tuple[Operand, ...] = ()  # the query, and the transposed key


@builtin_pass("Attention recognition", label="Attention")
def RecognizeAttention(rw: Rewriter) -> None:
    """Replaces matmul, scale, mask, softmax and matmul by the one operator `nn.attention`."""
    producers = Producers(rw)
    for binding in producers.bindings("nn.softmax"):
        match binding.value:
            case Call(Matmul(None), (weights, value)) if found := match_weights(weights, producers):
                if why := obstacle(found, value, producers):
                    rw.keep(binding, why)
                else:
                    rewrite(binding, found, value, producers, rw)
    sweep_up(rw, "recognised")


def match_weights(x: Operand, producers: Producers) -> Attention | None:
    """Peel each optional step off `x`, down to the product of queries and keys."""
    found = Attention([x])
    if (weights := without_nan_guard(x, producers)) is not x:
        found.zeroes_nan = True
        found.steps.append(x := weights)
    softmax, shape = producers.call(x, "nn.softmax"), shape_of(x) or ()
    if not softmax or cast(Softmax, softmax.callee).axis not in (-1, len(shape) - 1):
        return None
    found.steps.append(x := softmax.args[0])
    if addition := producers.call(x, "add"):
        first, second = addition.args
        is_first = producers.call(without_scale(first, producers)[0], "matmul")
        x, found.bias = (first, second) if is_first else (second, first)
        found.steps.append(x)
    scores, found.scale = without_scale(x, producers)
    found.steps += [scores] * (scores is not x)
    product = producers.call(scores, "matmul")
    if not product or product.callee != Matmul() or shape_of(scores) != shape:
        return None
    found.factors = product.args
    return found if 2 <= len(shape) <= 4 else None


def without_nan_guard(x: Operand, producers: Producers) -> Operand:
    """PyTorch exports `where(isnan(w), 0, w)`, for rows in which every key is masked."""
    if choice := producers.call(x, "where"):
        condition, fill, weights = choice.args
        test = producers.call(condition, "isnan")
        if test and test.args[0] is weights and scalar_of(fill, producers) == 0:
            return weights
    return x


def without_scale(x: Operand, producers: Producers) -> tuple[Operand, float]:
    if product := producers.call(x, "multiply"):
        for scores, factor in (product.args, product.args[::-1]):
            if scale := scalar_of(factor, producers):
                return scores, scale
    quotient = producers.call(x, "divide")
    if quotient and abs(divisor := scalar_of(quotient.args[1], producers) or 0) > 1e-30:
        return quotient.args[0], 1 / divisor
    return x, 1.0


def scalar_of(operand: Operand, producers: Producers) -> float | None:
    array = producers.constant(operand)
    is_number = array is not None and array.size == 1 and math.isfinite(array.item())
    return float(cast(Any, array).item()) if is_number else None


def obstacle(found: Attention, value: Operand, producers: Producers) -> Why | Reason | None:
    shape = shape_of(found.steps[0]) or ()
    others = [shape_of(x) or () for x in (*found.factors, value)]
    if any(len(other) != len(shape) or other[:-2] != shape[:-2] for other in others):
        return UNEVEN
    if found.bias and shape_of(found.bias) is None:
        return UNEVEN
    for step in found.steps:
        if sum(not is_call(reader, "isnan") for reader in producers.readers(step)) > 1:
            return WEIGHTS_READ(shared=step)
    return None


def rewrite(
    binding: Binding, found: Attention, value: Operand, producers: Producers, rw: Rewriter
) -> None:
    (query, key), rank = found.factors, len(shape_of(found.steps[0]) or ())
    with rw.derived_from(binding, *producers.made(*found.steps)):
        key = rw.emit(call("permute_dims", key, [*range(rank - 2), rank - 1, rank - 2]), "key_rows")
        named = {"query": query, "key": key, "value": value}
        q, k, v = (rw.emit(by_position(x, rank), name) for name, x in named.items())
        bias = found.bias and as_bias(found.bias, rank, rw)
        result = rw.emit(call("nn.attention", q, k, v, bias, scale=found.scale), "attention")
        if found.zeroes_nan:
            result = rw.emit(with_zero_weights_for_nan(result, v), "guarded")
        why = RECOGNISED(value=value, scores=found.steps[-1])
        rw.replace(binding, by_head(result, rank), why, kind="recognised")


def with_zero_weights_for_nan(result: Operand, value: Operand) -> Call:
    """One NaN makes a whole row of weights NaN. Zeroed, they give `sum(0 * value)` for that row."""
    zero = Constant(0, cast(TensorType, type_of(value)).dtype)
    unweighted = call("sum", call("multiply", value, zero), axis=[1], keepdims=True)
    return call("where", call("isnan", result), unweighted, result)


def by_position(x: Operand, rank: int) -> Call:
    """From (batch, head, position, feature), less the axes that `x` lacks, to the operator's."""
    return call("expand_dims", x, MISSING[rank]) if rank < 4 else call("permute_dims", x, SWAPPED)


def by_head(x: Operand, rank: int) -> Call:
    return call("squeeze", x, MISSING[rank]) if rank < 4 else call("permute_dims", x, SWAPPED)


def as_bias(x: Operand, rank: int, rw: Rewriter) -> Operand:
    """With the four axes (batch, head, query, key)."""
    own_rank = len(shape_of(x) or ())
    missing = [1] if own_rank == rank == 3 else [*range(4 - own_rank)]
    return rw.emit(call("expand_dims", x, missing), "bias") if missing else x


def call(operator: str, *operands: Any, **attributes: Any) -> Call:
    return OPERATORS[operator].call(*operands, **attributes)
