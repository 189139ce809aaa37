"""Turning scores into probabilities."""

import numpy as np

from explorer import te
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.values import Array


@operator("nn.softmax")
class Softmax(TensorOperator):
    """Exponentials scaled to sum to one along `axis`."""

    axis: int = -1

    examples = (Example(("m", "n")), Example((2, "n", 3), axis=1))

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        check.floating(data)
        check.axis(self.axis, data.ndim)
        return data

    def reference(self, data: Array) -> Array:
        e = np.exp(data - data.max(self.axis, keepdims=True, initial=-np.inf))
        return np.asarray(e / e.sum(self.axis, keepdims=True))

    def compute(self, data: te.Tensor) -> te.Tensor:
        axes = [self.axis % data.ndim]
        # Subtracting the maximum keeps exp from overflowing.
        peak = whole.reduce("peak", te.max, data, axes, keepdims=True)
        e = whole.elementwise("exp", lambda x, top: te.exp(x - top), data, peak)
        total = whole.reduce("total", te.sum, e, axes, keepdims=True)
        return whole.elementwise("softmax", lambda x, whole_sum: x / whole_sum, e, total)
