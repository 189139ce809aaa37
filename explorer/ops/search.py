"""Operators whose result is as large as the data make it. One kernel counts, and another fills."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer import te
from explorer.ir.types import TensorType, TupleType, Type
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.sorting import Sorter, precedes
from explorer.ops.values import Array
from explorer.symbolic import Dim


@operator("nonzero")
class Nonzero(TensorOperator):
    """The indices of the elements that are not zero: a row for each axis, a column for each."""

    data_dependent = True
    examples = (Example(("n", 4), operand_dtype="bool"), Example(("n",)), Example(()))

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType((max(x.ndim, 1), check.unknown(at_most=math.prod(x.dims))), "int64")

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(None, "int64", 2)

    def reference(self, x: Array) -> Array:
        return np.stack(np.atleast_1d(x).nonzero()).astype("int64")

    def compute_size(self, x: te.Tensor) -> te.Tensor:
        return whole.reduce(
            "size", te.sum, x, range(x.ndim), False, lambda a: a.astype("bool").astype("int64")
        )

    def compute(self, x: te.Tensor, size: Dim) -> te.Tensor:
        steps = te.Procedure()
        indices = steps.tensor((max(x.ndim, 1), size), "int64", "indices")
        found = steps.tensor((), "int64", "found")
        steps.store(found, (), 0)
        with steps.grid(x.shape) as index, steps.when(x[index].astype("bool")):
            for axis, position in enumerate(index or [te.const(0)]):
                steps.store(indices, (axis, found[()]), position)
            steps.store(found, (), found[()] + 1)
        return indices


@operator("unique")
class Unique(TensorOperator):
    """The distinct elements, or slices along `axis`: sorted, or in order of first appearance.

    On request it also returns where each first appears, which of them each input is, and how often
    each appears. All NaNs count as one value.
    """

    sorted: bool = True
    return_index: bool = False
    return_inverse: bool = False
    return_counts: bool = False
    axis: int | None = None

    data_dependent = True
    examples = (
        Example(("n", 3), operand_dtype="int32"),
        Example(
            (9,),
            sorted=False,
            return_index=True,
            return_inverse=True,
            return_counts=True,
            operand_dtype="int32",
        ),
        Example((2, 9), return_counts=True, axis=1, operand_dtype="bool"),
        Example(("n",), return_index=True),
    )

    def requested(self, values: Any, *extras: Any) -> Any:
        wanted = (self.return_index, self.return_inverse, self.return_counts)
        chosen = tuple(extra for extra, is_wanted in zip(extras, wanted, strict=True) if is_wanted)
        return (values, *chosen) if chosen else values

    def infer(self, check: ShapeCheck, x: TensorType) -> Type:
        shape = (math.prod(x.dims),) if self.axis is None else x.dims
        axis = check.axis(self.axis or 0, len(shape))
        size = check.unknown(at_most=shape[axis])
        extras = (TensorType((n,), "int64") for n in (size, shape[axis], size))
        return _as_type(
            self.requested(TensorType(whole.replaced(shape, axis, size), x.dtype), *extras)
        )

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> Type:
        values = TensorType(None, x.dtype, 1) if self.axis is None else x
        return _as_type(self.requested(values, *[TensorType(None, "int64", 1)] * 3))

    def forgets(self, x: TensorType) -> bool:
        return True

    def reference(self, x: Array) -> Any:
        x, axis = (x.ravel(), 0) if self.axis is None else (x, self.axis)
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)  # unlike NaNs, they compare
        _, first, inverse, counts = np.unique(ranks, True, True, True, axis)
        order = np.arange(len(first)) if self.sorted else np.argsort(first)
        extras = (first[order], np.argsort(order)[inverse.ravel()], counts[order])
        return self.requested(x.take(first[order], axis), *(e.astype("int64") for e in extras))

    def leaders(self, steps: te.Procedure, x: te.Tensor, axis: int) -> tuple[te.Tensor, te.Tensor]:
        """The slices' sorted order, and for each slice the first that equals it."""
        size, across = x.shape[axis], whole.replaced(x.shape, axis)

        def read(position: te.Scalar, within: Sequence[te.Scalar]) -> te.Scalar:
            return x[*within[:axis], position, *within[axis:]]

        # Stable sorts by each element, from the last to the first, give the dictionary order.
        sorter = Sorter(steps, size)
        sorter.reset()
        with steps.grid(across) as forward:
            backward = [n - 1 - i for n, i in zip(across, forward, strict=True)]
            sorter.sort(lambda i, j: precedes(read(i, backward), read(j, backward)))

        order, leader = sorter.order, steps.tensor((size,), "int64", "leader")
        with steps.loop(size, "k") as k:
            here, before = (
                steps.let("here", order[k]),
                steps.let("before", order[te.maximum(k - 1, 0)]),
            )
            steps.store(leader, here, te.if_then_else(k == 0, here, leader[before]))
            with steps.grid(across) as i, steps.when(precedes(read(before, i), read(here, i))):
                steps.store(leader, here, here)
        return order, leader

    def compute_size(self, x: te.Tensor) -> te.Tensor:
        x, axis = (whole.flatten(x), 0) if self.axis is None else (x, self.axis % x.ndim)
        _, leader = self.leaders(te.Procedure(), x, axis)
        k = te.reduce_axis((0, x.shape[axis]), "k")
        return te.compute((), lambda: te.sum((leader[k] == k).astype("int64"), k), "size")

    def compute(self, x: te.Tensor, size: Dim) -> Any:
        x, axis = (whole.flatten(x), 0) if self.axis is None else (x, self.axis % x.ndim)
        steps = te.Procedure()
        order, leader = self.leaders(steps, x, axis)
        first, counts = (steps.tensor((size,), "int64", name) for name in ("first", "counts"))
        inverse = steps.tensor(order.shape, "int64", "inverse")
        found = steps.tensor((), "int64", "found")
        steps.store(found, (), 0)
        with steps.loop(x.shape[axis], "k") as k:  # in either order, a leader comes first
            here = steps.let("here", order[k] if self.sorted else k)
            with steps.when(leader[here] == here):
                steps.store(inverse, here, found[()])
                steps.store(first, found[()], here)
                steps.store(counts, found[()], 0)
                steps.store(found, (), found[()] + 1)
            steps.store(inverse, here, inverse[leader[here]])
            steps.store(counts, inverse[here], counts[inverse[here]] + 1)
        values = te.compute(
            whole.replaced(x.shape, axis, size),
            lambda *index: x[whole.replaced(index, axis, first[index[axis]])],
            "unique",
        )
        return self.requested(values, first, inverse, counts)


def _as_type(result: TensorType | tuple[TensorType, ...]) -> Type:
    return TupleType(result) if isinstance(result, tuple) else result
