"""Pooling to a stated size: the windows follow from the sizes of the data and the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from explorer import te
from explorer.ops.base import Example, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.moments import averaging_dtype, mean_of
from explorer.ops.pooling import Pooling
from explorer.ops.values import Array
from explorer.ops.windows import (
    per_axis,
)
from explorer.symbolic import Dim


@dataclass(frozen=True, eq=False)
class AdaptiveAvgPool(Pooling):
    output_size: tuple[int, ...] | None = None
    layout: str = ""
    out_layout: str | None = None

    def normalised(self) -> Self:
        sizes = self.output_size
        if sizes is not None:
            sizes = per_axis("output_size", sizes, len(self.space))
        return replace(super().normalised(), output_size=sizes)

    def pooled_sizes(self, check: ShapeCheck, sizes: Sequence[Dim]) -> list[Dim]:
        for size in sizes if self.output_size else ():
            check.at_least(size, 1, "there must be elements to average")
        return list(self.output_size or sizes)

    def pool(self, data: Array, counts: Any) -> Array:
        result = np.empty((*data.shape[:2], *counts), data.dtype)
        for place in np.ndindex(*counts):
            axes = zip(place, data.shape[2:], counts, strict=True)
            box: Any = [slice(i * n // m, math.ceil((i + 1) * n / m)) for i, n, m in axes]
            result[..., *place] = mean_of(data[..., *box], range(2, data.ndim), keepdims=False)
        return result

    def compute(self, data: te.Tensor) -> te.Tensor:
        if self.output_size is None:
            return self.stage(data, "copy", lambda *index: self.read(data, index))
        dtype = averaging_dtype(data.dtype)
        axes = list(zip(self.sizes(data), self.output_size, strict=True))
        # Where the windows vary in length, the sum runs over the longest and skips the excess.
        tap = [te.reduce_axis((0, n // m + 2 * (n % m != 0)), "r") for n, m in axes]

        def extent(i: te.Index, n: Dim, m: int) -> tuple[te.Scalar, te.Scalar]:
            """The start and the length of window `i`."""
            if n % m == 0:
                return te.const(0) if m == 1 else i * (n // m), te.const(n // m)
            return i * n // m, ((i + 1) * n + (m - 1)) // m - i * n // m

        def total(n: te.Index, c: te.Index, *place: te.Index) -> te.Reduction:
            at, inside = [], []
            for i, k, (size, parts) in zip(place, tap, axes, strict=True):
                start, length = extent(i, size, parts)
                at.append(start + k)
                inside += [k < length] * (size % parts != 0)
            term = self.read(data, [n, c, *at]).astype(dtype)
            return te.sum(te.if_then_else(te.every(inside), term, 0) if inside else term, tap)

        def count(place: Sequence[te.Index]) -> te.Scalar:
            lengths = (extent(i, *axis)[1] for i, axis in zip(place, axes, strict=True))
            return math.prod(lengths, start=te.const(1))

        return self.divided(data, self.stage(data, "pool", total), count)


@operator("nn.adaptive_avg_pool1d")
class AdaptiveAvgPool1D(AdaptiveAvgPool):
    """The means of `output_size` windows that cover one axis."""

    layout: str = "NCW"
    space, examples = "W", (Example((1, 2, "w"), output_size=3),)


@operator("nn.adaptive_avg_pool2d")
class AdaptiveAvgPool2D(AdaptiveAvgPool):
    """The means of `output_size` windows that cover two axes."""

    layout: str = "NCHW"
    space = "HW"
    examples = (
        Example(("n", 2, 3, 4), output_size=1),
        Example((1, 7, 4, 2), output_size=[5, 2], layout="NHWC"),
        Example((1, 2, "h", 3)),
    )


@operator("nn.adaptive_avg_pool3d")
class AdaptiveAvgPool3D(AdaptiveAvgPool):
    """The means of `output_size` windows that cover three axes."""

    layout: str = "NCDHW"
    space, examples = "DHW", (Example((1, 2, 3, 4, 2), output_size=[2, 2, 3]),)
