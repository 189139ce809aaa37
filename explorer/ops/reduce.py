"""Operators that combine the elements along some axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from explorer import te
from explorer.ir.dtypes import is_float, limits
from explorer.ir.graph import Operand, Var
from explorer.ir.types import ShapeType, TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import widen, widened
from explorer.ops.sizes import require_broadcast
from explorer.ops.values import Array
from explorer.symbolic import Dim


@dataclass(frozen=True, eq=False)
class Reduce(TensorOperator):
    axis: tuple[int, ...] | None = None
    keepdims: bool = False

    examples: ClassVar[tuple[Example, ...]] = (
        Example(("n", 5)),
        Example(("n", 3, "m"), axis=[0, -1], keepdims=True),
        Example(("n", 3), axis=1, operand_dtype="int32"),
        Example(()),
    )

    def axes(self, ndim: int) -> tuple[int, ...]:
        return tuple(range(ndim)) if self.axis is None else ShapeCheck().axes(self.axis, ndim)

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(whole.reduced_shape(x.dims, self.axes(x.ndim), self.keepdims), x.dtype)

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(() if self.axis is None and not self.keepdims else None, x.dtype)

    def forgets(self, x: TensorType) -> bool:
        return x.shape is None and self.keepdims and self.axis is not None


@operator("sum")
class Sum(Reduce):
    """The sum along `axis`, or of everything."""

    def reference(self, x: Array) -> Array:
        return np.asarray(widened(x).sum(self.axis, keepdims=self.keepdims)).astype(x.dtype)

    def compute(self, x: te.Tensor) -> te.Tensor:
        return whole.cast(whole.sum(x, self.axes(x.ndim), self.keepdims), x.dtype)


@operator("prod")
class Prod(Reduce):
    """The product along `axis`, or of everything."""

    def reference(self, x: Array) -> Array:
        return np.asarray(widened(x).prod(self.axis, keepdims=self.keepdims)).astype(x.dtype)

    def compute(self, x: te.Tensor) -> te.Tensor:
        product = whole.reduce("prod", te.prod, x, self.axes(x.ndim), self.keepdims, widen)
        return whole.cast(product, x.dtype)


@operator("max")
class Max(Reduce):
    """The greatest element along `axis`; of no elements, the lowest value of the dtype."""

    def reference(self, x: Array) -> Array:
        return np.asarray(x.max(self.axis, keepdims=self.keepdims, initial=limits(x.dtype.name)[0]))

    def compute(self, x: te.Tensor) -> te.Tensor:
        return whole.reduce("max", te.max, x, self.axes(x.ndim), self.keepdims)


@operator("min")
class Min(Reduce):
    """The least element along `axis`; of no elements, the highest value of the dtype."""

    def reference(self, x: Array) -> Array:
        return np.asarray(x.min(self.axis, keepdims=self.keepdims, initial=limits(x.dtype.name)[1]))

    def compute(self, x: te.Tensor) -> te.Tensor:
        return whole.reduce("min", te.min, x, self.axes(x.ndim), self.keepdims)


@dataclass(frozen=True, eq=False)
class ArgReduce(TensorOperator):
    axis: int | None = None
    keepdims: bool = False

    extreme: ClassVar[type[Max | Min]]
    examples = (
        Example((3, 5)),
        Example(("n", 9, "m"), axis=1, keepdims=True, operand_dtype="int32"),
        Example((), keepdims=True),
    )

    def reduction(self) -> Max | Min:
        return self.extreme(None if self.axis is None else (self.axis,), self.keepdims)

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        for axis in self.reduction().axes(x.ndim):
            check.at_least(x.dims[axis], 1, "there must be an element to choose")
        return TensorType(self.reduction().infer(check, x).shape, "int64")

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(self.reduction().infer_unranked(check, x).shape, "int64")

    def forgets(self, x: TensorType) -> bool:
        return self.reduction().forgets(x)

    def compute(self, x: te.Tensor) -> te.Tensor:
        axes = self.reduction().axes(x.ndim)
        best = self.extreme(axes, keepdims=True).compute(x)

        def position_if_best(index: list[te.Index]) -> te.Scalar:
            is_best = x[index] == best[whole.at_kept(index, axes)]
            if is_float(x.dtype):
                is_best |= te.intrinsic("isnan", x[index])
            position = whole.flat_position([index[d] for d in axes], [x.shape[d] for d in axes])
            return te.if_then_else(is_best, position, limits("int64")[1])

        return whole.reduce_over(self.name, te.min, x.shape, axes, self.keepdims, position_if_best)


@operator("argmax")
class ArgMax(ArgReduce):
    """The position of the first greatest element, or of the first NaN."""

    extreme = Max

    def reference(self, x: Array) -> Array:
        return np.asarray(np.argmax(x, self.axis, keepdims=self.keepdims), "int64")


@operator("argmin")
class ArgMin(ArgReduce):
    """The position of the first least element, or of the first NaN."""

    extreme = Min

    def reference(self, x: Array) -> Array:
        return np.asarray(np.argmin(x, self.axis, keepdims=self.keepdims), "int64")


@operator("collapse_sum_to")
class CollapseSumTo(TensorOperator):
    """Sums over the axes that broadcasting from `shape` would have added or stretched."""

    examples = (Example((2, "n", 3), ("n", 1)), Example(("n", 3), ()), Example((4, 3), (1, 3)))

    def infer(self, check: ShapeCheck, data: TensorType, shape: ShapeType) -> TensorType:
        require_broadcast(check, shape.dims, data.dims)
        return TensorType(shape.dims, data.dtype)

    def infer_unranked(self, check: ShapeCheck, data: TensorType, shape: ShapeType) -> TensorType:
        return TensorType(shape.values, data.dtype, shape.ndim)

    def reference(self, data: Array, shape: Sequence[int]) -> Array:
        padded = (*[1] * (data.ndim - len(shape)), *shape)
        axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
        return Sum(axes).reference(data).reshape(shape)

    def compute(self, data: te.Tensor, shape: Sequence[Dim]) -> te.Tensor:
        added = data.ndim - len(shape)

        def element(*index: te.Index) -> te.Reduction:
            position: list[te.Scalar] = []
            summed: list[te.Index] = []
            for axis, size in enumerate(data.shape):
                kept = shape[axis - added] if axis >= added else 1
                if axis >= added and kept == size:
                    position.append(index[axis - added])
                    continue
                # Whether `kept` is 1 or `size`, this visits what collapses into one element.
                summed.append(te.reduce_axis((0, size - kept + 1), "r"))
                position.append(summed[-1] if kept == 1 else summed[-1] + index[axis - added])
            return te.sum(widen(data[position]), summed)

        return whole.cast(te.compute(shape, element, "collapse_sum"), data.dtype)


@operator("collapse_sum_like")
class CollapseSumLike(TensorOperator):
    """`collapse_sum_to` the shape of `collapse_target`."""

    examples = (Example((2, "n", 3), ("n", 1)),)

    def infer(self, check: ShapeCheck, data: TensorType, collapse_target: TensorType) -> TensorType:
        return CollapseSumTo().infer(check, data, ShapeType(collapse_target.dims))

    def infer_unranked(self, check: ShapeCheck, data: TensorType, like: TensorType) -> TensorType:
        return TensorType(like.shape, data.dtype, like.ndim)

    def shape_var(self, args: tuple[Operand, ...], views: list[TensorType]) -> Var | None:
        return views[1].shape_var

    def reference(self, data: Array, like: Array) -> Array:
        return CollapseSumTo().reference(data, like.shape)

    def compute(self, data: te.Tensor, like: te.Tensor) -> te.Tensor:
        return CollapseSumTo().compute(data, like.shape)
