"""Slices, with Python's rules: negative positions count from the end, and both ends clamp."""

from collections.abc import Sequence

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import TensorType
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.values import Array
from explorer.symbolic import Dim, bounds, maximum, minimum, spelled

BEYOND_ANY_SIZE = 2**62


def _clamped(position: Dim, size: Dim, backward: bool) -> Dim:
    """Where a slice really starts or stops. Going backward, it may stop just before 0."""
    low, high = (-1, size - 1) if backward else (0, size)
    reach = bounds(position)
    if reach.low >= 0:
        return spelled("min", position, high)
    if reach.high < 0:
        return low if reach.high < -BEYOND_ANY_SIZE else maximum(position + size, low)
    is_negative = minimum(maximum(-position, 0), 1)
    return minimum(maximum(position + size * is_negative, low), high)


def _distance(begin: Dim, end: Dim, size: Dim, backward: bool) -> Dim:
    """How far a slice goes in its direction, which is never negative."""
    if not backward and bounds(begin).low >= 0:
        if end == size:
            return maximum(size - begin, 0)
        if isinstance(end, int) and -BEYOND_ANY_SIZE < end < 0:
            return maximum(size + end - begin, 0)
    if not backward and end == size and isinstance(begin, int) and begin > -BEYOND_ANY_SIZE:
        return spelled("min", -begin, size)
    first, last = (end, begin) if backward else (begin, end)
    gap = spelled("-", _clamped(last, size, backward), _clamped(first, size, backward))
    # Clamping keeps the order of two positions that are counted from the same end.
    same_end = bounds(first).low >= 0 or bounds(last).high < 0
    in_order = same_end and bounds(last - first).low >= 0
    return gap if in_order or bounds(gap).low >= 0 else spelled("max", gap, 0)


@operator("strided_slice")
class StridedSlice(TensorOperator):
    """`x[begin:end:stride]` along each of `axes`.

    With `assume_inbound`, positions are checked instead of clamped.
    """

    assume_inbound: bool = False

    needs_every_shape = True
    examples = (
        Example(("n", 8), (0, 1), (1, -7), (4, 100), (1, 3)),
        Example(("n", "m"), (-1,), (-1,), (-100,), (-2,)),
        Example(("n", "m"), (0,), (1,), (-1,)),
        Example(("n", 8), (1, 0), ("n", -2), (8, "n")),
        Example((6, "n"), (0, 1), (2, 0), (6, "n"), (3, 2), assume_inbound=True),
    )

    def spans(
        self,
        check: ShapeCheck,
        shape: Sequence[Dim],
        axes: Sequence[Dim],
        begin: Sequence[Dim],
        end: Sequence[Dim],
        strides: Sequence[Dim] | None,
    ) -> list[tuple[Dim, Dim, Dim]]:
        """The first position, the stride and the length along every axis."""
        strides = [1] * len(axes) if strides is None else strides
        if not len(axes) == len(begin) == len(end) == len(strides):
            raise ShapeError("`axes`, `begin`, `end` and `strides` must be equally long.")
        constant_axes = [axis for axis in axes if isinstance(axis, int)]
        if len(constant_axes) < len(axes):
            raise ShapeError(f"the axes must be constants, but are {list(axes)}.")
        spans: list[tuple[Dim, Dim, Dim]] = [(0, 1, size) for size in shape]
        for axis, *limits in zip(check.axes(constant_axes, len(shape)), begin, end, strides):  # noqa: B905
            spans[axis] = self._span(check, shape[axis], *limits)
        return spans

    def _span(
        self, check: ShapeCheck, size: Dim, begin: Dim, end: Dim, stride: Dim
    ) -> tuple[Dim, Dim, Dim]:
        backward = bounds(stride).high < 0
        step = -stride if backward else stride
        check.at_least(step, 1, "a stride must not be 0, nor a symbolic one negative")
        begin = size if isinstance(begin, int) and begin > BEYOND_ANY_SIZE else begin
        counts_from_end = any(isinstance(p, int) and p < 0 for p in (begin, end))
        if self.assume_inbound and not counts_from_end:
            first, last = (end + 1, begin + 1) if backward else (begin, end)
            for high, low in ((first, 0), (last, first), (size, last)):
                check.at_least(high, low, "the slice is assumed to be in bounds")
            start, distance = begin, last - first
        else:
            start, distance = _clamped(begin, size, backward), _distance(begin, end, size, backward)
        return start, stride, distance if step == 1 else (distance + step - 1) // step

    def infer(
        self,
        check: ShapeCheck,
        x: TensorType,
        axes: tuple[Dim, ...],
        begin: tuple[Dim, ...],
        end: tuple[Dim, ...],
        strides: tuple[Dim, ...] | None = None,
    ) -> TensorType:
        spans = self.spans(check, x.dims, axes, begin, end, strides)
        return TensorType(tuple(length for _, _, length in spans), x.dtype)

    def reference(
        self,
        x: Array,
        axes: Sequence[int],
        begin: Sequence[int],
        end: Sequence[int],
        strides: Sequence[int] | None = None,
    ) -> Array:
        slices = [slice(None)] * x.ndim
        for i, axis in enumerate(axes):
            slices[axis] = slice(begin[i], end[i], strides[i] if strides else 1)
        return x[tuple(slices)]

    def compute(
        self,
        x: te.Tensor,
        axes: Sequence[Dim],
        begin: Sequence[Dim],
        end: Sequence[Dim],
        strides: Sequence[Dim] | None = None,
    ) -> te.Tensor:
        spans = self.spans(ShapeCheck(), x.shape, axes, begin, end, strides)

        def element(*index: te.Index) -> te.Scalar:
            return x[[i * step + start for i, (start, step, _) in zip(index, spans, strict=True)]]

        return te.compute([length for _, _, length in spans], element, "slice")
