"""The nonlinear functions between the layers of a network."""

import math
from typing import Any

import numpy as np

from explorer import te
from explorer.ir.graph import Call
from explorer.ir.types import TensorType, TupleType
from explorer.ops import binary, whole
from explorer.ops.base import Example, ShapePreserving, Shorthand, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.elementwise import Activation, Unary, row
from explorer.ops.precision import widen, widened
from explorer.ops.sizes import require_broadcast, require_rank
from explorer.ops.unary import Clip, erf, sigmoid
from explorer.ops.values import Array

# Below this, every gate is exactly zero. Stopping here avoids `-inf * 0`, which is NaN.
GATE_CLOSED = -1000.0

GELU_SLOPE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _gated(x: Array, gate: Array) -> Array:
    return np.where(x == -np.inf, -0.0, x * gate)


def _gelu(x: te.Scalar) -> te.Scalar:
    return te.maximum(x, GATE_CLOSED) * (0.5 + te.intrinsic("erf", x * math.sqrt(0.5)) * 0.5)


def _gelu_tanh(x: te.Scalar) -> te.Scalar:
    inner = GELU_SLOPE * x * (1 + GELU_CUBIC * x * x)
    return te.maximum(x, GATE_CLOSED) * (0.5 + te.intrinsic("tanh", inner) * 0.5)


row(
    "nn.gelu",
    Activation,
    "`x` times the probability that a standard normal value is below it.",
    lambda x: _gated(x, (1 + erf(x / math.sqrt(2))) / 2),
    _gelu,
)
row(
    "nn.gelu_tanh",
    Activation,
    "The approximation of `nn.gelu` by `tanh`.",
    lambda x: _gated(x, (1 + np.tanh(GELU_SLOPE * (x + GELU_CUBIC * x**3))) / 2),
    _gelu_tanh,
)
row(
    "nn.silu",
    Activation,
    "`x * sigmoid(x)`.",
    lambda x: _gated(x, sigmoid(x)),
    lambda x: te.maximum(x, GATE_CLOSED) * te.intrinsic("sigmoid", x),
)
row(
    "nn.selu",
    Activation,
    "The scaled exponential linear unit.",
    lambda x: SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.expm1(x), x),
    lambda x: SELU_SCALE * te.if_then_else(x < 0, SELU_ALPHA * (te.exp(x) - 1), x),
)


@operator("nn.relu")
class Relu(Unary):
    """Zero in place of negatives."""

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return data

    @staticmethod
    def on_arrays(x: Array) -> Array:
        return binary.maximum(x, 0)

    @staticmethod
    def on_elements(x: te.Scalar) -> te.Scalar:
        return te.maximum(x, 0)


@operator("nn.relu6")
class Relu6(Shorthand):
    """Short for `clip(data, 0, 6)`."""

    @staticmethod
    def expand(data: Any) -> Call:
        return Clip.call(data, 0, 6)


@operator("nn.leakyrelu")
class LeakyRelu(Activation):
    """Scales the negatives by `alpha`."""

    alpha: float = 0.01

    examples = (Example(("n", 5)), Example((7,), alpha=1.5))

    def reference(self, *operands: Array) -> Array:
        (x,) = operands
        return np.where(x > 0, x, x * self.alpha)

    def compute(self, *operands: te.Tensor) -> te.Tensor:
        return whole.elementwise(
            "leakyrelu", lambda x: te.if_then_else(x > 0, x, x * self.alpha), *operands
        )


@operator("nn.softplus")
class Softplus(Activation):
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` is above `threshold`."""

    beta: float = 1.0
    threshold: float = 20.0

    examples = (Example(("n", 5)), Example((7,), beta=2.0, threshold=1.0))

    def reference(self, *operands: Array) -> Array:
        x = widened(operands[0])
        smooth = np.logaddexp(self.beta * x, 0) / self.beta
        return np.where(self.beta * x > self.threshold, x, smooth).astype(operands[0].dtype)

    def compute(self, *operands: te.Tensor) -> te.Tensor:
        def element(x: te.Scalar) -> te.Scalar:
            scaled = widen(x) * self.beta
            smooth = binary.log_add_exp(scaled, te.const(0, scaled.dtype)) / self.beta
            return te.if_then_else(scaled > self.threshold, x, smooth.astype(x.dtype))

        return whole.elementwise("softplus", element, *operands)


@operator("nn.prelu")
class PRelu(ShapePreserving):
    """Scales the negatives by the `alpha` of their position along `axis`."""

    axis: int = 1

    examples = (Example(("n", 3, 2), (3,)), Example((2, "n"), (1,), axis=-1))

    def infer(self, check: ShapeCheck, data: TensorType, alpha: TensorType) -> TensorType:
        check.floating(data)
        check.same_dtype(data, alpha)
        require_rank(alpha, "alpha", 1)
        require_broadcast(check, alpha.dims, [data.dims[check.axis(self.axis, data.ndim)]])
        return data

    def reference(self, data: Array, alpha: Array) -> Array:
        slopes = alpha.reshape(whole.replaced([1] * data.ndim, self.axis, alpha.size))
        return np.where(data > 0, data, data * slopes)

    def compute(self, data: te.Tensor, alpha: te.Tensor) -> te.Tensor:
        def element(*index: te.Index) -> te.Scalar:
            slope = alpha[whole.broadcast_index(alpha.shape, [index[self.axis]])]
            return te.if_then_else(data[index] > 0, data[index], data[index] * slope)

        return te.compute(data.shape, element, "prelu")


@operator("nn.dropout")
class Dropout(TensorOperator):
    """As at inference time, whatever the `rate`: the data, and a mask of ones."""

    rate: float = 0.5

    examples = (Example(("n", 3)),)

    def infer(self, check: ShapeCheck, data: TensorType) -> TupleType:
        return TupleType((data, data))

    infer_unranked = infer

    def reference(self, data: Array) -> tuple[Array, Array]:
        return data.copy(), np.ones_like(data)

    def compute(self, data: te.Tensor) -> tuple[te.Tensor, te.Tensor]:
        return data, te.compute(data.shape, lambda *_: te.const(1, data.dtype), "mask")
