"""Reading the slices that vectors of indices name. An index out of range stops the run."""

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.gather import checked
from explorer.ops.sizes import require_at_least, require_rank
from explorer.ops.values import Array


@operator("gather_nd")
class GatherND(TensorOperator):
    """Each vector along the last axis of `indices` names a slice of `data`.

    The first `batch_dims` axes of the two go together.
    """

    batch_dims: int = 0

    needs_every_shape = True
    examples = (
        Example((3, 4, "n"), np.array([[2, 0], [1, 3], [0, 0]])),
        Example((2, 3, 2), np.array([[[2], [0]], [[1], [1]]]), batch_dims=1),
    )

    def infer(self, check: ShapeCheck, data: TensorType, indices: TensorType) -> TensorType:
        unranked, batch = self.infer_unranked(check, data, indices), self.batch_dims
        require_rank(indices, "indices", batch + 1, or_more=True)
        *places, depth = indices.dims
        if not isinstance(depth, int):
            return unranked
        if batch + depth > data.ndim:
            raise ShapeError(f"{data} has too few axes for vectors of {depth} indices.")
        for axis in range(batch):
            check.equal(data.dims[axis], places[axis], f"the batch axis {axis} must match")
        return TensorType((*places, *data.dims[batch + depth :]), data.dtype)

    def infer_unranked(
        self, check: ShapeCheck, data: TensorType, indices: TensorType
    ) -> TensorType:
        require_at_least("batch_dims", self.batch_dims, 0)
        check.integer(indices)
        return TensorType(dtype=data.dtype)

    def reference(self, data: Array, indices: Array) -> Array:
        batch, (*places, depth) = self.batch_dims, indices.shape
        result = np.empty((*places, *data.shape[batch + depth :]), data.dtype)
        if result.size:
            own = np.indices(places, sparse=True)[:batch]
            named = (checked(indices[..., k], data.shape[batch + k]) for k in range(depth))
            result[...] = data[*own, *named]
        return result

    def compute(self, data: te.Tensor, indices: te.Tensor) -> te.Tensor:
        batch, (*places, depth) = self.batch_dims, indices.shape
        assert isinstance(depth, int)

        def element(*index: te.Index) -> te.Scalar:
            place, inside = index[: len(places)], index[len(places) :]
            named = (indices[*place, k].astype("int64") for k in range(depth))
            return data[*place[:batch], *named, *inside]

        return te.compute((*places, *data.shape[batch + depth :]), element, "gather")
