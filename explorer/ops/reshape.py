"""Operators that give the same elements, in the same order, another shape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Operand, Var
from explorer.ir.inference import type_of
from explorer.ir.types import UNKNOWN_RANK, ShapeType, TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ExactCheck, ShapeCheck
from explorer.ops.operands import to_dim, to_operand
from explorer.ops.sizes import product, require_rank, tidy_quotient
from explorer.ops.values import Array
from explorer.symbolic import Dim


def _resolved(shape: Sequence[Dim], old: Sequence[Dim] | None) -> tuple[Dim, ...]:
    """`shape` with its -1 worked out, if the old shape is known."""
    others = [size for size in shape if size != -1]
    if len(shape) - len(others) > 1 or any(isinstance(n, int) and n < 0 for n in others):
        raise ShapeError(f"one size may be -1 and none less, but the shape is {tuple(shape)}.")
    if old is None or len(others) == len(shape):
        return tuple(shape)
    if 0 in others:
        raise ShapeError("beside a size of 0, the -1 could stand for anything.")
    return tuple(tidy_quotient(old, others) if size == -1 else size for size in shape)


@operator("reshape")
class Reshape(TensorOperator):
    """The same elements in a new shape. In a list, -1 is the rest and 0 keeps that axis's size."""

    examples = (
        Example(("n", 6), ("n", 2, 3)),
        Example(("n", 4, "m"), (2, -1)),
        Example((2, 3, 1, 4), (3, 2, 4, 1)),
        Example((1, 1), ()),
    )

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(given["shape"], list | tuple):
            return {}
        shape = [to_dim(size) for size in given["shape"]]
        if 0 not in shape and -1 not in shape:
            return {}
        x = type_of(to_operand(given["x"]))
        old = x.shape if isinstance(x, TensorType) else None
        for axis in (axis for axis, size in enumerate(shape) if size == 0):
            if old is None or axis >= len(old):
                hint = "For an empty tensor, write the shape as R.shape([...])."
                raise ShapeError(f"0 copies axis {axis}, whose size {x} lacks.", hint=hint)
            shape[axis] = old[axis]
        return {"shape": _resolved(shape, old)}

    def infer(self, check: ShapeCheck, x: TensorType, shape: ShapeType) -> TensorType:
        new = _resolved(shape.dims, x.dims)
        if -1 in shape.dims:
            check.at_least(-math.prod(shape.dims), 1, "the sizes beside a -1 must not be 0")
        check.equal(math.prod(x.dims), math.prod(new), "the numbers of elements must match")
        return TensorType(new, x.dtype)

    def infer_unranked(self, check: ShapeCheck, x: TensorType, shape: ShapeType) -> TensorType:
        is_known = shape.values is not None and -1 not in _resolved(shape.dims, None)
        return TensorType(shape.values if is_known else None, x.dtype, shape.ndim)

    def shape_var(self, args: tuple[Operand, ...], views: list[Any]) -> Var | None:
        return super().shape_var(args, views) if views[1].values is None else None

    def reference(self, x: Array, shape: tuple[int, ...]) -> Array:
        return x.reshape(shape)

    def compute(self, x: te.Tensor, shape: tuple[Dim, ...]) -> te.Tensor:
        return whole.reshape(x, _resolved(shape, x.shape))


class Reshaping(TensorOperator):
    """An operator that is a reshape to the shape that it infers."""

    def compute(self, x: te.Tensor) -> te.Tensor:
        result = self.infer(ExactCheck(), TensorType(x.shape, x.dtype))
        assert isinstance(result, TensorType)
        return whole.reshape(x, result.dims, self.name.split(".")[-1])


@operator("flatten")
class Flatten(Reshaping):
    """All the elements along one axis."""

    examples = (Example(("n", 3, "m")), Example(()))

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType((product(x.dims),), x.dtype)

    def infer_unranked(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(None, x.dtype, 1)

    def reference(self, x: Array) -> Array:
        return x.reshape(x.size)


@operator("nn.batch_flatten")
class BatchFlatten(Reshaping):
    """Keeps the first axis and merges the others."""

    examples = (Example(("n", 3, "m")),)

    def infer(self, check: ShapeCheck, data: TensorType) -> TensorType:
        require_rank(data, "data", 2, or_more=True)
        return TensorType((data.dims[0], product(data.dims[1:])), data.dtype)

    def infer_unranked(self, check: ShapeCheck, data: TensorType) -> TensorType:
        return TensorType(None, data.dtype, 2)

    def reference(self, data: Array) -> Array:
        return data.reshape(len(data), math.prod(data.shape[1:]))


@operator("expand_dims")
class ExpandDims(Reshaping):
    """Adds axes of size 1, at these positions of the result."""

    axis: tuple[int, ...]

    needs_every_shape = True
    examples = (Example(("n", 3), axis=[-1, 1]), Example((), axis=0))

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        ndim = x.ndim + len(self.axis)
        added, old = check.axes(self.axis, ndim), iter(x.dims)
        return TensorType(tuple(1 if d in added else next(old) for d in range(ndim)), x.dtype)

    def reference(self, x: Array) -> Array:
        return np.expand_dims(x, self.axis)


@operator("squeeze")
class Squeeze(Reshaping):
    """Drops axes of size 1. A listed axis of symbolic size must be 1; a larger constant stays."""

    axis: tuple[int, ...] | None = None

    examples = (Example((1, 3, 1)), Example(("n", 1, 3), axis=[-2, 2]))

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        if self.axis is None and not all(isinstance(size, int) for size in x.dims):
            return TensorType(None, x.dtype, UNKNOWN_RANK)
        listed = range(x.ndim) if self.axis is None else check.axes(self.axis, x.ndim)
        dropped = [d for d in listed if x.dims[d] == 1 or not isinstance(x.dims[d], int)]
        for axis in dropped:
            check.equal(x.dims[axis], 1, f"axis {axis} is squeezed, so its size must be 1")
        return TensorType(whole.reduced_shape(x.dims, dropped, keepdims=False), x.dtype)

    def reference(self, x: Array) -> Array:
        return x.squeeze(self.axis and tuple(axis for axis in self.axis if x.shape[axis] == 1))
