"""Transposed convolutions, which spread each element over a window instead of gathering one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.attributes import DType
from explorer.ops.base import Example, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.convolution import Convolution, group_of
from explorer.ops.values import Array
from explorer.ops.windows import (
    each_tap,
    per_axis,
    rearranged,
)
from explorer.symbolic import Dim


@dataclass(frozen=True, eq=False)
class ConvTranspose(Convolution):
    strides: tuple[int, ...] = (1,)
    padding: tuple[int, ...] = (0,)
    output_padding: tuple[int, ...] = (0,)
    dilation: tuple[int, ...] = (1,)
    groups: int = 1
    data_layout: str = ""
    kernel_layout: str = ""
    out_layout: str | None = None
    out_dtype: DType | None = None

    channels = "IO"

    def normalised(self) -> Self:
        op = super().normalised()
        extra = per_axis("output_padding", self.output_padding, len(self.space), least=0)
        if any(n >= stride for n, stride in zip(extra, op.strides, strict=True)):
            raise ShapeError("`output_padding` must be less than the stride.")
        return replace(op, output_padding=extra)

    def result_shape(
        self, check: ShapeCheck, data: Sequence[Dim], weight: Sequence[Dim]
    ) -> tuple[Dim, ...]:
        (batch, channels, *sizes), (inputs, outputs, *taps) = data, weight
        check.equal(channels, inputs, "the data's channels must match the weight's input channels")
        check.equal(inputs % self.groups, 0, "the input channels modulo `groups` must be 0")
        grown = []
        for w, size, extra in zip(self.windows(taps), sizes, self.output_padding, strict=True):
            grown.append((size - 1) * w.stride + w.span + extra - w.before - w.after)
            check.at_least(w.taps, 1, "the window must not be empty")
            check.at_least(grown[-1], 0, "the padding must leave an output")
        return (batch, outputs * self.groups, *grown)

    def convolve(self, data: Array, weight: Array, shape: Any) -> Array:
        windows = self.windows(weight.shape[3:])
        pairs = list(zip(windows, shape[2:], strict=True))
        uncropped = (w.before + n + w.after for w, n in pairs)
        result = np.zeros((*data.shape[:2], weight.shape[2], *uncropped), data.dtype)
        for tap, visited in each_tap(windows, data.shape[3:]):
            result[visited] += np.einsum("ngc...,gco->ngo...", data, weight[tap])
        return result[(*[slice(None)] * 3, *(slice(w.before, w.before + n) for w, n in pairs))]

    def compute(self, data: te.Tensor, weight: te.Tensor) -> te.Tensor:
        (_, _, *sizes), (inputs, outputs, *taps) = self.standard_shapes(data.shape, weight.shape)
        c = te.reduce_axis((0, inputs // self.groups), "c")
        tap = [te.reduce_axis((0, n), "r") for n in taps]

        def element(*index: te.Index) -> te.Reduction:
            n, o, *place = rearranged(index, str(self.out_layout), self.standard)
            group = te.const(0) if self.groups == 1 else group_of(o, outputs)
            channel, output = (
                (c, o) if self.groups == 1 else (group * c.extent + c, o - group * outputs)
            )
            # Which input, if any, this tap carries here. Padding with zeros would turn an
            # infinite weight into NaN where it reaches nothing.
            at, reaches = [], []
            for i, k, w, size in zip(place, tap, self.windows(taps), sizes, strict=True):
                start = i + w.before - k * w.dilation
                at.append(start // w.stride)
                reaches += [start >= 0, at[-1] < size] + [start % w.stride == 0] * (w.stride > 1)
            term = self.product(data, [n, channel, *at], weight, [channel, output, *tap])
            return te.sum(te.if_then_else(te.every(reaches), term, 0), [c, *tap])

        shape = self.infer(ShapeCheck(), TensorType(data.shape), TensorType(weight.shape)).dims
        return whole.cast(te.compute(shape, element, "conv"), self.out_dtype or data.dtype)


@operator("nn.conv1d_transpose")
class Conv1DTranspose(ConvTranspose):
    """The transpose of `nn.conv1d`: each element adds a scaled copy of `weight` to the result."""

    data_layout: str = "NCW"
    kernel_layout: str = "IOW"

    space = "W"
    examples = (Example((2, 4, "w"), (4, 3, 3), strides=2, padding=1, output_padding=1, groups=2),)


@operator("nn.conv2d_transpose")
class Conv2DTranspose(ConvTranspose):
    """The transpose of `nn.conv2d`."""

    data_layout: str = "NCHW"
    kernel_layout: str = "IOHW"

    space = "HW"
    examples = (
        Example(("n", 2, 3, 4), (2, 3, 2, 3), strides=[3, 1], padding=[0, 1, 1, 2], dilation=2),
        Example((1, 3, 2, 2), (2, 2, 3, 2), data_layout="NHWC", kernel_layout="HWOI"),
    )


@operator("nn.conv3d_transpose")
class Conv3DTranspose(ConvTranspose):
    """The transpose of `nn.conv3d`."""

    data_layout: str = "NCDHW"
    kernel_layout: str = "IODHW"

    space = "DHW"
    examples = (Example(("n", 2, 2, 3, 2), (2, 1, 2, 1, 3), strides=2, output_padding=[1, 0, 0]),)
