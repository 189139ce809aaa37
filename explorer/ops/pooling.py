"""The maximum or the mean of each window, over one, two or three spatial axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from explorer import te
from explorer.ir.dtypes import limits
from explorer.ir.types import TensorType
from explorer.ops import binary, whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.moments import averaging_dtype
from explorer.ops.sizes import require_rank
from explorer.ops.values import Array
from explorer.ops.windows import (
    Window,
    both_sides,
    checked_layout,
    each_tap,
    per_axis,
    rearranged,
    transposed,
    windows_of,
)
from explorer.symbolic import Dim


class Pooling(TensorOperator):
    space: ClassVar[str]  # the letters of the spatial axes

    layout: str
    out_layout: str | None

    def pooled_sizes(self, check: ShapeCheck, sizes: Sequence[Dim]) -> list[Dim]:
        raise NotImplementedError

    def pool(self, data: Array, counts: Any) -> Array:
        """The reference, in the standard layout."""
        raise NotImplementedError

    @property
    def standard(self) -> str:
        return "NC" + self.space

    def normalised(self) -> Self:
        checked_layout("layout", self.layout, self.standard)
        out_layout = checked_layout("out_layout", self.out_layout or self.layout, self.standard)
        return replace(self, out_layout=out_layout)  # type: ignore[type-var]  # a dataclass

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        require_rank(data, "data", len(self.standard))
        batch, channels, *sizes = rearranged(data.dims, self.layout, self.standard)
        shape = (batch, channels, *self.pooled_sizes(check, sizes))
        return TensorType(rearranged(shape, self.standard, str(self.out_layout)), data.dtype)

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return TensorType(None, data.dtype, len(self.standard))

    def reference(self, data: Array) -> Array:
        x = transposed(data, self.layout, self.standard)
        result = self.pool(x, self.pooled_sizes(ShapeCheck(), x.shape[2:])).astype(data.dtype)
        return transposed(result, self.standard, str(self.out_layout))

    def sizes(self, data: te.Tensor) -> tuple[Dim, ...]:
        return rearranged(data.shape, self.layout, self.space)

    def read(self, data: te.Tensor, index: Sequence[te.Scalar]) -> te.Scalar:
        return data[rearranged(index, self.standard, self.layout)]

    def stage(self, data: te.Tensor, name: str, element: Callable[..., Any]) -> te.Tensor:
        """A tensor shaped like the result. `element` gets its index in the standard layout."""
        return te.compute(
            self.infer(ShapeCheck(), TensorType(data.shape)).dims,
            lambda *index: element(*rearranged(index, str(self.out_layout), self.standard)),
            name,
        )

    def divided(
        self, data: te.Tensor, total: te.Tensor, count: Callable[[Sequence[te.Index]], te.Scalar]
    ) -> te.Tensor:
        def mean(*index: te.Index) -> te.Scalar:
            divisor = count(rearranged(index, str(self.out_layout), self.space))
            return (total[index] / divisor.astype(total.dtype)).astype(data.dtype)

        return te.compute(total.shape, mean, "pool_mean")


@dataclass(frozen=True, eq=False)
class WindowPool(Pooling):
    pool_size: tuple[int, ...] = (1,)
    strides: tuple[int, ...] = (1,)
    padding: tuple[int, ...] = (0,)
    dilation: tuple[int, ...] = (1,)
    ceil_mode: bool = False
    count_include_pad: bool = False
    layout: str = ""
    out_layout: str | None = None

    def normalised(self) -> Self:
        rank = len(self.space)
        return replace(
            super().normalised(),
            pool_size=per_axis("pool_size", self.pool_size, rank),
            strides=per_axis("strides", self.strides, rank),
            padding=both_sides(self.padding, rank),
            dilation=per_axis("dilation", self.dilation, rank),
        )

    def windows(self) -> list[Window]:
        return windows_of(self.pool_size, self.strides, self.dilation, self.padding)

    def widths(self) -> list[tuple[int, int]]:
        """The padding, with room for a last window to overhang."""
        overhung = ((w.before, w.after + (w.stride - 1) * self.ceil_mode) for w in self.windows())
        return [(0, 0), (0, 0), *overhung]

    def pooled_sizes(self, check: ShapeCheck, sizes: Sequence[Dim]) -> list[Dim]:
        pairs = zip(self.windows(), sizes, strict=True)
        return [window.positions(check, size, self.ceil_mode) for window, size in pairs]

    def taps(self, padded: Array, counts: Sequence[int]) -> Array:
        return np.stack([padded[at] for _, at in each_tap(self.windows(), counts)])

    def slide(
        self, data: te.Tensor, reducer: Callable[..., te.Reduction], padding: float, dtype: str
    ) -> te.Tensor:
        padded = whole.pad(data, rearranged(self.widths(), self.standard, self.layout), padding)
        tap = [te.reduce_axis((0, size), "r") for size in self.pool_size]

        def element(n: te.Index, c: te.Index, *place: te.Index) -> te.Reduction:
            axes = zip(place, tap, self.windows(), strict=True)
            at = [i * w.stride + k * w.dilation for i, k, w in axes]
            return reducer(self.read(padded, [n, c, *at]).astype(dtype), tap)

        return self.stage(data, "pool", element)


class MaxPool(WindowPool):
    def pool(self, data: Array, counts: Any) -> Array:
        lowest = np.array(limits(data.dtype.name)[0], data.dtype)
        padded = np.pad(data, self.widths(), constant_values=lowest)
        return np.asarray(self.taps(padded, counts).max(0))

    def compute(self, data: te.Tensor) -> te.Tensor:
        return self.slide(data, te.max, limits(data.dtype)[0], data.dtype)


class AvgPool(WindowPool):
    def pool(self, data: Array, counts: Any) -> Array:
        x = data.astype(averaging_dtype(data.dtype.name))
        counted, widths = np.ones((1, 1, *x.shape[2:]), x.dtype), np.array(self.widths())
        if self.count_include_pad:
            stated = np.array([(0, 0), (0, 0), *((w.before, w.after) for w in self.windows())])
            counted, widths = np.pad(counted, stated, constant_values=1), widths - stated
        total = self.taps(np.pad(x, self.widths()), counts).sum(0)
        count = self.taps(np.pad(counted, widths), counts).sum(0)
        return np.asarray(binary.divide(total, np.maximum(count, 1)))

    def compute(self, data: te.Tensor) -> te.Tensor:
        def counted_taps(i: te.Index, w: Window, size: Dim) -> Dim | te.Scalar:
            if not self.ceil_mode and (self.count_include_pad or w.before == w.after == 0):
                return w.taps
            low, high = (-w.before, size + w.after) if self.count_include_pad else (0, size)
            start = i * w.stride - w.before
            first, end = ((edge - start + (w.dilation - 1)) // w.dilation for edge in (low, high))
            return te.maximum(te.minimum(end, w.taps) - te.maximum(first, 0), 1)

        def count(place: Sequence[te.Index]) -> te.Scalar:
            axes = map(counted_taps, place, self.windows(), self.sizes(data))
            return math.prod(map(te.const, axes), start=te.const(1))

        return self.divided(data, self.slide(data, te.sum, 0, averaging_dtype(data.dtype)), count)


_EXAMPLES_1D = (Example(("n", 2, 7), pool_size=3, strides=2, padding=[1, 2], ceil_mode=True),)
_EXAMPLES_2D = (
    Example(("n", 2, 4, 6), pool_size=2, strides=2),
    Example((1, 2, "h", "w"), pool_size=2, strides=[2, 3], padding=1, ceil_mode=True),
    Example((1, 6, 5, 2), pool_size=[3, 2], padding=1, dilation=2, layout="NHWC"),
    Example(
        (1, 1, 6, 6), pool_size=3, strides=2, padding=1, ceil_mode=True, count_include_pad=True
    ),
)
_EXAMPLES_3D = (Example((1, "c", 3, 4, 3), pool_size=2, strides=[1, 2, 2], padding=[0, 1, 1]),)


@operator("nn.max_pool1d")
class MaxPool1D(MaxPool):
    """The greatest element in each window along one axis."""

    layout: str = "NCW"
    space, examples = "W", _EXAMPLES_1D


@operator("nn.max_pool2d")
class MaxPool2D(MaxPool):
    """The greatest element in each window over two axes."""

    layout: str = "NCHW"
    space, examples = "HW", _EXAMPLES_2D


@operator("nn.max_pool3d")
class MaxPool3D(MaxPool):
    """The greatest element in each window over three axes."""

    layout: str = "NCDHW"
    space, examples = "DHW", _EXAMPLES_3D


@operator("nn.avg_pool1d")
class AvgPool1D(AvgPool):
    """The mean of each window along one axis."""

    count_include_pad: bool = True
    layout: str = "NCW"
    space, examples = "W", _EXAMPLES_1D


@operator("nn.avg_pool2d")
class AvgPool2D(AvgPool):
    """The mean of each window over two axes."""

    layout: str = "NCHW"
    space, examples = "HW", _EXAMPLES_2D


@operator("nn.avg_pool3d")
class AvgPool3D(AvgPool):
    """The mean of each window over three axes."""

    count_include_pad: bool = True
    layout: str = "NCDHW"
    space, examples = "DHW", _EXAMPLES_3D
