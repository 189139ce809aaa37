"""Operators that put elements in order. Equal elements keep their order, and NaN is greatest."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from explorer import te
from explorer.ir.dtypes import is_float
from explorer.ir.types import TensorType, TupleType, Type
from explorer.ops import whole
from explorer.ops.attributes import DType
from explorer.ops.base import Example, ShapePreserving, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.layout import PermuteDims
from explorer.ops.reduce import Reduce
from explorer.ops.values import Array
from explorer.symbolic import Dim, spelled


def precedes(a: te.Scalar, b: te.Scalar) -> te.Scalar:
    if not is_float(a.dtype):
        return a < b
    return (a < b) | (te.intrinsic("isnan", b) & ~te.intrinsic("isnan", a))


class Sorter:
    """Writes the loops of a merge sort of `order`, which holds the positions up to `size`."""

    def __init__(self, steps: te.Procedure, size: Dim) -> None:
        self._steps, self._size = steps, te.const(size)
        self.order = steps.tensor((size,), "int64", "order")
        self._runs = steps.tensor((size,), "int64", "runs")
        self._next = steps.tensor((2,), "int64", "next")  # in the left run, and in the right

    def reset(self) -> None:
        with self._steps.loop(self._size) as i:
            self._steps.store(self.order, i, i)

    def sort(self, goes_first: Callable[[te.Scalar, te.Scalar], te.Scalar]) -> None:
        """Merge sorted runs in pairs, doubling their width until one is left."""
        steps, size, runs = self._steps, self._size, self._runs
        left, right = self._next[0], self._next[1]
        with steps.loop(64 - te.intrinsic("clz", te.maximum(size - 1, 1)), "level") as level:
            width = steps.let("width", te.const(1) << level)
            with steps.loop(size) as i:
                steps.store(runs, i, self.order[i])
            with steps.loop((size + 2 * width - 1) // (2 * width), "pair") as pair:
                start = steps.let("start", pair * 2 * width)
                middle = steps.let("middle", te.minimum(start + width, size))
                end = steps.let("end", te.minimum(middle + width, size))
                with steps.loop(2, "run") as run:
                    steps.store(self._next, run, te.if_then_else(run == 0, start, middle))
                with steps.loop(end - start, "k") as k:
                    overtakes = (right < end) & goes_first(runs[right], runs[left])
                    side = steps.let("side", ((left == middle) | overtakes).astype("int64"))
                    steps.store(self.order, start + k, runs[self._next[side]])
                    steps.store(self._next, side, self._next[side] + 1)


def sorted_positions(x: te.Tensor, axis: int, descending: bool = False) -> te.Tensor:
    axis %= x.ndim
    steps = te.Procedure()
    positions = steps.tensor(x.shape, "int64", "positions")
    sorter = Sorter(steps, x.shape[axis])
    with steps.grid(whole.replaced(x.shape, axis)) as line:

        def at(position: te.Scalar) -> list[te.Scalar]:
            return [*line[:axis], position, *line[axis:]]

        sorter.reset()
        sorter.sort(lambda i, j: precedes(*(x[at(k)] for k in ((j, i) if descending else (i, j)))))
        with steps.loop(x.shape[axis], "k") as k:
            steps.store(positions, at(k), sorter.order[k])
    return positions


def _argsort(x: Array, axis: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    from_the_end = np.argsort(np.flip(x, axis), axis, kind="stable")
    return np.asarray(x.shape[axis] - 1 - np.flip(from_the_end, axis))


@operator("sort")
class Sort(ShapePreserving):
    """The elements in order along `axis`."""

    axis: int = -1
    descending: bool = False

    examples = (Example((2, "n")), Example((9, 2), axis=0, descending=True, operand_dtype="int32"))

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        check.axis(self.axis, x.ndim)
        return x

    def reference(self, x: Array) -> Array:
        return np.take_along_axis(x, _argsort(x, self.axis, self.descending), self.axis)

    def compute(self, x: te.Tensor) -> te.Tensor:
        order = sorted_positions(x, self.axis, self.descending)
        return te.compute(x.shape, lambda *i: x[whole.replaced(i, self.axis, order[i])], "sorted")


@operator("argsort")
class ArgSort(ShapePreserving):
    """Where each element of the sorted tensor comes from."""

    axis: int = -1
    descending: bool = False
    dtype: DType = "int32"

    examples = Sort.examples

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        check.axis(self.axis, data.ndim)
        return self.infer_unranked(check, data)

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return TensorType(data.shape, self.dtype)

    def reference(self, data: Array) -> Array:
        return _argsort(data, self.axis, self.descending).astype(self.dtype)

    def compute(self, data: te.Tensor) -> te.Tensor:
        return whole.cast(sorted_positions(data, self.axis, self.descending), self.dtype)


@operator("topk")
class TopK(TensorOperator):
    """The `k` greatest or least elements along `axis`, and their positions; all if `k` is 0."""

    k: int = 1
    axis: int = -1
    ret_type: Literal["both", "values", "indices"] = "both"
    largest: bool = True
    dtype: DType = "int32"

    examples = (
        Example((2, "n"), k=3),
        Example((6, "n"), k=2, axis=0, ret_type="values", largest=False),
        Example((5,), k=0, ret_type="indices", dtype="int64"),
    )

    def chosen(self, values: Any, indices: Any) -> Any:
        return {"both": (values, indices), "values": values, "indices": indices}[self.ret_type]

    def kept(self, shape: tuple[Dim, ...]) -> tuple[Dim, ...]:
        size = shape[self.axis]
        return whole.replaced(
            shape, self.axis, spelled("min", self.k, size) if self.k > 0 else size
        )

    def infer(self, check: ShapeCheck, data: TensorType) -> Type:
        check.axis(self.axis, data.ndim)
        return self.infer_unranked(check, TensorType(self.kept(data.dims), data.dtype))

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> Type:
        result: Type | tuple[Type, ...] = self.chosen(data, TensorType(data.shape, self.dtype))
        return TupleType(result) if isinstance(result, tuple) else result

    def reference(self, data: Array) -> Any:
        first = np.arange(data.shape[self.axis])[: self.k if self.k > 0 else None]
        order = _argsort(data, self.axis, self.largest).take(first, self.axis)
        return self.chosen(np.take_along_axis(data, order, self.axis), order.astype(self.dtype))

    def compute(self, data: te.Tensor) -> Any:
        order, shape = sorted_positions(data, self.axis, self.largest), self.kept(data.shape)
        return self.chosen(
            te.compute(shape, lambda *i: data[whole.replaced(i, self.axis, order[i])], "values"),
            te.compute(shape, lambda *i: order[i].astype(self.dtype), "indices"),
        )


@operator("median")
class Median(Reduce):
    """The middle element, or the lower of two; NaN if any is. Along one axis, also its position."""

    def has_position(self) -> bool:
        return self.axis is not None and len(self.axis) == 1

    def with_position(self, value: TensorType) -> Any:
        return (
            TupleType((value, TensorType(value.shape, "int64"))) if self.has_position() else value
        )

    def infer(self, check: ShapeCheck, x: TensorType) -> Any:
        for axis in self.axes(x.ndim):
            check.at_least(x.dims[axis], 1, "there must be an element to choose")
        return self.with_position(super().infer(check, x))

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> Any:
        return self.with_position(super().infer_unranked(check, x))

    def lines(self, shape: tuple[Any, ...]) -> tuple[tuple[int, ...], tuple[Any, ...]]:
        """The transposition, and then the shape, that make the reduced axes one last axis."""
        axes = self.axes(len(shape))
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        outer = whole.reduced_shape(shape, axes, self.keepdims)
        return (*kept, *axes), (*outer, math.prod(shape[axis] for axis in axes))

    def reference(self, x: Array) -> Any:
        permutation, shape = self.lines(x.shape)
        lines = x.transpose(permutation).reshape(shape)
        order = np.argsort(lines, kind="stable")
        position = np.where(
            np.isnan(lines).any(-1), order[..., -1], order[..., (shape[-1] - 1) // 2]
        )
        value = np.take_along_axis(lines, position[..., None], -1)[..., 0]
        return (value, position) if self.has_position() else value

    def compute(self, x: te.Tensor) -> Any:
        permutation, shape = self.lines(x.shape)
        lines = whole.reshape(PermuteDims(permutation).compute(x), shape, "lines")
        order = sorted_positions(lines, -1)

        def chosen(*index: te.Index) -> te.Scalar:
            middle, last = order[*index, (shape[-1] - 1) // 2], order[*index, shape[-1] - 1]
            if not is_float(x.dtype):
                return middle
            return te.if_then_else(te.intrinsic("isnan", lines[*index, last]), last, middle)

        position = te.compute(shape[:-1], chosen, "position")
        value = te.compute(shape[:-1], lambda *i: lines[*i, position[i]], "median")
        return (value, position) if self.has_position() else value
