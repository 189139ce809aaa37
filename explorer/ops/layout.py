"""Operators that move elements without changing them."""

import math
from typing import Literal

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import ShapeType, TensorType
from explorer.ops import whole
from explorer.ops.base import Example, ShapePreserving, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import converted
from explorer.ops.sizes import require_at_least, require_broadcast, tidy_product
from explorer.ops.values import Array
from explorer.symbolic import Dim


@operator("permute_dims")
class PermuteDims(TensorOperator):
    """Reorders the axes; by default, reverses them."""

    axes: tuple[int, ...] | None = None

    examples = (Example(("m", "n")), Example((2, "n", 3), axes=[1, -1, 0]))

    def order(self, ndim: int) -> tuple[int, ...]:
        if self.axes is None:
            return tuple(reversed(range(ndim)))
        if len(self.axes) != ndim:
            raise ShapeError(f"{len(self.axes)} axes are listed for a tensor of rank {ndim}.")
        return ShapeCheck().axes(self.axes, ndim)

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(tuple(x.dims[axis] for axis in self.order(x.ndim)), x.dtype)

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> TensorType:
        ndim = x.ndim if self.axes is None else len(self.order(len(self.axes)))
        return TensorType(None, x.dtype, ndim)

    def reference(self, x: Array) -> Array:
        return x.transpose(self.axes)

    def compute(self, x: te.Tensor) -> te.Tensor:
        order = self.order(x.ndim)
        return te.compute(
            [x.shape[axis] for axis in order],
            lambda *index: x[[index[order.index(axis)] for axis in range(x.ndim)]],
            "transpose",
        )


@operator("broadcast_to")
class BroadcastTo(TensorOperator):
    """Repeats `x` along new leading axes, and along its axes of size 1."""

    examples = (Example(("n", 1), (2, "n", "m")), Example((), (3,)))

    def infer(self, check: ShapeCheck, x: TensorType, shape: ShapeType) -> TensorType:
        for size in shape.dims:
            check.at_least(size, 0, "a size must not be negative")
        require_broadcast(check, x.dims, shape.dims)
        return TensorType(shape.dims, x.dtype)

    def infer_unranked(self, check: ShapeCheck, x: TensorType, shape: ShapeType) -> TensorType:
        return TensorType(shape.values, x.dtype, shape.ndim)

    def reference(self, x: Array, shape: tuple[int, ...]) -> Array:
        return np.broadcast_to(x, shape).copy()

    def compute(self, x: te.Tensor, shape: tuple[Dim, ...]) -> te.Tensor:
        return te.compute(shape, lambda *i: x[whole.broadcast_index(x.shape, i)], "broadcast")


@operator("flip")
class Flip(ShapePreserving):
    """Reverses the order along `axis`."""

    axis: int

    examples = (Example(("n", 3), axis=0), Example((2, "n"), axis=-1))

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        check.axis(self.axis, data.ndim)
        return data

    def reference(self, data: Array) -> Array:
        return np.flip(data, self.axis)

    def compute(self, data: te.Tensor) -> te.Tensor:
        last = data.shape[self.axis] - 1
        return te.compute(
            data.shape, lambda *i: data[whole.replaced(i, self.axis, last - i[self.axis])], "flip"
        )


@operator("repeat")
class Repeat(TensorOperator):
    """Repeats each element along `axis`; by default, each element of the flattened tensor."""

    repeats: int
    axis: int | None = None

    examples = (Example(("n", 3), repeats=2), Example((2, "n"), repeats=3, axis=-1))

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        require_at_least("repeats", self.repeats, 0)
        if self.axis is None:
            return TensorType((tidy_product([*data.dims, self.repeats]),), data.dtype)
        size = tidy_product([data.dims[check.axis(self.axis, data.ndim)], self.repeats])
        return TensorType(whole.replaced(data.dims, self.axis, size), data.dtype)

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return TensorType(None, data.dtype, 1) if self.axis is None else data

    def reference(self, data: Array) -> Array:
        return np.repeat(data, self.repeats, self.axis)

    def compute(self, data: te.Tensor) -> te.Tensor:
        axis, source = self.axis or 0, whole.flatten(data) if self.axis is None else data
        return te.compute(
            whole.replaced(source.shape, axis, source.shape[axis] * self.repeats),
            lambda *i: source[whole.replaced(i, axis, i[axis] // max(self.repeats, 1))],
            "repeat",
        )


@operator("tile")
class Tile(TensorOperator):
    """Repeats the whole tensor along each axis. `repeats` is aligned with the last axes."""

    repeats: tuple[int, ...]

    needs_every_shape = True
    examples = (Example(("n", 3), repeats=2), Example((2, "n"), repeats=[2, 1, 3]))

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        require_at_least("repeats", self.repeats, 0)
        extra = len(self.repeats) - data.ndim
        pairs = zip((*[1] * extra, *data.dims), (*[1] * -extra, *self.repeats), strict=True)
        return TensorType(tuple(map(tidy_product, pairs)), data.dtype)

    def reference(self, data: Array) -> Array:
        return np.tile(data, self.repeats)

    def compute(self, data: te.Tensor) -> te.Tensor:
        def element(*index: te.Index) -> te.Scalar:
            aligned = zip(index[len(index) - data.ndim :], data.shape, strict=True)
            return data[[i if i.extent == n else i % n for i, n in aligned]]

        return te.compute(self.infer(ShapeCheck(), TensorType(data.shape)).dims, element, "tile")


@operator("nn.pad")
class Pad(TensorOperator):
    """Extends each axis. `pad_width` lists, axis by axis, how much goes before and after."""

    pad_width: tuple[int, ...]
    pad_mode: Literal["constant", "reflect", "replicate", "circular"] = "constant"
    pad_value: float = 0.0

    examples = (
        Example(("n", 3), pad_width=[1, 0, 2, 1], pad_value=1.5),
        Example(("n", 3), pad_width=[0, 0, 2, 1], pad_mode="reflect"),
        Example((2, 3), pad_width=[3, 0, 2, 1], pad_mode="replicate"),
        Example((2, 3), pad_width=[0, 1, 2, 4], pad_mode="circular"),
    )

    def widths(self) -> list[tuple[int, int]]:
        return list(zip(self.pad_width[::2], self.pad_width[1::2], strict=False))

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        require_at_least("pad_width", self.pad_width, 0)
        if len(self.pad_width) != 2 * data.ndim:
            raise ShapeError(f"`pad_width` must list two numbers for each axis of {data}.")
        pairs = list(zip(data.dims, self.widths(), strict=True))
        for size, widths in pairs:
            if self.pad_mode != "constant" and any(widths):
                least = max(widths) + 1 if self.pad_mode == "reflect" else 1
                check.at_least(size, least, "an axis must be long enough to pad from")
        return TensorType(tuple(size + sum(widths) for size, widths in pairs), data.dtype)

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return TensorType(None, data.dtype, math.ceil(len(self.pad_width) / 2))

    def reference(self, data: Array) -> Array:
        if not any(self.pad_width):
            return data.copy()
        if self.pad_mode == "constant":
            value = converted(np.float64(self.pad_value), data.dtype)
            return np.pad(data, self.widths(), constant_values=value)
        if self.pad_mode == "reflect":
            return np.pad(data, self.widths(), "reflect")
        return np.pad(data, self.widths(), "edge" if self.pad_mode == "replicate" else "wrap")

    def compute(self, data: te.Tensor) -> te.Tensor:
        if self.pad_mode == "constant":
            value = te.const(self.pad_value, "float64").astype(data.dtype)
            return whole.pad(data, self.widths(), value)

        def source(i: te.Scalar, size: Dim) -> te.Scalar:
            if self.pad_mode == "reflect":
                return te.minimum(te.maximum(i, -i), 2 * size - 2 - i)
            return (
                i % size if self.pad_mode == "circular" else te.minimum(te.maximum(i, 0), size - 1)
            )

        def element(*index: te.Index) -> te.Scalar:
            axes = zip(index, data.shape, self.widths(), strict=True)
            return data[[source(i - w[0], size) if any(w) else i for i, size, w in axes]]

        return te.compute(self.infer(ShapeCheck(), TensorType(data.shape)).dims, element, "pad")
