"""Whole-tensor building blocks for operators' `compute` methods."""

from collections.abc import Callable, Sequence

from explorer import te
from explorer.symbolic import Dim, bcast
from explorer.te.scalar import ScalarLike


def broadcast_shape(*shapes: Sequence[Dim]) -> tuple[Dim, ...]:
    rank = max(map(len, shapes))
    padded = [(*[1] * (rank - len(shape)), *shape) for shape in shapes]
    return tuple(bcast(*sizes) for sizes in zip(*padded, strict=True))


def broadcast_index(shape: Sequence[Dim], index: Sequence[te.Index]) -> list[ScalarLike]:
    """Where a tensor of this shape is read, for the element of a larger one at `index`."""
    aligned = zip(shape, index[len(index) - len(shape) :], strict=True)
    # A size that is not known to match may turn out to be 1, and then the only index is 0.
    return [i if n == i.extent else 0 if n == 1 else te.minimum(i, n - 1) for n, i in aligned]


def elementwise(name: str, function: Callable[..., ScalarLike], *tensors: te.Tensor) -> te.Tensor:
    """`function` of the elements at each position, with broadcasting."""

    def element(*index: te.Index) -> ScalarLike:
        return function(*(x[broadcast_index(x.shape, index)] for x in tensors))

    return te.compute(broadcast_shape(*(x.shape for x in tensors)), element, name)


def reduced_shape(shape: Sequence[Dim], axes: Sequence[int], keepdims: bool) -> tuple[Dim, ...]:
    return tuple(1 if d in axes else n for d, n in enumerate(shape) if keepdims or d not in axes)


def reduce(
    name: str,
    reducer: Callable[..., te.Reduction],
    x: te.Tensor,
    axes: Sequence[int],
    keepdims: bool,
) -> te.Tensor:
    """Combine the elements along `axes`, which are counted from the front."""
    reduced = {axis: te.reduce_axis((0, x.shape[axis]), "r") for axis in sorted(axes)}

    def element(*index: te.Index) -> te.Reduction:
        kept = iter([i for d, i in enumerate(index) if not (keepdims and d in reduced)])
        position = [reduced[d] if d in reduced else next(kept) for d in range(x.ndim)]
        return reducer(x[position], list(reduced.values()))

    return te.compute(reduced_shape(x.shape, axes, keepdims), element, name)
