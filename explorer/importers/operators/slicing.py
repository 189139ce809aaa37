"""Operators that cut pieces out of a tensor."""

import itertools
from collections.abc import Sequence

from explorer.diagnostics import ShapeError
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor
from explorer.ops import whole
from explorer.ops.check import ShapeCheck
from explorer.ops.slicing import BEYOND_ANY_SIZE
from explorer.symbolic import Dim, maximum


@converts("Slice", 11, 13)
def slice_(
    g: Graph,
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    count = g.length(starts, "starts")
    listed = ShapeCheck().axes(g.integers(axes, "axes") if axes else range(count), x.ndim)
    steps = steps or g.known([1] * count)
    if not count == len(listed) == g.length(ends, "ends") == g.length(steps, "steps"):
        raise ShapeError("`starts`, `ends`, `axes` and `steps` must be equally long.")
    if not count:
        return x
    if starts.data is None or ends.data is None or steps.numbers is None:
        vectors = [vector.reshape(count).astype("int64") for vector in (starts, ends, steps)]
        for position, axis in enumerate(listed):
            x = _sliced_by_run(g, x, axis, *(vector.entry(position) for vector in vectors))
        return x

    strides = [max(-BEYOND_ANY_SIZE, min(n, BEYOND_ANY_SIZE)) for n in g.integers(steps, "steps")]
    sizes = [x.shape[axis] for axis in listed]
    begin = list(map(_start, g.sizes(starts, "starts"), sizes, strides))
    end = list(map(_within_reach, g.sizes(ends, "ends"), sizes))
    return x.apply("strided_slice", listed, begin, end, strides if set(strides) != {1} else None)


def _within_reach(position: Dim, size: Dim) -> Dim:
    """Models say "to the end" with the greatest or least int64, to which nothing can be added."""
    if isinstance(position, int) and abs(position) >= BEYOND_ANY_SIZE:
        return size if position > 0 else -size - 1
    return position


def _start(position: Dim, size: Dim, stride: int) -> Dim:
    """Going backward from before the first element, ONNX still takes that; Python does not."""
    if isinstance(position, int) and position <= -BEYOND_ANY_SIZE:
        return 0
    if stride > 0 or position == -1:
        return _within_reach(position, size)
    return maximum(_within_reach(position, size), -size)


def _sliced_by_run(
    g: Graph, x: Tensor, axis: int, start: Tensor, end: Tensor, step: Tensor
) -> Tensor:
    size, backward = g.known(x.shape[axis]), (step < 0).astype("int64")
    start, end = ((p + size).where(p < 0, p) for p in (start, end))
    start = start.at_least(0).at_most(size - backward)
    end = end.at_least(-backward).at_most(size - backward)
    [length] = g.sizes((-((start - end) // step)).at_least(0), "length")
    return x.apply("take", start + g.call("arange", length) * step, axis=axis)


@converts("Split", 11, 13, 18)
def split(
    g: Graph,
    x: Tensor,
    split: Tensor | Sequence[int] | None = None,
    *,
    axis: int,
    num_outputs: int | None = None,
) -> list[Tensor]:
    axis, count = x.axis(axis), len(g.wanted)
    size = x.shape[axis]
    lengths: list[Dim] = g.sizes(split, "split") if isinstance(split, Tensor) else [*(split or ())]
    if num_outputs not in (None, count) or len(lengths) not in (0, count):
        raise ShapeError(f"The node has {count} outputs, but asks for another number of pieces.")
    if any(isinstance(length, int) and length < 0 for length in lengths):
        raise ShapeError(f"A piece cannot have a negative length, but they are {lengths}.")
    if not lengths:
        if not num_outputs:  # only with it may the last piece be shorter
            x = g.cast(x, whole.replaced(x.shape, axis, size // count * count))
        if x.data is None and count > 1:
            return g.fields(count, "split", x, count, axis=axis)
        each = (size + count - 1) // count
        lengths = [*[each] * (count - 1), size - each * (count - 1)]

    cuts = [0, *itertools.accumulate(lengths)]
    if isinstance(gap := cuts[-1] - size, int) and gap:
        raise ShapeError(f"The pieces add up to {cuts[-1]}, but the axis has size {size}.")
    x = g.cast(x, whole.replaced(x.shape, axis, cuts[-1]))
    if x.data is None and count > 1 and all(isinstance(cut, int) for cut in cuts):
        return g.fields(count, "split", x, cuts[1:-1], axis=axis)
    return [
        x.apply("strided_slice", [axis], [begin], [end], assume_inbound=True)
        for begin, end in itertools.pairwise(cuts)
    ]
