"""Convolutions over one, two or three spatial axes.

Each works in the standard layouts (batch, channel, then space) and rearranges at its edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from explorer import te
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.attributes import DType
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.precision import converted, working_dtype
from explorer.ops.sizes import require_at_least, require_rank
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


class Convolution(TensorOperator):
    space: ClassVar[str]  # the letters of the spatial axes
    channels: ClassVar[str]  # those of the kernel's first two, in its standard layout

    strides: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    data_layout: str
    kernel_layout: str
    out_layout: str | None
    out_dtype: DType | None

    def result_shape(
        self, check: ShapeCheck, data: Sequence[Dim], weight: Sequence[Dim]
    ) -> tuple[Dim, ...]:
        """In the standard layouts, as are the operands of `convolve`."""
        raise NotImplementedError

    def convolve(self, data: Array, weight: Array, shape: Any) -> Array:
        raise NotImplementedError

    @property
    def standard(self) -> str:
        return "NC" + self.space

    def normalised(self) -> Self:
        rank = len(self.space)
        require_at_least("groups", self.groups, 1)
        checked_layout("data_layout", self.data_layout, self.standard)
        checked_layout("kernel_layout", self.kernel_layout, self.channels + self.space)
        return replace(  # type: ignore[type-var]  # every subclass is a dataclass
            self,
            strides=per_axis("strides", self.strides, rank),
            padding=both_sides(self.padding, rank),
            dilation=per_axis("dilation", self.dilation, rank),
            out_layout=checked_layout(
                "out_layout", self.out_layout or self.data_layout, self.standard
            ),
        )

    def windows(self, taps: Sequence[Dim]) -> list[Window]:
        return windows_of(taps, self.strides, self.dilation, self.padding)

    def standard_shapes(self, data: Sequence[Dim], weight: Sequence[Dim]) -> list[tuple[Dim, ...]]:
        return [
            rearranged(data, self.data_layout, self.standard),
            rearranged(weight, self.kernel_layout, self.channels + self.space),
        ]

    def infer(self, check: ShapeCheck, data: TensorType, weight: TensorType) -> TensorType:
        dtype = self.infer_unranked(check, data, weight).dtype
        shape = self.result_shape(check, *self.standard_shapes(data.dims, weight.dims))
        return TensorType(rearranged(shape, self.standard, str(self.out_layout)), dtype)

    def infer_unranked(self, check: ShapeCheck, data: TensorType, weight: TensorType) -> TensorType:
        require_rank(data, "data", len(self.standard))
        require_rank(weight, "weight", len(self.standard))
        dtype = self.out_dtype or check.same_dtype(data, weight)
        return TensorType(None, dtype, len(self.standard))

    def reference(self, data: Array, weight: Array) -> Array:
        dtype = self.out_dtype or data.dtype.name
        x = transposed(data, self.data_layout, self.standard)
        w = transposed(weight, self.kernel_layout, self.channels + self.space)
        shape = self.result_shape(ShapeCheck(), x.shape, w.shape)
        x, w = (converted(array, working_dtype(dtype)) for array in (x, w))
        x = x.reshape(len(x), self.groups, x.shape[1] // self.groups, *x.shape[2:])
        w = w.reshape(self.groups, len(w) // self.groups, *w.shape[1:])
        result = self.convolve(x, w, shape).reshape(shape).astype(dtype)  # type: ignore[arg-type]
        return transposed(result, self.standard, str(self.out_layout))

    def product(
        self, data: te.Tensor, at: Sequence[te.Scalar], weight: te.Tensor, tap: Sequence[te.Scalar]
    ) -> te.Scalar:
        """One term of the sum, from indices in the standard layouts."""
        dtype = working_dtype(self.out_dtype or data.dtype)
        x = data[rearranged(at, self.standard, self.data_layout)]
        w = weight[rearranged(tap, self.channels + self.space, self.kernel_layout)]
        return x.astype(dtype) * w.astype(dtype)


def group_of(channel: te.Scalar, per_group: Dim) -> te.Scalar:
    return channel if per_group == 0 else channel // per_group


@dataclass(frozen=True, eq=False)
class Conv(Convolution):
    strides: tuple[int, ...] = (1,)
    padding: tuple[int, ...] = (0,)
    dilation: tuple[int, ...] = (1,)
    groups: int = 1
    data_layout: str = ""
    kernel_layout: str = ""
    out_layout: str | None = None
    out_dtype: DType | None = None

    channels = "OI"

    def result_shape(
        self, check: ShapeCheck, data: Sequence[Dim], weight: Sequence[Dim]
    ) -> tuple[Dim, ...]:
        (batch, channels, *sizes), (outputs, inputs, *taps) = data, weight
        why = "the data's channels must match the weight's input channels times `groups`"
        check.equal(channels, inputs * self.groups, why)
        check.equal(outputs % self.groups, 0, "the output channels modulo `groups` must be 0")
        pairs = zip(self.windows(taps), sizes, strict=True)
        return (batch, outputs, *(window.positions(check, size) for window, size in pairs))

    def convolve(self, data: Array, weight: Array, shape: Any) -> Array:
        windows = self.windows(weight.shape[3:])
        padded = np.pad(data, [(0, 0)] * 3 + [(w.before, w.after) for w in windows])
        result = np.zeros((len(data), *weight.shape[:2], *shape[2:]), data.dtype)
        for tap, visited in each_tap(windows, shape[2:]):
            result += np.einsum("ngc...,goc->ngo...", padded[visited], weight[tap])
        return result

    def compute(self, data: te.Tensor, weight: te.Tensor) -> te.Tensor:
        _, (outputs, inputs, *taps) = self.standard_shapes(data.shape, weight.shape)
        windows = self.windows(taps)
        widths = [(0, 0), (0, 0), *((w.before, w.after) for w in windows)]
        padded = whole.pad(data, rearranged(widths, self.standard, self.data_layout), 0)
        c = te.reduce_axis((0, inputs), "c")
        tap = [te.reduce_axis((0, n), "r") for n in taps]

        def element(*index: te.Index) -> te.Reduction:
            n, o, *place = rearranged(index, str(self.out_layout), self.standard)
            channel = c if self.groups == 1 else group_of(o, outputs // self.groups) * inputs + c
            axes = zip(place, tap, windows, strict=True)
            at = [i * w.stride + (0 if w.taps == 1 else k * w.dilation) for i, k, w in axes]
            return te.sum(self.product(padded, [n, channel, *at], weight, [o, c, *tap]), [c, *tap])

        shape = self.infer(ShapeCheck(), TensorType(data.shape), TensorType(weight.shape)).dims
        return whole.cast(te.compute(shape, element, "conv"), self.out_dtype or data.dtype)


@operator("nn.conv1d")
class Conv1D(Conv):
    """Slides `weight` along one axis of `data`, summing the products."""

    data_layout: str = "NCW"
    kernel_layout: str = "OIW"

    space = "W"
    examples = (Example(("n", 4, 9), (6, 2, 3), strides=2, padding=[1, 2], dilation=2, groups=2),)


@operator("nn.conv2d")
class Conv2D(Conv):
    """Slides `weight` over two axes of `data`, summing the products.

    `padding` is one number, one for each axis, or top, left, bottom and right.
    """

    data_layout: str = "NCHW"
    kernel_layout: str = "OIHW"

    space = "HW"
    examples = (
        Example(("n", "c", 5, 4), ("o", "c", 3, 2)),
        Example((1, 4, "h", "w"), (4, 1, 3, 3), strides=[2, 1], padding=2, groups=4),
        Example((1, 5, 6, 2), (2, 2, 2, 3), dilation=2, data_layout="NHWC", kernel_layout="HWIO"),
        Example((1, 2, 3, 4), (3, 2, 2, 2), operand_dtype="int8", out_dtype="int32"),
        Example((1, 2, 3, 4), (3, 2, 1, 1), padding=[0, 1, 2, 0], out_layout="NHWC"),
    )


@operator("nn.conv3d")
class Conv3D(Conv):
    """Slides `weight` over three axes of `data`, summing the products."""

    data_layout: str = "NCDHW"
    kernel_layout: str = "OIDHW"

    space = "DHW"
    examples = (Example(("n", 2, 3, 4, 3), (2, 2, 2, 3, 1), strides=[1, 2, 2], padding=[1, 0, 1]),)
