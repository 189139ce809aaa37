"""What convolutions and pools share: layouts, and a window that slides over the spatial axes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from explorer.diagnostics import ShapeError
from explorer.ops.check import ShapeCheck
from explorer.ops.sizes import require_at_least
from explorer.ops.values import Array
from explorer.symbolic import Compound, Dim, maximum, minimum, spelled, terms_of

T = TypeVar("T")


def rearranged(items: Sequence[T], layout: str, wanted: str) -> tuple[T, ...]:
    """A shape or an index in another layout."""
    return tuple(items[layout.index(letter)] for letter in wanted)


def transposed(x: Array, layout: str, wanted: str) -> Array:
    return x.transpose(rearranged(range(x.ndim), layout, wanted))


def checked_layout(name: str, layout: str, standard: str) -> str:
    if sorted(layout) != sorted(standard):
        raise ShapeError(f'`{name}` must be the letters "{standard}" in any order, not "{layout}".')
    return layout


def per_axis(name: str, values: tuple[int, ...], rank: int, least: int = 1) -> tuple[int, ...]:
    """One number may stand for all the spatial axes."""
    require_at_least(name, values, least)
    if len(values) not in (1, rank):
        raise ShapeError(f"`{name}` must be one number, or one for each of {rank} axes.")
    return values * (rank // len(values))


def both_sides(padding: tuple[int, ...], rank: int) -> tuple[int, ...]:
    """The padding before each axis, and then after each."""
    require_at_least("padding", padding, 0)
    if len(padding) not in (1, rank, 2 * rank):
        raise ShapeError(f"`padding` must be one number, or one or two for each of {rank} axes.")
    return padding * (2 * rank // len(padding))


class Window(NamedTuple):
    """A window along one axis. It reads `taps` elements that are `dilation` apart."""

    taps: Dim
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> Dim:
        return (self.taps - 1) * self.dilation + 1

    def positions(self, check: ShapeCheck, size: Dim, ceil_mode: bool = False) -> Dim:
        """How many places it stops at. With `ceil_mode`, the last may overhang the padding."""
        reach = size + self.before + self.after + (self.stride - 1) * ceil_mode
        check.at_least(self.taps, 1, "the window must not be empty")
        check.at_least(reach, self.span, "the padded input must be as long as the window")
        count = _steps(size, reach - size - self.span, self.stride)
        if ceil_mode and isinstance(self.span, int) and self.stride + self.after > self.span:
            # A last window that would start beyond the input is left out.
            starts_inside = _steps(size, self.before - 1, self.stride)
            return minimum(count, maximum(count - 1, starts_inside))
        return count


def _steps(size: Dim, offset: Dim, stride: int) -> Dim:
    """`(size + offset) // stride + 1`, as TVM writes it."""
    match size:
        case Compound(spelling=("+", Compound(spelling=("//", inner, int(first))), int(extra))):
            if stride == 1:
                return spelled("+", spelled("//", inner, first), extra + offset + 1)
            if isinstance(offset, int):
                return _steps(inner, (extra + offset) * first, first * stride)
    if terms_of(size + offset).get((), 0) % stride == 0:
        return (size + offset) // stride + 1
    return spelled("+", spelled("//", size + offset, stride), 1)


def windows_of(
    taps: Sequence[Dim], strides: Sequence[int], dilation: Sequence[int], padding: Sequence[int]
) -> list[Window]:
    before, after = padding[: len(taps)], padding[len(taps) :]
    return list(map(Window, taps, strides, dilation, before, after))


def each_tap(windows: Sequence[Window], counts: Sequence[int]) -> Iterator[tuple[Any, Any]]:
    """NumPy indices of each tap in a kernel, and of what it visits in `counts` positions."""
    for tap in itertools.product(*(range(w.taps) for w in windows)):  # type: ignore[arg-type]
        axes = zip(tap, windows, counts, strict=True)
        visited = (
            slice(k * w.dilation, k * w.dilation + n * w.stride, w.stride) for k, w, n in axes
        )
        yield (..., *tap), (..., *visited)
