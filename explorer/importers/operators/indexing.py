"""Operators that pick elements by their positions. In ONNX a negative index counts from the end."""

import math

from explorer.diagnostics import ShapeError
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Like, Tensor
from explorer.ir.graph import Constant
from explorer.ops import whole
from explorer.ops.slicing import BEYOND_ANY_SIZE


def _from_the_front(indices: Tensor, size: Like) -> Tensor:
    """An index that is out of range stays so, and stops the run."""
    numbers = indices.value.array if isinstance(indices.value, Constant) else indices.numbers
    if numbers is not None and (numbers >= 0).all():
        return indices
    wide = indices.astype("int64")
    shifted: Tensor = wide + size
    return shifted.where(wide < 0, wide)


@converts("Gather", 11, 13)
def gather(g: Graph, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    """Positions that count from 0 are a slice, whose shape says how many a table must have."""
    own = x.axis(axis)
    if indices.counts and indices.data is None:
        first = x.apply(
            "strided_slice", [own], [0], [math.prod(indices.shape)], assume_inbound=True
        )
        return first.reshape(*whole.replaced(x.shape, own, *indices.shape))
    return x.apply("take", _from_the_front(indices, x.shape[own]), axis=axis)


@converts("GatherElements", 11, 13)
def gather_elements(g: Graph, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis = x.axis(axis)
    return x.apply("gather_elements", _from_the_front(indices, x.shape[axis]), axis=axis)


@converts("GatherND", 11, 12, 13, 29)
def gather_nd(g: Graph, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    depth = indices.shape[-1] if indices.shape else None
    if not isinstance(depth, int) or not 0 <= batch_dims <= x.ndim - depth:
        raise ShapeError(
            "The last axis of `indices` must have a fixed size that `data` has axes for."
        )
    sizes = g.known(x.shape[batch_dims : batch_dims + depth])
    return x.apply("gather_nd", _from_the_front(indices, sizes).astype("int64"), batch_dims)


@converts("Trilu", 14)
def trilu(g: Graph, x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    k = k.reshape() if k else g.known(0)
    if k.numbers is not None:
        offset = max(-BEYOND_ANY_SIZE, min(int(k.numbers), BEYOND_ANY_SIZE))
        return x.apply("triu" if upper else "tril", offset)
    rows, columns = (g.call("arange", x.shape[x.axis(axis)]) for axis in (-2, -1))
    diagonal = columns - rows.apply("expand_dims", axis=1)
    return x.where(diagonal >= k if upper else diagonal <= k, 0)
