"""Operators that compare one index with another: the identity, its rows, and triangles."""

from typing import Any

import numpy as np

from explorer import te
from explorer.ir.scalar import Expr
from explorer.ir.types import ShapeType, TensorType
from explorer.ops import whole
from explorer.ops.attributes import DType
from explorer.ops.base import Example, ShapePreserving, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.create import ZERO, of_shape
from explorer.ops.operands import to_dim
from explorer.ops.sizes import require_rank
from explorer.ops.values import Array


@operator("eye")
class Eye(TensorOperator):
    """An `n` by `m` matrix with ones on the diagonal, moved up by `k`. By default it is square."""

    dtype: DType = "float32"

    examples = (Example("n"), Example(3, "n", -1, dtype="int32"))

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"m": given["n"]} if given["m"] is None else {}

    def infer(
        self, check: ShapeCheck, n: Expr, m: Expr | None = None, k: Expr = ZERO
    ) -> TensorType:
        to_dim(k)
        return of_shape(check, ShapeType((to_dim(n), to_dim(m))), self.dtype)

    def reference(self, n: np.integer[Any], m: np.integer[Any], k: np.integer[Any]) -> Array:
        return np.eye(int(n), int(m), int(k), self.dtype)

    def compute(self, n: te.Scalar, m: te.Scalar, k: te.Scalar) -> te.Tensor:
        shape = (to_dim(n.expr), to_dim(m.expr))
        return te.compute(shape, lambda i, j: (j - i == k).astype(self.dtype), "eye")


@operator("one_hot")
class OneHot(TensorOperator):
    """Adds an axis of size `depth`, with `on_value` at each index and `off_value` elsewhere."""

    depth: int
    axis: int = -1

    examples = (
        Example(np.array([[2, 0], [-1, 7]], "int32"), 1.0, 0.5, depth=3),
        Example(np.array([2, 0]), 5, 0, depth=4, axis=0),
    )

    def infer(
        self, check: ShapeCheck, indices: TensorType, on_value: Expr, off_value: Expr
    ) -> TensorType:
        dtype = self.infer_unranked(check, indices, on_value, off_value).dtype
        axis = check.axis(self.axis, indices.ndim + 1)
        return TensorType((*indices.dims[:axis], self.depth, *indices.dims[axis:]), dtype)

    def infer_unranked(self, check: ShapeCheck, indices: TensorType, *values: Expr) -> TensorType:
        check.integer(indices)
        check.at_least(self.depth, 1, "the depth must be positive")
        return TensorType(dtype=check.same_dtype(*(TensorType((), x.dtype) for x in values)))

    def reference(self, indices: Array, on_value: Array, off_value: Array) -> Array:
        hot = np.where(indices[..., None] == np.arange(self.depth), on_value, off_value)
        return np.moveaxis(hot, -1, self.axis)

    def compute(self, indices: te.Tensor, on_value: te.Scalar, off_value: te.Scalar) -> te.Tensor:
        def element(*index: te.Index) -> te.Scalar:
            is_hot = indices[whole.replaced(index, self.axis)].astype("int64") == index[self.axis]
            return te.if_then_else(is_hot, on_value, off_value)

        result = self.infer(ShapeCheck(), TensorType(indices.shape), on_value.expr, off_value.expr)
        return te.compute(result.dims, element, "one_hot")


class Triangle(ShapePreserving):
    examples = (Example(("n", "m")), Example((2, 4, 3), -1), Example((4, 4), 1))

    def infer(self, check: ShapeCheck, x: TensorType, k: Expr = ZERO) -> TensorType:
        require_rank(x, "x", 2, or_more=True)
        check.integer(TensorType((), k.dtype))
        return x


@operator("tril")
class Tril(Triangle):
    """Zeroes what is above the diagonal, moved up by `k`, in the last two axes."""

    def reference(self, x: Array, k: int) -> Array:
        return np.tril(x, k)

    def compute(self, x: te.Tensor, k: te.Scalar) -> te.Tensor:
        return te.compute(x.shape, lambda *i: _kept_if(i[-1] - i[-2] <= k, x[i]), "tril")


@operator("triu")
class Triu(Triangle):
    """Zeroes what is below the diagonal, moved up by `k`, in the last two axes."""

    def reference(self, x: Array, k: int) -> Array:
        return np.triu(x, k)

    def compute(self, x: te.Tensor, k: te.Scalar) -> te.Tensor:
        return te.compute(x.shape, lambda *i: _kept_if(i[-1] - i[-2] >= k, x[i]), "triu")


def _kept_if(condition: te.Scalar, value: te.Scalar) -> te.Scalar:
    return te.if_then_else(condition, value, te.const(0, value.dtype))
