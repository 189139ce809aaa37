"""Running totals."""

import operator as python
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from explorer import te
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.attributes import DType
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import converted, widen, widened, working_dtype
from explorer.ops.sizes import product
from explorer.ops.values import Array


@dataclass(frozen=True, eq=False)
class Scan(TensorOperator):
    axis: int | None = None
    dtype: DType | None = None
    exclusive: bool = False

    on_arrays: ClassVar[np.ufunc]
    on_elements: ClassVar[Callable[..., te.Scalar]]
    examples = (
        Example(("n", 3)),
        Example((2, "n", 2), axis=1, exclusive=True),
        Example((2, 5), axis=-1, dtype="int32", operand_dtype="bool"),
    )

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        if self.axis is None:
            return TensorType((product(data.dims),), self.dtype or data.dtype)
        check.axis(self.axis, data.ndim)
        return TensorType(data.dims, self.dtype or data.dtype)

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return TensorType(None, self.dtype or data.dtype, 1 if self.axis is None else data.ndim)

    def reference(self, data: Array) -> Array:
        x = converted(data.ravel() if self.axis is None else data, self.dtype or data.dtype)
        axis, size = self.axis or 0, x.shape[self.axis or 0]
        started = np.insert(widened(x), 0, self.on_arrays.identity, axis)
        totals = self.on_arrays.accumulate(started, axis)
        return totals.take(np.arange(size) + (not self.exclusive), axis).astype(x.dtype)

    def compute(self, data: te.Tensor) -> te.Tensor:
        x, axis = (whole.flatten(data), 0) if self.axis is None else (data, self.axis % data.ndim)
        dtype = self.dtype or data.dtype
        steps = te.Procedure()
        result = steps.tensor(x.shape, dtype, self.name)
        running = steps.tensor((), working_dtype(dtype), "running")
        with steps.grid(whole.replaced(x.shape, axis)) as line:
            steps.store(running, (), self.on_arrays.identity)
            with steps.loop(x.shape[axis], "k") as k:
                at = [*line[:axis], k, *line[axis:]]
                before = steps.let("before", running[()])
                steps.store(running, (), type(self).on_elements(before, widen(x[at].astype(dtype))))
                steps.store(result, at, before if self.exclusive else running[()])
        return result


@operator("cumsum")
class CumSum(Scan):
    """The sum so far along `axis`, or through the flattened tensor.

    If `exclusive`, each element is left out of its own total.
    """

    on_arrays, on_elements = np.add, python.add


@operator("cumprod")
class CumProd(Scan):
    """The product so far; otherwise like `cumsum`."""

    on_arrays, on_elements = np.multiply, python.mul
