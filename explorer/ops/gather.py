"""Reading the elements that a tensor of indices names. An index out of range stops the run."""

from typing import Literal

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import UNKNOWN_RANK, TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.operands import TensorOrScalar, as_tensor
from explorer.ops.sizes import require_rank
from explorer.ops.values import Array
from explorer.symbolic import Dim


def checked(indices: Array, size: int) -> Array:
    """Unlike in NumPy, a negative index is out of range."""
    outside = (indices < 0) | (indices >= size)
    if outside.any():
        raise IndexError(f"index {indices[outside].flat[0]} is outside an axis of size {size}")
    return indices.astype("int64")


def from_either_end(index: te.Scalar, size: Dim) -> te.Scalar:
    position = index.astype("int64")
    return te.if_then_else(position < 0, position + size, position)


@operator("take")
class Take(TensorOperator):
    """The slices at `indices` along `axis`, which a vector may omit.

    An index out of range is an error in mode `fast`. The other modes wrap it, clip it or give NaN.
    """

    axis: int | None = None
    mode: Literal["fast", "wrap", "clip", "nan"] = "fast"

    needs_every_shape = True
    examples = (
        Example(("n", 4, 2), np.array([[3, 0], [1, 1]], "int32"), axis=1),
        Example((4, "n"), 2, axis=0),
        Example((4,), np.array([-5, -1, 2, 4]), mode="wrap"),
        Example(("n", 4), np.array([-5, -1, 2, 4]), axis=-1, mode="clip"),
        Example(("n",), np.array([-1, 0, 2, 9]), mode="nan"),
    )

    def infer(self, check: ShapeCheck, x: TensorType, indices: TensorOrScalar) -> TensorType:
        self.infer_unranked(check, x, indices)
        axis = check.axis(self.axis or 0, x.ndim)
        return TensorType(whole.replaced(x.dims, axis, *as_tensor(indices).dims), x.dtype)

    def infer_unranked(
        self, check: ShapeCheck, x: TensorType, indices: TensorOrScalar
    ) -> TensorType:
        check.integer(as_tensor(indices))
        if self.mode == "nan":
            check.floating(x)
        if self.axis is None and x.ndim not in (1, UNKNOWN_RANK):
            raise ShapeError(f"only a vector may omit `axis`, but this is {x}.")
        return TensorType(dtype=x.dtype)

    def reference(self, x: Array, indices: Array) -> Array:
        axis, wanted = (self.axis or 0) % x.ndim, np.asarray(indices, "int64")
        size = x.shape[axis]
        if 0 in whole.replaced(x.shape, axis, wanted.size):
            return np.empty(whole.replaced(x.shape, axis, *wanted.shape), x.dtype)
        if self.mode == "nan":
            nan = np.full(whole.replaced(x.shape, axis, 1), np.nan, x.dtype)
            x = np.concatenate([x, nan], axis)
            wanted = np.where((wanted >= 0) & (wanted < size), wanted, size)
        elif self.mode != "fast" and size:
            wanted = wanted % size if self.mode == "wrap" else wanted.clip(0, size - 1)
        return np.asarray(x.take(checked(np.asarray(wanted), x.shape[axis]), axis))

    def compute(self, x: te.Tensor, indices: te.Tensor | te.Scalar) -> te.Tensor:
        axis = (self.axis or 0) % x.ndim
        size, shape = x.shape[axis], indices.shape if isinstance(indices, te.Tensor) else ()

        def element(*index: te.Index) -> te.Scalar:
            middle, after = index[axis : axis + len(shape)], index[axis + len(shape) :]
            i = (indices[middle] if isinstance(indices, te.Tensor) else indices).astype("int64")
            if self.mode == "wrap":
                i = i % size
            elif self.mode == "clip":
                i = te.minimum(te.maximum(i, 0), size - 1)
            value = x[*index[:axis], i, *after]
            if self.mode == "nan":
                return te.if_then_else((i >= 0) & (i < size), value, np.nan)
            return value

        return te.compute(whole.replaced(x.shape, axis, *shape), element, "take")


@operator("gather_elements")
class GatherElements(TensorOperator):
    """Each element is read at its own position, but at its index along `axis`."""

    axis: int = 0

    examples = (Example((3, 4), np.array([[3, 0, 1], [1, 1, 2]]), axis=1),)

    def infer(self, check: ShapeCheck, data: TensorType, indices: TensorType) -> TensorType:
        check.integer(indices)
        require_within(check, indices, data, self.axis)
        return TensorType(indices.dims, data.dtype)

    def reference(self, data: Array, indices: Array) -> Array:
        own = np.indices(indices.shape, sparse=True)
        picked: Array = data[
            whole.replaced(own, self.axis, checked(indices, data.shape[self.axis]))
        ]
        return picked

    def compute(self, data: te.Tensor, indices: te.Tensor) -> te.Tensor:
        return te.compute(
            indices.shape,
            lambda *index: data[whole.replaced(index, self.axis, indices[index].astype("int64"))],
            "gather",
        )


def require_within(check: ShapeCheck, indices: TensorType, data: TensorType, axis: int) -> None:
    """Require that, except along `axis`, every position in `indices` is one in `data`."""
    require_rank(indices, "indices", data.ndim)
    for other in whole.replaced(range(data.ndim), check.axis(axis, data.ndim)):
        why = f"along axis {other}, the data must be as long as the indices"
        check.at_least(data.dims[other], indices.dims[other], why)
