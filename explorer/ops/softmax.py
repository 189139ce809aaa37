"""Turning scores into probabilities."""

from dataclasses import dataclass

import numpy as np

from explorer import te
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, ShapePreserving, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import widen, widened
from explorer.ops.values import Array


@dataclass(frozen=True, eq=False)
class AlongAxis(ShapePreserving):
    axis: int = -1

    examples = (Example(("m", "n")), Example((2, "n", 3), axis=1))

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        check.floating(data)
        check.axis(self.axis, data.ndim)
        return data

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> TensorType:
        check.floating(data)
        return data


def _below_peak(data: Array, axis: int) -> Array:
    return np.asarray(widened(data) - data.max(axis, keepdims=True, initial=-np.inf))


@operator("nn.softmax")
class Softmax(AlongAxis):
    """Exponentials scaled to sum to one along `axis`."""

    def reference(self, data: Array) -> Array:
        e = np.exp(_below_peak(data, self.axis))
        return np.asarray(e / e.sum(self.axis, keepdims=True), data.dtype)

    def compute(self, data: te.Tensor) -> te.Tensor:
        axes = [self.axis % data.ndim]
        # Subtracting the maximum keeps exp from overflowing.
        peak = whole.reduce("peak", te.max, data, axes, True, widen)
        e = whole.elementwise("exp", lambda x, top: te.exp(widen(x) - top), data, peak)
        total = whole.sum(e, axes, True, "total")
        share = whole.elementwise("share", lambda t: 1 / t, total)  # one division for each row
        return whole.elementwise("softmax", lambda x, s: (x * s).astype(data.dtype), e, share)


@operator("nn.log_softmax")
class LogSoftmax(AlongAxis):
    """The logarithm of `nn.softmax`, which stays finite where that underflows."""

    def reference(self, data: Array) -> Array:
        x = _below_peak(data, self.axis)
        is_first_peak = (x == 0) & (np.cumsum(x == 0, self.axis) == 1)
        others = np.where(is_first_peak, 0, np.exp(x)).sum(self.axis, keepdims=True)
        return np.asarray(x - np.log1p(others), data.dtype)

    def compute(self, data: te.Tensor) -> te.Tensor:
        axes = [self.axis % data.ndim]
        peak = whole.reduce("peak", te.max, data, axes, True, widen)
        gap = whole.elementwise("gap", lambda x, top: widen(x) - top, data, peak)
        # The peak's own term is 1, and would swamp the others. So log1p gets the sum without it.
        e = whole.elementwise("exp", lambda x: te.if_then_else(x == 0, 0, te.exp(x)), gap)
        rest = whole.sum(e, axes, True, "rest")
        ties = whole.reduce("ties", te.sum, gap, axes, True, lambda x: (x == 0).astype(x.dtype))
        offset = whole.elementwise(
            "log_total", lambda r, n: te.intrinsic("log1p", r + (n - 1)), rest, ties
        )

        def element(x: te.Scalar, top: te.Scalar, log_total: te.Scalar) -> te.Scalar:
            return (widen(x) - top - log_total).astype(data.dtype)

        return whole.elementwise("log_softmax", element, data, peak, offset)
