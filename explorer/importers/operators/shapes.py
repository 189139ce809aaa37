"""Operators that read a shape, or give the same elements another one."""

import itertools
import math
from collections.abc import Sequence

from explorer.diagnostics import ShapeError
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor
from explorer.ir.graph import ShapeValue
from explorer.ir.types import shape_text
from explorer.symbolic import Dim, Relation, bcast

Axes = Tensor | Sequence[int]  # an input since opset 13, and an attribute before


@converts("Shape", 1, 13, 15, 19, 21, 23, 24, 25)
def shape_of(g: Graph, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return g.known([g.simplify(size) for size in x.shape[start:end]])


@converts("Size", 1, 13, 19, 21, 23, 24, 25)
def size_of(g: Graph, x: Tensor) -> Tensor:
    if isinstance(count := math.prod(x.shape), int) and count >= 2**63:
        raise ShapeError("The number of elements does not fit in 64 bits.")
    return g.known(count)


@converts("Reshape", 5, 13, 14, 19, 21, 23, 24, 25)
def reshape(g: Graph, x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    """A -1 stands for the rest. Unless `allowzero`, a 0 keeps the size of that axis."""
    sizes = [] if shape.data is None else g.sizes(shape, "shape")
    doubtful = [] if allowzero else _may_turn_out_0(g, x, sizes)
    if shape.data is None or not g.follow_from_inputs(*itertools.chain(*doubtful)):
        return x.reshape(*g.sizes(_resolved_by_run(g, x, shape, allowzero), "shape"))
    for size, own in doubtful:
        why = f"Reshape: {size} must not be 0, which ONNX would read as the input's size, {own}"
        g.require(why, Relation(size, ">=", 1), Relation(own, "==", 0))
    for axis in (axis for axis, size in enumerate(sizes) if size == 0 and not allowzero):
        sizes[axis] = x.shape[x.axis(axis)]
    if sizes.count(-1) == 1:
        if 0 in sizes:
            raise ShapeError(f"Beside a 0, the -1 of {shape_text(tuple(sizes))} could be any size.")
        rest = g.simplify(math.prod(x.shape)) // -math.prod(sizes)
        sizes[sizes.index(-1)] = rest
    return x.apply("reshape", ShapeValue(tuple(sizes)))


def _may_turn_out_0(g: Graph, x: Tensor, sizes: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
    """The symbolic sizes whose being 0 would change the result, each with what it would copy."""
    if sum(not g.proves(size, ">=", 1) for size in sizes) < 2:
        return []  # the number of elements leaves a lone size no choice
    return [
        (size, own)
        for size, own in zip(sizes, map(g.simplify, x.shape), strict=False)
        if not (isinstance(size, int) or g.proves(size, ">=", 1) or g.proves(size, ">=", own))
    ]


def _resolved_by_run(g: Graph, x: Tensor, shape: Tensor, allowzero: int) -> Tensor:
    rank = g.length(shape, "shape")
    if not allowzero:
        shape = g.known([*x.shape, *[0] * rank][:rank]).where(shape.equals(0), shape)
    is_rest = shape.equals(-1)
    others = g.known(1).where(is_rest, shape).apply("prod")
    rest: Tensor = size_of(g, x) // others.at_least(1)
    return rest.where(is_rest, shape)


@converts("Flatten", 11, 13, 21, 23, 24, 25)
def flatten(g: Graph, x: Tensor, *, axis: int) -> Tensor:
    axis = axis if axis == x.ndim else x.axis(axis)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@converts("Squeeze", 11, 13, 21, 23, 24, 25)
def squeeze(g: Graph, x: Tensor, axes: Axes | None = None) -> Tensor:
    """With no `axes`, a dynamic axis stays. A run in which it has size 1 is then refused."""
    listed = [] if axes is None else [x.axis(axis) for axis in g.integers(axes, "axes")]
    if not listed:
        listed = [axis for axis, size in enumerate(x.shape) if g.proves(size, "==", 1)]
        for size in map(g.simplify, x.shape):
            if isinstance(size, int) or g.proves(size, "==", 1) or g.proves(size, ">=", 2):
                continue
            why = f"Squeeze has no `axes`, so the rank of its result depends on whether {size} is 1"
            if not g.follow_from_inputs(size):
                raise ShapeError(f"{why}.", hint="Give Squeeze its axes.")
            g.require(f"{why}. It must not be", Relation(size, ">=", 2), Relation(size, "==", 0))
    for axis in listed:
        if isinstance(x.shape[axis], int) and x.shape[axis] != 1:
            raise ShapeError(f"Axis {axis} of {shape_text(x.shape)} cannot be squeezed.")
    return x.apply("squeeze", axis=listed) if listed else x


@converts("Unsqueeze", 11, 13, 21, 23, 24, 25)
def unsqueeze(g: Graph, x: Tensor, axes: Axes) -> Tensor:
    return x.apply("expand_dims", axis=g.integers(axes, "axes"))


@converts("Transpose", 1, 13, 21, 23, 24, 25)
def transpose(g: Graph, x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return x.apply("permute_dims", axes=perm)


@converts("Concat", 11, 13)
def concat(g: Graph, *inputs: Tensor, axis: int) -> Tensor:
    return g.call("concat", list(inputs), axis=axis)


@converts("Expand", 8, 13)
def expand(g: Graph, x: Tensor, shape: Tensor) -> Tensor:
    """Unlike in `R.broadcast_to`, a 1 in the shape may give way to the tensor's own size."""
    sizes = g.sizes(shape, "shape")
    pairs = list(itertools.zip_longest(reversed(x.shape), reversed(sizes), fillvalue=1))[::-1]
    if all(size == 1 or _stretches(g, own, size) for own, size in pairs):
        target = tuple(own if size == 1 else size for own, size in pairs)
        return x.apply("broadcast_to", ShapeValue(target))
    return x.where(g.call("ones", ShapeValue(tuple(sizes)), "bool"), x)


def _stretches(g: Graph, own: Dim, size: Dim) -> bool:
    """Whether the result is sure to have `size`, and not the tensor's `own`."""
    if own == 1 or isinstance(size, int):
        return True
    return g.proves(own, "==", size) or g.proves(bcast(own, size), "==", size)


@converts("Tile", 6, 13)
def tile(g: Graph, x: Tensor, repeats: Tensor) -> Tensor:
    counts = g.sizes(repeats, "repeats")
    if len(counts) != x.ndim:
        raise ShapeError(f"`repeats` must have one number for each of {x.ndim} axes.")
    if all(isinstance(count, int) for count in counts):
        return x.apply("tile", repeats=counts) if counts else x
    pairs = list(zip(counts, x.shape, strict=True))
    spaced = x.apply("expand_dims", axis=list(range(0, 2 * x.ndim, 2)))
    copies = spaced.apply("broadcast_to", ShapeValue(tuple(itertools.chain(*pairs))))
    return copies.reshape(*(count * size for count, size in pairs))
