"""Folding batch norm: scale the weights once, rather than every result on every run.

    c = R.nn.conv2d(x, w)
    t = R.nn.batch_norm(c, gamma, beta, mean, var)    =>    c = R.nn.conv2d(x, w * scale)
    y = t[0]                                                y = R.add(c, shift)

Outside training, batch norm is `c * scale + shift` for each channel, where
`scale = gamma / sqrt(var + epsilon)` and `shift = beta - mean * scale`. A convolution is linear in
its weights, so they can take the scale. The same holds for a matmul. The result rounds differently.
The cost is linear in the program and its weights.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from explorer.ir.graph import Binding, Call, Constant, GetItem, Operand
from explorer.ops import OPERATORS
from explorer.ops.convolution import Conv
from explorer.ops.normalization import BatchNorm
from explorer.passes.models.leftovers import sweep_up
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass
from explorer.rewrite.producers import Producers, shape_of

LINEAR = ("nn.conv1d", "nn.conv2d", "nn.conv3d", "matmul")

FOLDED = Reason("folded", "Its scale is now in the weights of `{layer}`, and its shift is a bias.")
TRAINING = Reason("training", "In training, its statistics come from the data of each run.")
NOT_CONSTANT = Reason(
    "not constant", "Its parameters, or the weights before it, are not constants."
)
NO_LAYER = Reason("no layer", "It does not follow a convolution or matmul with these channels.")
SHARED = Reason("shared", "`{layer}` is also read unscaled, so it would have to be computed twice.")
NARROW = Reason("narrow weights", "The weights are {dtype}, too coarse to take its scale.")
NOT_FINITE = Reason("not finite", "The scaled weights would not all be finite.")


@builtin_pass("Batch norm folding", label="BatchNorm")
def FoldBatchNorm(rw: Rewriter) -> None:
    """Moves each batch norm into the constant weights of the convolution or matmul before it."""
    producers = Producers(rw)
    for binding in producers.bindings("nn.batch_norm"):
        match binding.value:
            case GetItem(source, 0) if norm := producers.call(source, "nn.batch_norm"):
                if why := fold(binding, norm, producers, rw):
                    rw.keep(binding, why)
    sweep_up(rw, "folded")


def fold(binding: Binding, norm: Call, producers: Producers, rw: Rewriter) -> Why | Reason | None:
    """Rewrite the binding, or else say why not."""
    op, (data, *parameters) = cast(BatchNorm, norm.callee), norm.args
    output, bias = without_bias(data, producers)
    layer, rank = producers.call(output, *LINEAR), len(shape_of(data) or ())
    if op.training:
        return TRAINING
    if not layer or not rank or op.axis % rank != channel_axes(layer, rank)[0]:
        return NO_LAYER
    arrays = [producers.constant(operand) for operand in (layer.args[1], *parameters)]
    if any(array is None for array in arrays):
        return NOT_CONSTANT
    if any(len(producers.readers(value)) > 1 for value in (data, output)):
        return SHARED(layer=output)

    weights, *statistics = cast(list[NDArray[Any]], arrays)
    if weights.dtype != statistics[0].dtype:  # as when a layer has an `out_dtype`
        return NARROW(dtype=weights.dtype.name)
    gamma, beta, mean, variance = (array.astype("float64") for array in statistics)
    result_axis, weight_axis = channel_axes(layer, rank)
    with np.errstate(all="ignore"):
        scale = (gamma if op.scale else 1) / np.sqrt(variance + op.epsilon)
        shift = (beta if op.center else 0) - mean * scale
        scaled = (weights * along(scale, weight_axis, weights.ndim)).astype(weights.dtype)
        shift = along(shift, result_axis, rank) + bias * along(scale, result_axis, rank)
        shift = shift.astype(statistics[0].dtype)
    if not (np.isfinite(scaled).all() and np.isfinite(shift).all()):
        return NOT_FINITE

    with rw.derived_from(*producers.made(output)):
        product = rw.emit(Call(layer.callee, (layer.args[0], Constant(scaled))), str(output))
    with rw.derived_from(binding, *producers.made(cast(GetItem, binding.value).source)):
        shifted = OPERATORS["add"].call(product, Constant(shift))
        rw.replace(binding, shifted, FOLDED(layer=product), kind="folded")
    return None


def without_bias(data: Operand, producers: Producers) -> tuple[Operand, Any]:
    """`data` as something plus a constant, which may be 0."""
    if addition := producers.call(data, "add"):
        for output, other in (addition.args, addition.args[::-1]):
            bias = producers.constant(other)
            if bias is not None and shape_of(output) == shape_of(data):
                return output, bias
    return data, 0


def channel_axes(layer: Call, rank: int) -> tuple[int | None, int]:
    """Where the output channels are in the layer's result, and in its weights."""
    if isinstance(op := layer.callee, Conv):
        return str(op.out_layout).index("C"), op.kernel_layout.index("O")
    return (rank - 1 if len(shape_of(layer.args[1]) or ()) == 2 else None), 1


def along(vector: NDArray[Any], axis: int | None, rank: int) -> NDArray[Any]:
    return vector.reshape([-1 if other == axis else 1 for other in range(rank)])
