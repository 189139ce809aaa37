"""Operators that make a tensor from nothing but its shape."""

import numpy as np

from explorer import te
from explorer.ir.types import ShapeType, TensorType
from explorer.ops.attributes import DType
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.values import Array
from explorer.symbolic import Dim


@operator("ones")
class Ones(TensorOperator):
    """A tensor of ones."""

    dtype: DType

    examples = (Example(("n", 3), dtype="float32"), Example((), dtype="int32"))

    def infer(self, check: ShapeCheck, shape: ShapeType) -> TensorType:
        return TensorType(shape.values, self.dtype)

    infer_unranked = infer

    def reference(self, shape: tuple[int, ...]) -> Array:
        return np.ones(shape, self.dtype)

    def compute(self, shape: tuple[Dim, ...]) -> te.Tensor:
        return te.compute(shape, lambda *_: te.const(1, self.dtype), "ones")
