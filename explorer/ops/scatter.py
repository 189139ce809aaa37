"""Writing updates into a copy of a tensor. They are applied in order, so the last one wins."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType
from explorer.ops import binary, whole
from explorer.ops.base import Example, ShapePreserving, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.gather import checked, from_either_end, require_within
from explorer.ops.precision import widen, widened
from explorer.ops.sizes import require_rank, require_shape
from explorer.ops.values import Array

Combine: TypeAlias = Callable[[Any, Any], Any]

# How the old element meets its update: in NumPy, and in a kernel.
REDUCTIONS: dict[str, tuple[Combine, Combine]] = {
    "update": (lambda _, new: new, lambda _, new: new),
    "add": (np.add, lambda old, new: old + new),
    "mul": (np.multiply, lambda old, new: old * new),
    "mean": (lambda a, b: binary.divide(a + b, np.array(2, a.dtype)), lambda a, b: (a + b) / 2),
    "min": (binary.minimum, te.minimum),
    "max": (binary.maximum, te.maximum),
}


class Scatter(ShapePreserving):
    reduction: str

    def infer_unranked(
        self, check: ShapeCheck, data: TensorType, indices: TensorType, updates: TensorType
    ) -> TensorType:
        check.integer(indices)
        check.same_dtype(data, updates)
        return data

    def apply(self, result: Array, target: Sequence[Any], update: Array) -> None:
        combine = REDUCTIONS[self.reduction][0]
        result[*target] = np.asarray(combine(widened(result[*target]), widened(update))).astype(
            result.dtype
        )

    def scatter(
        self,
        data: te.Tensor,
        updates: te.Tensor,
        target_of: Callable[[list[te.Scalar]], Sequence[te.Scalar]],
    ) -> te.Tensor:
        steps = te.Procedure()
        result = steps.tensor(data.shape, data.dtype, "scattered")
        with steps.grid(data.shape) as index:
            steps.store(result, index, data[index])
        with steps.grid(updates.shape) as index:
            target = target_of(index)
            combined = REDUCTIONS[self.reduction][1](widen(result[target]), widen(updates[index]))
            steps.store(result, target, combined)
        return result


def _position(index: Array, size: int) -> int:
    return int(checked(np.asarray(int(index) + size * (int(index) < 0)), size))


@operator("scatter_elements")
class ScatterElements(Scatter):
    """Each update goes to its own position, but to its index along `axis`.

    A negative index counts from the end. `mean` averages each update with what is there.
    """

    axis: int = 0
    reduction: Literal["update", "add", "mul", "mean", "min", "max"] = "update"

    examples = (
        Example((3, 4), np.array([[2, 0, -1], [2, 1, 0]]), (2, 3)),
        Example((2, 4), np.array([[3, 3], [0, 1]], "int32"), (2, 2), axis=-1, reduction="add"),
    )

    def infer(
        self, check: ShapeCheck, data: TensorType, indices: TensorType, updates: TensorType
    ) -> TensorType:
        require_within(check, indices, data, self.axis)
        require_shape(check, updates, "updates", indices.dims)
        return self.infer_unranked(check, data, indices, updates)

    def reference(self, data: Array, indices: Array, updates: Array) -> Array:
        result = data.copy()
        for index in np.ndindex(indices.shape):
            position = _position(indices[index], data.shape[self.axis])
            self.apply(result, whole.replaced(index, self.axis, position), updates[index])
        return result

    def compute(self, data: te.Tensor, indices: te.Tensor, updates: te.Tensor) -> te.Tensor:
        def target_of(index: list[te.Scalar]) -> Sequence[te.Scalar]:
            position = from_either_end(indices[index], data.shape[self.axis])
            return whole.replaced(index, self.axis, position)

        return self.scatter(data, updates, target_of)


@operator("scatter_nd")
class ScatterND(Scatter):
    """Each vector along the last axis of `indices` names a slice, which gets one update."""

    reduction: Literal["update", "add", "mul", "min", "max"] = "update"

    examples = (
        Example((4, "n"), np.array([[3], [0]]), (2, "n")),
        Example((3, 2), np.array([[2, 1], [0, 0], [2, 1]], "int32"), (3,), reduction="mul"),
    )

    def infer(
        self, check: ShapeCheck, data: TensorType, indices: TensorType, updates: TensorType
    ) -> TensorType:
        require_rank(indices, "indices", 1, or_more=True)
        *listed, depth = indices.dims
        check.at_least(data.ndim, depth, "the data must have an axis for each part of an index")
        if not isinstance(depth, int):
            known = len(listed) + data.ndim - updates.ndim
            if not 0 <= known <= data.ndim:
                raise ShapeError(f"no indices of rank {indices.ndim} fit the updates {updates}.")
            check.equal(depth, known, "an index must have a part for each axis that updates lack")
            depth = known
        require_shape(check, updates, "updates", (*listed, *data.dims[depth:]))
        return self.infer_unranked(check, data, indices, updates)

    def reference(self, data: Array, indices: Array, updates: Array) -> Array:
        result = data.copy()
        for index in np.ndindex(indices.shape[:-1]) if updates.size else ():
            self.apply(result, list(map(_position, indices[index], data.shape)), updates[index])
        return result

    def compute(self, data: te.Tensor, indices: te.Tensor, updates: te.Tensor) -> te.Tensor:
        listed = indices.ndim - 1

        def target_of(index: list[te.Scalar]) -> Sequence[te.Scalar]:
            named = enumerate(data.shape[: listed + data.ndim - updates.ndim])
            parts = [from_either_end(indices[*index[:listed], d], size) for d, size in named]
            return [*parts, *index[listed:]]

        return self.scatter(data, updates, target_of)
