"""Operators that combine the elements along some axes."""

from dataclasses import dataclass

import numpy as np

from explorer import te
from explorer.ir.dtypes import integer_range
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.values import Array


@dataclass(frozen=True, eq=False)
class Reduce(TensorOperator):
    axis: tuple[int, ...] | None = None
    keepdims: bool = False

    examples = (
        Example(("n", 5)),
        Example(("n", 3, "m"), axis=[0, -1], keepdims=True),
        Example(("n", "m"), axis=1, operand_dtype="int32"),
    )

    def axes(self, ndim: int) -> tuple[int, ...]:
        return tuple(range(ndim)) if self.axis is None else ShapeCheck().axes(self.axis, ndim)

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(whole.reduced_shape(x.dims, self.axes(x.ndim), self.keepdims), x.dtype)

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(() if self.axis is None and not self.keepdims else None, x.dtype)


@operator("sum")
class Sum(Reduce):
    """The sum along `axis`, or of everything."""

    def reference(self, x: Array) -> Array:
        return np.asarray(x.sum(self.axis, dtype=x.dtype, keepdims=self.keepdims))

    def compute(self, x: te.Tensor) -> te.Tensor:
        return whole.reduce("sum", te.sum, x, self.axes(x.ndim), self.keepdims)


@operator("max")
class Max(Reduce):
    """The greatest element along `axis`; of no elements, the lowest value of the dtype."""

    def reference(self, x: Array) -> Array:
        lowest = -np.inf if x.dtype.kind == "f" else integer_range(x.dtype.name)[0]
        return np.asarray(x.max(self.axis, keepdims=self.keepdims, initial=lowest))

    def compute(self, x: te.Tensor) -> te.Tensor:
        return whole.reduce("max", te.max, x, self.axes(x.ndim), self.keepdims)
