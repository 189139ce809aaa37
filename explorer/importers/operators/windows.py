"""Convolution and pooling, which slide a window over one, two or three spatial axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explorer.diagnostics import ParseError, ShapeError
from explorer.importers.graph import Graph
from explorer.importers.operators.padding import padded
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor
from explorer.ir.dtypes import is_float, limits
from explorer.ops import windows as relax
from explorer.symbolic import Dim, maximum

_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
_LARGEST = 2**31


@dataclass
class Windows:
    """`pads` lists what goes before each spatial axis, and then what goes after each."""

    taps: Sequence[Dim]
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[Dim]
    ceil_mode: bool

    @property
    def is_symbolic(self) -> bool:
        """Whether the padding depends on a size, which no attribute of Relax can."""
        return not all(isinstance(amount, int) for amount in self.pads)

    def may_overhang(self, x: Tensor) -> bool:
        """Whether the last window along some axis may end beyond the padding."""
        windows = relax.windows_of(self.taps, self.strides, self.dilations, self.pads)  # type: ignore[arg-type]
        pairs = zip(windows, x.shape[2:], strict=True)
        return self.ceil_mode and any(
            (n + w.before + w.after - w.span) % w.stride != 0 for w, n in pairs
        )

    def slide(self, name: str, x: Tensor, fill: float, *operands: Any, **attributes: Any) -> Tensor:
        padding = self.pads
        if self.is_symbolic:
            x = padded(x.graph, x, range(2, x.ndim), x.graph.known(self.pads), x.like(fill))
            padding = [0]
        attributes |= {"strides": self.strides, "padding": padding, "dilation": self.dilations}
        return x.apply(f"nn.{name}{len(self.taps)}d", *operands, **attributes)

    def pool(self, name: str, x: Tensor, fill: float, **attributes: Any) -> Tensor:
        return self.slide(name, x, fill, self.taps, ceil_mode=self.ceil_mode, **attributes)


def windows_of(
    x: Tensor,
    kernel_shape: Sequence[Dim],
    auto_pad: str,
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[Dim] = (),
    ceil_mode: int = 0,
) -> Windows:
    if not 1 <= (rank := x.ndim - 2) <= 3:
        raise ShapeError(f"The input must have rank 3, 4 or 5, but has rank {x.ndim}.")
    if auto_pad not in (*_AUTO_PADS, ""):
        raise ParseError(f"`auto_pad` must be one of {', '.join(_AUTO_PADS)}, not {auto_pad!r}.")
    strides, dilations, pads = (
        strides or [1] * rank,
        dilations or [1] * rank,
        pads or [0] * 2 * rank,
    )
    if {len(kernel_shape), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise ShapeError(f"The kernel, strides, dilations and pads must all be for {rank} axes.")
    numbers = (n for n in (*kernel_shape, *strides, *dilations) if isinstance(n, int))
    if not all(0 < n < _LARGEST for n in numbers):
        raise ShapeError("The kernel's sizes, strides and dilations must be from 1 to 2**31 - 1.")
    if auto_pad in ("NOTSET", ""):
        return Windows(kernel_shape, strides, dilations, pads, bool(ceil_mode))

    totals: list[Dim] = [0] * rank
    if auto_pad != "VALID":  # enough for the result to have ceil(size / stride) elements
        axes = zip(x.shape[2:], kernel_shape, strides, dilations, strict=True)
        totals = [maximum((n - 1) // s * s + (k - 1) * d + 1 - n, 0) for n, k, s, d in axes]
    less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
    pads = [*less, *more] if auto_pad == "SAME_UPPER" else [*more, *less]
    return Windows(kernel_shape, strides, dilations, pads, ceil_mode=False)


@converts("Conv", 11, 22)
def conv(
    g: Graph,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    kernel_shape: Sequence[int] = (),
    **attributes: Any,
) -> Tensor:
    if kernel_shape:
        if len(kernel_shape) != weight.ndim - 2:
            raise ShapeError(f"`kernel_shape` does not fit weights of rank {weight.ndim}.")
        weight = g.cast(weight, [*weight.shape[:2], *kernel_shape])
    y = windows_of(x, weight.shape[2:], **attributes).slide("conv", x, 0, weight, groups=group)
    return y + bias.reshape(weight.shape[0], *[1] * (x.ndim - 2)) if bias else y


@converts("AveragePool", 11, 19, 22)
def average_pool(g: Graph, x: Tensor, *, count_include_pad: int, **attributes: Any) -> Tensor:
    windows = windows_of(x, **attributes)
    if count_include_pad and max(windows.dilations) > 1 and windows.may_overhang(x):
        raise ParseError(
            "A dilated window may overhang the padding here. ONNX's reference counts the overhang "
            "in the mean and ONNX Runtime does not, so there is no one right result.",
            hint="Turn off `ceil_mode` or `count_include_pad`.",
        )
    mean = windows.pool("avg_pool", x, 0, count_include_pad=bool(count_include_pad))
    if count_include_pad or not windows.is_symbolic:
        return mean
    ones = g.call("ones", [1, 1, *x.shape[2:]], x.dtype)
    return mean.apply("divide", windows.pool("avg_pool", ones, 0))


@converts("MaxPool", 11, 12, 22)
def max_pool(g: Graph, x: Tensor, *, storage_order: int, **attributes: Any) -> list[Tensor]:
    windows = windows_of(x, **attributes)
    y = windows.pool("max_pool", x, limits(x.dtype)[0])
    return [y, _positions(g, x, y, windows, bool(storage_order))] if g.wants(1) else [y]


def _positions(g: Graph, x: Tensor, y: Tensor, windows: Windows, column_major: bool) -> Tensor:
    """Where in the flattened `x` each maximum first occurs."""
    sizes, rank = x.shape[2:], x.ndim - 2
    area = math.prod(sizes)

    # Each spatial axis becomes two: the window, and the tap within it.
    seen, place, inside = x, g.known(0), g.known(True, "bool")
    for axis, size in enumerate(sizes):
        starts = g.call("arange", y.shape[2 + axis]) * windows.strides[axis] - windows.pads[axis]
        taps = g.call("arange", windows.taps[axis]) * windows.dilations[axis]
        at = starts.apply("expand_dims", axis=1) + taps
        seen = seen.apply("take", at, axis=2 + 2 * axis, mode="clip")
        at = at.reshape(*at.shape, *[1, 1] * (rank - 1 - axis))
        place, inside = place * size + at, inside & (at >= 0) & (at < size)
    tap_axes = list(range(3, seen.ndim, 2))
    is_maximum = seen.equals(y.apply("expand_dims", axis=tap_axes))
    is_maximum = is_maximum | seen.apply("isnan") if is_float(x.dtype) else is_maximum
    first = place.where(is_maximum & inside, area).apply("min", axis=tap_axes)

    if column_major:
        numbering = g.call("arange", area).reshape(*reversed(sizes)).apply("permute_dims")
        first = numbering.reshape(area).apply("take", first, axis=0, mode="clip")
    planes = g.call("arange", x.shape[0] * x.shape[1]).reshape(*x.shape[:2], *[1] * rank)
    return first.apply("add", planes * area)
