"""Putting tensors together, and taking them apart."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.types import UNKNOWN_RANK, TensorType, TupleType, Type
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.sizes import product, require_at_least, total
from explorer.ops.values import Array
from explorer.symbolic import Dim, maximum, minimum, spelled

MOST_SECTIONS = 10_000


def _common_rank(tensors: Sequence[TensorType]) -> int:
    if not tensors:
        raise ShapeError("it needs at least one tensor.")
    ranks = sorted({x.ndim for x in tensors} - {UNKNOWN_RANK})
    if len(ranks) > 1:
        raise ShapeError(f"the tensors must have one rank, but have {ranks[0]} and {ranks[1]}.")
    return ranks[0] if ranks else UNKNOWN_RANK


def _common_size(check: ShapeCheck, tensors: Sequence[TensorType], axis: int) -> Dim:
    sizes = sorted((x.dims[axis] for x in tensors), key=lambda size: not isinstance(size, int))
    for size in sizes[1:]:
        check.equal(sizes[0], size, f"axis {axis} must match")
    return sizes[0]


def _differ(tensors: Sequence[TensorType], except_axis: int | None = None) -> bool:
    """Whether the shapes, apart from one axis, are not known to be the same."""
    if any(x.shape is None for x in tensors):
        return True
    shapes = (
        x.dims if except_axis is None else whole.replaced(x.dims, except_axis) for x in tensors
    )
    return len(set(shapes)) > 1


def _choose(
    position: te.Scalar, starts: Sequence[Dim], read: Callable[[int], te.Scalar], pieces: range
) -> te.Scalar:
    """Reads the piece that holds `position`. Halving keeps the expression shallow."""
    if len(pieces) == 1:
        return read(pieces[0])
    half = len(pieces) // 2
    below, above = (_choose(position, starts, read, p) for p in (pieces[:half], pieces[half:]))
    return te.if_then_else(position < starts[pieces[half]], below, above)


@operator("concat")
class Concat(TensorOperator):
    """Joins tensors along `axis`. With `axis=None` they must be vectors."""

    axis: int | None = 0

    examples = (
        Example([("n", 3), (2, 3), ("m", 3)]),
        Example([(2, "n"), (2, 0), (2, 1)], axis=-1),
        Example([("n",)], axis=None),
    )

    def infer(self, check: ShapeCheck, tensors: tuple[TensorType, ...]) -> TensorType:
        kind = self.infer_unranked(check, tensors)
        axis = check.axis(self.axis or 0, kind.ndim)
        first, *rest = sizes = [x.dims[axis] for x in tensors]
        joined = product([first, len(sizes)]) if set(rest) == {first} else total(sizes)
        shape = [joined if d == axis else _common_size(check, tensors, d) for d in range(kind.ndim)]
        return TensorType(tuple(shape), kind.dtype)

    def infer_unranked(self, check: ShapeCheck, tensors: tuple[TensorType, ...]) -> TensorType:
        vector = [TensorType(ndim=1)] if self.axis is None and tensors else []
        ndim = _common_rank([*tensors, *vector])
        if ndim != UNKNOWN_RANK:
            check.axis(self.axis or 0, ndim)
        return TensorType(None, check.same_dtype(*tensors), ndim)

    def forgets(self, tensors: tuple[TensorType, ...]) -> bool:
        return _differ(tensors, self.axis or 0)

    def reference(self, tensors: Sequence[Array]) -> Array:
        return np.concatenate(tensors, self.axis)

    def compute(self, tensors: Sequence[te.Tensor]) -> te.Tensor:
        axis = self.axis or 0
        starts = [0, *itertools.accumulate(x.shape[axis] for x in tensors)]

        def element(*index: te.Index) -> te.Scalar:
            def read(piece: int) -> te.Scalar:
                return tensors[piece][whole.replaced(index, axis, index[axis] - starts[piece])]

            return _choose(index[axis], starts, read, range(len(tensors)))

        shape = self.infer(ShapeCheck(), tuple(TensorType(x.shape) for x in tensors)).dims
        return te.compute(shape, element, "concat")


@operator("stack")
class Stack(TensorOperator):
    """Joins tensors of one shape along a new axis."""

    axis: int = 0

    examples = (Example([("n", 3)] * 3), Example([(2, "n")] * 2, axis=-1), Example([(), ()]))

    def infer(self, check: ShapeCheck, tensors: tuple[TensorType, ...]) -> TensorType:
        shape = [_common_size(check, tensors, d) for d in range(_common_rank(tensors))]
        shape.insert(check.axis(self.axis, len(shape) + 1), len(tensors))
        return TensorType(tuple(shape), check.same_dtype(*tensors))

    def infer_unranked(self, check: ShapeCheck, tensors: tuple[TensorType, ...]) -> TensorType:
        ndim = _common_rank(tensors)
        return TensorType(None, check.same_dtype(*tensors), ndim + (ndim != UNKNOWN_RANK))

    def forgets(self, tensors: tuple[TensorType, ...]) -> bool:
        return _differ(tensors)

    def reference(self, tensors: Sequence[Array]) -> Array:
        return np.stack(tensors, self.axis)

    def compute(self, tensors: Sequence[te.Tensor]) -> te.Tensor:
        def element(*index: te.Index) -> te.Scalar:
            rest, pieces = whole.replaced(index, self.axis), range(len(tensors))
            return _choose(index[self.axis], pieces, lambda piece: tensors[piece][rest], pieces)

        shape = self.infer(ShapeCheck(), tuple(TensorType(x.shape) for x in tensors)).dims
        return te.compute(shape, element, "stack")


@operator("split")
class Split(TensorOperator):
    """Cuts at the listed indices, or into that many pieces of which the last may be shorter.

    A lone piece is returned as a tensor, not a tuple.
    """

    indices_or_sections: int | tuple[int, ...]
    axis: int = 0

    examples = (
        Example(("n", 7), indices_or_sections=3, axis=1),
        Example(("n", 2), indices_or_sections=2),
        Example(("n", 3), indices_or_sections=[2, 4]),
        Example((3,), indices_or_sections=1),
    )

    def count(self) -> int:
        cuts = self.indices_or_sections
        if isinstance(cuts, int):
            require_at_least("indices_or_sections", cuts, 1)
            if cuts > MOST_SECTIONS:
                raise ShapeError(f"it makes at most {MOST_SECTIONS:,} pieces, not {cuts:,}.")
        return cuts if isinstance(cuts, int) else len(cuts) + 1

    def pieces(self, check: ShapeCheck, size: Dim) -> list[tuple[Dim, Dim]]:
        """The start and length of each."""
        count, cuts = self.count(), self.indices_or_sections
        if count == 1:
            return [(0, size)]
        if isinstance(cuts, int):
            each = (size + count - 1) // count
            taken = spelled("*", each, count - 1)
            if count > 2:
                check.at_least(size, taken, "the axis must be long enough for all the pieces")
            rest = spelled("-", size, taken)
            return [(each * i, each if i < count - 1 else rest) for i in range(count)]
        starts = [0, *(spelled("min", max(cut, 0), size) for cut in cuts)]
        lengths = [
            end if start == 0 else spelled("max", spelled("-", end, start), 0)
            for start, end in itertools.pairwise(starts)
        ]
        last = maximum(size - max(cuts[-1], 0), 0)
        return [(minimum(s, size), n) for s, n in zip(starts, [*lengths, last], strict=True)]

    def infer(self, check: ShapeCheck, x: TensorType) -> Type:
        size = x.dims[check.axis(self.axis, x.ndim)]
        shapes = [whole.replaced(x.dims, self.axis, n) for _, n in self.pieces(check, size)]
        fields = tuple(TensorType(shape, x.dtype) for shape in shapes)
        return TupleType(fields) if len(fields) > 1 else fields[0]

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> Type:
        return TupleType((x,) * self.count()) if self.count() > 1 else x

    def reference(self, x: Array) -> Array | tuple[Array, ...]:
        cuts = self.indices_or_sections
        if isinstance(cuts, int):
            cuts = tuple(-(-x.shape[self.axis] // cuts) * i for i in range(1, cuts))
        return tuple(np.split(x, np.maximum(cuts, 0), self.axis)) if cuts else x

    def compute(self, x: te.Tensor) -> te.Tensor | tuple[te.Tensor, ...]:
        def piece(start: Dim, length: Dim) -> te.Tensor:
            return te.compute(
                whole.replaced(x.shape, self.axis, length),
                lambda *index: x[whole.replaced(index, self.axis, index[self.axis] + start)],
                "piece",
            )

        pieces = tuple(itertools.starmap(piece, self.pieces(ShapeCheck(), x.shape[self.axis])))
        return pieces if len(pieces) > 1 else pieces[0]
