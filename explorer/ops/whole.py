"""Whole-tensor building blocks for operators' `compute` methods."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from explorer import te
from explorer.ops.precision import widen
from explorer.symbolic import Dim, bcast
from explorer.te.scalar import ScalarLike

T = TypeVar("T")
U = TypeVar("U")


def replaced(items: Sequence[T], axis: int, *new: U) -> tuple[T | U, ...]:
    """A shape or an index with `new` in place of the entry at `axis`."""
    axis %= len(items)
    return (*items[:axis], *new, *items[axis + 1 :])


def broadcast_shape(*shapes: Sequence[Dim]) -> tuple[Dim, ...]:
    rank = max(map(len, shapes))
    padded = [(*[1] * (rank - len(shape)), *shape) for shape in shapes]
    return tuple(bcast(*sizes) for sizes in zip(*padded, strict=True))


def broadcast_index(shape: Sequence[Dim], index: Sequence[te.Index]) -> list[ScalarLike]:
    """Where a tensor of this shape is read, for the element of a larger one at `index`."""
    aligned = zip(shape, index[len(index) - len(shape) :], strict=True)
    # A size that is not known to match may turn out to be 1, and then the only index is 0.
    return [i if n == i.extent else 0 if n == 1 else te.minimum(i, n - 1) for n, i in aligned]


def elementwise(
    name: str, function: Callable[..., ScalarLike], *operands: te.Tensor | te.Scalar
) -> te.Tensor:
    """`function` of the elements at each position, with broadcasting."""

    def element(*index: te.Index) -> ScalarLike:
        return function(
            *(
                x[broadcast_index(x.shape, index)] if isinstance(x, te.Tensor) else x
                for x in operands
            )
        )

    shapes = (x.shape for x in operands if isinstance(x, te.Tensor))
    return te.compute(broadcast_shape((), *shapes), element, name)


def cast(x: te.Tensor, dtype: str) -> te.Tensor:
    return x if x.dtype == dtype else elementwise("cast", lambda a: a.astype(dtype), x)


def reduced_shape(shape: Sequence[Dim], axes: Sequence[int], keepdims: bool) -> tuple[Dim, ...]:
    return tuple(1 if d in axes else n for d, n in enumerate(shape) if keepdims or d not in axes)


def reduce_over(
    name: str,
    reducer: Callable[..., te.Reduction],
    shape: Sequence[Dim],
    axes: Sequence[int],
    keepdims: bool,
    term: Callable[[list[te.Index]], te.Scalar],
) -> te.Tensor:
    """Combine `term(index)`, for the indices of `shape`, along `axes` (counted from the front)."""
    reduced = {axis: te.reduce_axis((0, shape[axis]), "r") for axis in sorted(axes)}

    def element(*index: te.Index) -> te.Reduction | te.Scalar:
        kept = iter([i for d, i in enumerate(index) if not (keepdims and d in reduced)])
        position = [reduced[d] if d in reduced else next(kept) for d in range(len(shape))]
        return reducer(term(position), list(reduced.values()))

    return te.compute(reduced_shape(shape, axes, keepdims), element, name)


def reduce(
    name: str,
    reducer: Callable[..., te.Reduction],
    x: te.Tensor,
    axes: Sequence[int],
    keepdims: bool,
    term: Callable[[te.Scalar], te.Scalar] = lambda element: element,
) -> te.Tensor:
    """Combine the elements along `axes`, which are counted from the front."""
    return reduce_over(name, reducer, x.shape, axes, keepdims, lambda index: term(x[index]))


def sum(x: te.Tensor, axes: Sequence[int], keepdims: bool, name: str = "sum") -> te.Tensor:
    """The sum, in the working dtype."""
    return reduce(name, te.sum, x, axes, keepdims, widen)


def at_kept(index: Sequence[T], axes: Sequence[int]) -> list[T | int]:
    """Where a reduction along `axes` that kept its dimensions is read."""
    return [0 if d in axes else i for d, i in enumerate(index)]


def count(shape: Sequence[Dim], axes: Sequence[int], dtype: str) -> te.Scalar:
    """How many elements a reduction along `axes` combines."""
    return te.const(math.prod(shape[axis] for axis in axes)).astype(dtype)


def flat_position(index: Sequence[ScalarLike], shape: Sequence[Dim]) -> te.Scalar:
    """The position of an index in row-major order."""
    position = te.const(index[0] if index else 0)
    for i, size in zip(index[1:], shape[1:], strict=True):
        position = position * size + i
    return position


def index_at(position: te.Scalar, shape: Sequence[Dim]) -> list[te.Scalar]:
    """The inverse of `flat_position`."""
    index = []
    for size in reversed(shape[1:]):
        size = 1 if size == 0 else size  # an empty tensor is never read
        index.append(te.const(0) if size == 1 else position % size)
        position = position // size
    return [position, *reversed(index)] if shape else []


def reshape(x: te.Tensor, shape: Sequence[Dim], name: str = "reshape") -> te.Tensor:
    """Axes that both shapes start or end with are indexed directly, without dividing."""
    old, new = [n for n in x.shape if n != 1], [n for n in shape if n != 1]
    front = _shared_length(old, new)
    back = _shared_length(old[front:][::-1], new[front:][::-1])

    def element(*full: te.Index) -> te.Scalar:
        index = [i for i in full if i.extent != 1]
        position = flat_position(index[front : len(new) - back], new[front : len(new) - back])
        middle = index_at(position, old[front : len(old) - back])
        source = iter([*index[:front], *middle, *index[len(new) - back :]])
        return x[[0 if n == 1 else next(source) for n in x.shape]]

    return te.compute(shape, element, name)


def flatten(x: te.Tensor) -> te.Tensor:
    return x if x.ndim == 1 else reshape(x, [math.prod(x.shape)], "flat")


def pad(x: te.Tensor, widths: Sequence[tuple[Dim, Dim]], value: ScalarLike) -> te.Tensor:
    """`x` with so many elements of `value` before and after it, along each axis."""
    axes = list(zip(x.shape, widths, strict=True))
    if all(width == (0, 0) for width in widths):
        return x

    def element(*index: te.Index) -> te.Scalar:
        inside = []
        for i, (size, (before, after)) in zip(index, axes, strict=True):
            inside += [i >= before] * (before != 0) + [i < size + before] * (after != 0)
        source = [i - before for i, (before, _) in zip(index, widths, strict=True)]
        return te.if_then_else(te.every(inside), x[source], te.const(value, x.dtype))

    return te.compute([size + before + after for size, (before, after) in axes], element, "padded")


def _shared_length(a: Sequence[Dim], b: Sequence[Dim]) -> int:
    differing = (d for d, (m, n) in enumerate(zip(a, b, strict=False)) if m != n)
    return next(differing, min(len(a), len(b)))
