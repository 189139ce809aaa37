"""Products of matrices."""

from typing import Any

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.attributes import DType
from explorer.ops.base import OPERATORS, Example, Shorthand, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.layout import PermuteDims
from explorer.ops.precision import converted, widen, working_dtype
from explorer.ops.sizes import require_rank
from explorer.ops.values import Array


@operator("matmul")
class Matmul(TensorOperator):
    """The matrix product, with NumPy's rules for vectors and for batches of matrices."""

    out_dtype: DType | None = None

    needs_every_shape = True
    examples = (
        Example(("m", "k"), ("k", "n")),
        Example((2, 1, "m", 3), (4, 3, "n")),
        Example(("k",), (2, "k", 3)),
        Example(("m", "k"), ("k",)),
        Example(("k",), ("k",)),
        Example((3, "k"), ("k", 2), operand_dtype="int8", out_dtype="int32"),
    )

    def infer(self, check: ShapeCheck, x1: TensorType, x2: TensorType) -> TensorType:
        if 0 in (x1.ndim, x2.ndim):
            raise ShapeError("an operand has rank 0.", hint="Scale by a number with R.multiply.")
        a, b = x1.dims, x2.dims
        check.equal(a[-1], b[-2:][0], "the inner dimensions must match")
        batch = check.broadcast_shapes(a[:-2], b[:-2])
        rows, columns = a[-2:-1], b[-1:] if len(b) > 1 else ()  # a vector lacks one of them
        return TensorType((*batch, *rows, *columns), self.out_dtype or check.same_dtype(x1, x2))

    def infer_unranked(self, check: ShapeCheck, x1: TensorType, x2: TensorType) -> TensorType:
        return TensorType(dtype=self.out_dtype or check.same_dtype(x1, x2))

    def reference(self, x1: Array, x2: Array) -> Array:
        dtype = self.out_dtype or x1.dtype
        a, b = (converted(x, working_dtype(str(dtype))) for x in (x1, x2))
        return np.asarray(np.matmul(a, b), dtype)

    def compute(self, x1: te.Tensor, x2: te.Tensor) -> te.Tensor:
        dtype = working_dtype(self.out_dtype or x1.dtype)
        batch = whole.broadcast_shape(x1.shape[:-2], x2.shape[:-2])
        rows, columns = x1.shape[-2:-1], x2.shape[-1:] if x2.ndim > 1 else ()
        k = te.reduce_axis((0, x1.shape[-1]), "k")

        def element(*index: te.Index) -> te.Reduction:
            outer, inner = index[: len(batch)], index[len(batch) :]
            a = x1[*whole.broadcast_index(x1.shape[:-2], outer), *inner[: len(rows)], k]
            b = x2[*whole.broadcast_index(x2.shape[:-2], outer), k, *inner[len(rows) :]]
            return te.sum(a.astype(dtype) * b.astype(dtype), k)

        product = te.compute((*batch, *rows, *columns), element, "matmul")
        return whole.cast(product, self.out_dtype or x1.dtype)


@operator("linear")
class Linear(Shorthand):
    """Short for `matmul(data, permute_dims(weight)) + bias`."""

    @staticmethod
    def expand(data: Any, weight: Any, bias: Any = None, out_dtype: Any = None) -> Call:
        product = Matmul.call(data, PermuteDims.call(weight), out_dtype)
        return product if bias is None else OPERATORS["add"].call(product, bias)


@operator("nn.linear")
class NNLinear(Linear):
    """Another name for `linear`."""


@operator("outer")
class Outer(TensorOperator):
    """The product of each element of one vector with each of another."""

    examples = (Example(("m",), ("n",)),)

    def infer(self, check: ShapeCheck, x1: TensorType, x2: TensorType) -> TensorType:
        require_rank(x1, "x1", 1)
        require_rank(x2, "x2", 1)
        return TensorType((*x1.dims, *x2.dims), check.same_dtype(x1, x2) or x1.dtype)

    def infer_unranked(self, check: ShapeCheck, x1: TensorType, x2: TensorType) -> TensorType:
        return TensorType(None, check.same_dtype(x1, x2), 2)

    def reference(self, x1: Array, x2: Array) -> Array:
        return np.outer(x1, x2)

    def compute(self, x1: te.Tensor, x2: te.Tensor) -> te.Tensor:
        def element(i: te.Index, j: te.Index) -> te.Scalar:
            return (widen(x1[i]) * widen(x2[j])).astype(x1.dtype)

        return te.compute((*x1.shape, *x2.shape), element, "outer")
