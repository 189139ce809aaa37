"""Operators that work on each element alone. Each is one row of a table."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from explorer import te
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.values import Array


class Elementwise(TensorOperator):
    on_arrays: ClassVar[Callable[..., Any]]
    on_elements: ClassVar[Callable[..., te.Scalar]]

    def reference(self, *operands: Array) -> Array:
        return np.asarray(type(self).on_arrays(*operands))

    def compute(self, *operands: te.Tensor) -> te.Tensor:
        return whole.elementwise(self.name.split(".")[-1], type(self).on_elements, *operands)


class Unary(Elementwise):
    examples = (Example(("n", 5)), Example(()))

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return x


class FloatUnary(Unary):
    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        check.floating(x)
        return x

    infer_unranked = infer


class Arithmetic(Elementwise):
    examples = (Example(("n", 5), (5,)), Example(("n", 1), ("m",)), Example((), (2, 3)))

    def infer(self, check: ShapeCheck, x1: TensorType, x2: TensorType) -> TensorType:
        return TensorType(check.broadcast_shapes(x1.dims, x2.dims), check.same_dtype(x1, x2))

    def infer_unranked(self, check: ShapeCheck, x1: TensorType, x2: TensorType) -> TensorType:
        return TensorType(dtype=check.same_dtype(x1, x2))


def _row(
    name: str,
    family: type[Elementwise],
    doc: str,
    on_arrays: Callable[..., Any],
    on_elements: Callable[..., te.Scalar],
) -> None:
    class_name = name.split(".")[-1].title().replace("_", "")
    members = {"__doc__": doc, "on_arrays": on_arrays, "on_elements": on_elements}
    globals()[class_name] = operator(name)(type(class_name, (family,), members))


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if np.broadcast_arrays(a, b)[1].all():
        return (a - np.fmod(a, b)) // b
    raise ZeroDivisionError


_row("add", Arithmetic, "The sum.", np.add, lambda a, b: a + b)
_row("subtract", Arithmetic, "The difference.", np.subtract, lambda a, b: a - b)
_row("multiply", Arithmetic, "The product.", np.multiply, lambda a, b: a * b)
_row("divide", Arithmetic, "The quotient; integers round toward zero.", _divide, lambda a, b: a / b)
_row("exp", FloatUnary, "The exponential.", np.exp, te.exp)
_row(
    "nn.relu",
    Unary,
    "Zero in place of negatives.",
    lambda x: np.maximum(x, x.dtype.type(0)),
    lambda x: te.maximum(x, 0),
)
