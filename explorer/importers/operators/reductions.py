"""Operators that combine the elements along axes."""

from collections.abc import Sequence

from explorer.diagnostics import ShapeError
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor


def _reduction(relax: str, name: str, *versions: int) -> None:
    @converts(name, *versions)
    def reduce(
        g: Graph,
        x: Tensor,
        axes: Tensor | Sequence[int] | None = None,
        *,
        keepdims: int,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        listed = [] if axes is None else g.integers(axes, "axes")
        if not listed and noop_with_empty_axes:
            return x
        return x.apply(relax, axis=listed or None, keepdims=bool(keepdims))


_reduction("max", "ReduceMax", 11, 12, 13, 18, 20)
_reduction("mean", "ReduceMean", 11, 13, 18)
_reduction("min", "ReduceMin", 11, 12, 13, 18, 20)
_reduction("prod", "ReduceProd", 11, 13, 18)
_reduction("sum", "ReduceSum", 11, 13)


def _position(relax: str, name: str, *versions: int) -> None:
    @converts(name, *versions)
    def find(
        g: Graph, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
    ) -> Tensor:
        searched = x.apply("flip", axis=axis) if select_last_index else x
        found = searched.apply(relax, axis=axis, keepdims=bool(keepdims))
        return found.like(x.shape[axis] - 1) - found if select_last_index else found


_position("argmax", "ArgMax", 11, 12, 13)
_position("argmin", "ArgMin", 11, 12, 13)


@converts("CumSum", 11, 14)
def cumsum(g: Graph, x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    axes = g.integers(axis, "axis")
    if len(axes) != 1:
        raise ShapeError(f"`axis` must be one number, but is {axes}.")
    x = x.apply("flip", axis=axes[0]) if reverse else x
    x = x.apply("cumsum", axis=axes[0], exclusive=bool(exclusive))
    return x.apply("flip", axis=axes[0]) if reverse else x


@converts("GlobalAveragePool", 1, 22)
def global_average_pool(g: Graph, x: Tensor) -> Tensor:
    return x.apply("mean", axis=list(range(2, x.ndim)), keepdims=True)
