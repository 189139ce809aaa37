"""Operators that make a tensor from a shape or a few numbers."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.arithmetic import as_dim
from explorer.ir.dtypes import is_float
from explorer.ir.inference import type_of
from explorer.ir.scalar import Expr, Literal
from explorer.ir.types import PrimType, ShapeType, TensorType
from explorer.ops.attributes import DType
from explorer.ops.base import Example, ShapePreserving, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.operands import to_operand
from explorer.ops.precision import converted
from explorer.ops.sizes import require_rank
from explorer.ops.values import Array
from explorer.symbolic import Dim, bounds, maximum

ZERO, ONE = Literal(0, "int64"), Literal(1, "int64")


def of_shape(check: ShapeCheck, shape: ShapeType, dtype: str | None) -> TensorType:
    for size in shape.values or ():
        check.at_least(size, 0, "a size must not be negative")
    return TensorType(shape.values, dtype, shape.ndim)


@dataclass(frozen=True, eq=False)
class Filled(TensorOperator):
    dtype: DType

    value: ClassVar[int]
    examples = (Example(("n", 3), dtype="float32"), Example((), dtype="int32"))

    def infer(self, check: ShapeCheck, shape: ShapeType) -> TensorType:
        return of_shape(check, shape, self.dtype)

    infer_unranked = infer

    def reference(self, shape: tuple[int, ...]) -> Array:
        return np.full(shape, self.value, self.dtype)

    def compute(self, shape: tuple[Dim, ...]) -> te.Tensor:
        return te.compute(shape, lambda *_: te.const(self.value, self.dtype), self.name)


@operator("zeros")
class Zeros(Filled):
    """A tensor of zeros."""

    value = 0


@operator("ones")
class Ones(Filled):
    """A tensor of ones."""

    value = 1


@dataclass(frozen=True, eq=False)
class FilledLike(ShapePreserving):
    dtype: DType | None = None

    filled: ClassVar[type[Filled]]
    examples = (Example(("n", 3)), Example((2,), dtype="bool"))

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(x.shape, self.dtype or x.dtype)

    infer_unranked = infer

    def reference(self, x: Array) -> Array:
        return self.filled(self.dtype or x.dtype.name).reference(x.shape)

    def compute(self, x: te.Tensor) -> te.Tensor:
        return self.filled(self.dtype or x.dtype).compute(x.shape)


@operator("zeros_like")
class ZerosLike(FilledLike):
    """Zeros in the shape of `x`, and by default in its dtype."""

    filled = Zeros


@operator("ones_like")
class OnesLike(FilledLike):
    """Ones in the shape of `x`, and by default in its dtype."""

    filled = Ones


@operator("full")
class Full(TensorOperator):
    """Repeats `fill_value`, a tensor of rank 0."""

    dtype: DType | None = None

    examples = (Example(("n", 3), np.array(2.5, "float32")), Example((2,), (), dtype="int32"))

    def infer(self, check: ShapeCheck, shape: ShapeType, fill_value: TensorType) -> TensorType:
        require_rank(fill_value, "fill_value", 0)
        return of_shape(check, shape, self.dtype or fill_value.dtype)

    infer_unranked = infer

    def reference(self, shape: tuple[int, ...], fill_value: Array) -> Array:
        return np.full(shape, converted(fill_value, self.dtype or fill_value.dtype))

    def compute(self, shape: tuple[Dim, ...], fill_value: te.Tensor) -> te.Tensor:
        value = fill_value[()].astype(self.dtype or fill_value.dtype)
        return te.compute(shape, lambda *_: value, "full")


@operator("full_like")
class FullLike(ShapePreserving):
    """Repeats `fill_value` in the shape of `x`, and by default in its dtype."""

    dtype: DType | None = None

    examples = (Example(("n", 3), np.array(2, "int32")), Example((2,), (), dtype="float16"))

    def infer(self, check: ShapeCheck, x: TensorType, fill_value: TensorType) -> TensorType:
        require_rank(fill_value, "fill_value", 0)
        return TensorType(x.shape, self.dtype or x.dtype, x.ndim)

    infer_unranked = infer

    def reference(self, x: Array, fill_value: Array) -> Array:
        return Full(self.dtype or x.dtype.name).reference(x.shape, fill_value)

    def compute(self, x: te.Tensor, fill_value: te.Tensor) -> te.Tensor:
        return Full(self.dtype or x.dtype).compute(x.shape, fill_value)


@operator("arange")
class Arange(TensorOperator):
    """From `start` up to but not including `end`; with one bound, from 0.

    The default dtype is int64, or float32 if any of the numbers is a float.
    """

    dtype: DType | None = None

    examples = (
        Example("n"),
        Example(2, "n", 3, dtype="float32"),
        Example("n", -2, -2, dtype="int32"),
        Example(0.5, 2.1, 0.25),
    )

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        start, end = (0, given["start"]) if given["end"] is None else (given["start"], given["end"])
        types = [type_of(to_operand(number)) for number in (start, end, given["step"])]
        has_float = any(isinstance(t, PrimType) and is_float(t.dtype) for t in types)
        dtype = given["dtype"] or ("float32" if has_float else "int64")
        return {"start": start, "end": end, "step": to_operand(given["step"]), "dtype": dtype}

    def infer(
        self, check: ShapeCheck, start: Expr, end: Expr | None = None, step: Expr = ONE
    ) -> TensorType:
        assert end is not None
        if isinstance(step, Literal) and step.value == 0:
            raise ShapeError("the step is 0.")
        if isinstance(start, Literal) and isinstance(end, Literal) and isinstance(step, Literal):
            steps = -((start.value - end.value) // step.value)
            if any(is_float(number.dtype) for number in (start, end, step)):
                steps = (end.value - start.value) / step.value
            if not math.isfinite(steps):
                raise ShapeError("the bounds and the step must be finite.")
            return TensorType((max(math.ceil(steps), 0),), self.dtype)
        first, last, stride = as_dim(start), as_dim(end), as_dim(step)
        if first is None or last is None or stride is None:
            return TensorType((check.unknown(),), self.dtype)
        if bounds(stride).high < 0:
            first, last, stride = last, first, -stride
        check.at_least(stride, 1, "a symbolic step must be positive")
        return TensorType((maximum((last - first + stride - 1) // stride, 0),), self.dtype)

    def reference(self, start: np.generic, end: np.generic, step: np.generic) -> Array:
        assert self.dtype
        first, last, stride = start.item(), end.item(), step.item()
        count = len(np.arange(first, last, stride))
        return converted(first + np.arange(count) * stride, self.dtype)

    def compute(self, start: te.Scalar, end: te.Scalar, step: te.Scalar) -> te.Tensor:
        dtype = self.dtype or "int64"
        wide = "float64" if any(is_float(x.dtype) for x in (start, end, step)) else "int64"
        return te.compute(
            self.infer(ShapeCheck(), start.expr, end.expr, step.expr).dims,
            lambda i: (start.astype(wide) + i.astype(wide) * step.astype(wide)).astype(dtype),
            "arange",
        )
