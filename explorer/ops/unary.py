"""Elementwise operators of one tensor."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer import te
from explorer.ir.dtypes import is_float, limits
from explorer.ir.scalar import Expr
from explorer.ir.types import TensorType
from explorer.ops import binary, whole
from explorer.ops.attributes import DType
from explorer.ops.base import Example, ShapePreserving, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.elementwise import FloatUnary, OfIntegers, Predicate, Unary, row
from explorer.ops.precision import converted
from explorer.ops.values import Array

OnElements = Callable[[te.Scalar], te.Scalar]


def _call(name: str, on_integers: OnElements = lambda x: x) -> OnElements:
    return lambda x: te.intrinsic(name, x) if is_float(x.dtype) else on_integers(x)


def _test(name: str, of_integers: bool) -> OnElements:
    return _call(name, lambda _: te.const(of_integers))


def _rounding(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: function(x) if x.dtype.kind == "f" else x.copy()


def _sign(x: te.Scalar) -> te.Scalar:
    minus_one = te.const(-1).astype(x.dtype)
    return te.if_then_else(x > 0, 1, te.if_then_else(x < 0, minus_one, x))


def erf(x: Array) -> Array:
    """In pieces, since each holds the GIL, and makes a Python float of every element."""
    result = np.empty(x.shape, x.dtype)
    for start in range(0, x.size, 2**16):
        piece = slice(start, start + 2**16)
        result.flat[piece] = np.fromiter(map(math.erf, x.flat[piece].tolist()), float)
    return result


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


row("negative", Unary, "`-x`.", np.negative, lambda x: -x)
row("abs", Unary, "The magnitude.", np.abs, _call("fabs", lambda x: te.if_then_else(x < 0, -x, x)))
row("sign", Unary, "1, 0 or -1.", lambda x: np.where(x == 0, x, np.sign(x)), _sign)
row("square", Unary, "`x * x`.", np.square, lambda x: x * x)
row("floor", Unary, "Rounds down.", _rounding(np.floor), _call("floor"))
row("ceil", Unary, "Rounds up.", _rounding(np.ceil), _call("ceil"))
row("round", Unary, "Rounds to the nearest; a tie, to even.", _rounding(np.rint), _call("round"))
row("trunc", Unary, "Rounds toward zero.", _rounding(np.trunc), _call("trunc"))
row("logical_not", Unary, "Whether `x` is zero.", np.logical_not, lambda x: x == 0)

row("exp", FloatUnary, "The exponential.", np.exp, te.exp)
row("log", FloatUnary, "The natural logarithm.", np.log, _call("log"))
row("sqrt", FloatUnary, "The square root.", np.sqrt, _call("sqrt"))
row("rsqrt", FloatUnary, "`1 / sqrt(x)`.", lambda x: 1 / np.sqrt(x), _call("rsqrt"))
row("sigmoid", FloatUnary, "`1 / (1 + exp(-x))`.", sigmoid, _call("sigmoid"))
row("erf", FloatUnary, "The error function.", erf, _call("erf"))
row("sin", FloatUnary, "The sine.", np.sin, _call("sin"))
row("cos", FloatUnary, "The cosine.", np.cos, _call("cos"))
row("tan", FloatUnary, "The tangent.", np.tan, _call("tan"))
row("asin", FloatUnary, "The inverse sine.", np.arcsin, _call("asin"))
row("acos", FloatUnary, "The inverse cosine.", np.arccos, _call("acos"))
row("atan", FloatUnary, "The inverse tangent.", np.arctan, _call("atan"))
row("sinh", FloatUnary, "The hyperbolic sine.", np.sinh, _call("sinh"))
row("cosh", FloatUnary, "The hyperbolic cosine.", np.cosh, _call("cosh"))
row("tanh", FloatUnary, "The hyperbolic tangent.", np.tanh, _call("tanh"))
row("asinh", FloatUnary, "The inverse hyperbolic sine.", np.arcsinh, _call("asinh"))
row("acosh", FloatUnary, "The inverse hyperbolic cosine.", np.arccosh, _call("acosh"))
row("atanh", FloatUnary, "The inverse hyperbolic tangent.", np.arctanh, _call("atanh"))

row("isnan", Predicate, "Whether `x` is NaN.", np.isnan, _test("isnan", False))
row("isinf", Predicate, "Whether `x` is infinite.", np.isinf, _test("isinf", False))
row("isfinite", Predicate, "Whether `x` is neither.", np.isfinite, _test("isfinite", True))


@operator("bitwise_not")
class BitwiseNot(OfIntegers, Unary):
    """`~x`."""

    examples = (Example(("n", 5), operand_dtype="int32"), Example((4,), operand_dtype="bool"))

    def reference(self, *operands: Array) -> Array:
        return np.asarray(~operands[0])

    def compute(self, *operands: te.Tensor) -> te.Tensor:
        return whole.elementwise("bitwise_not", lambda x: ~x, *operands)


@operator("astype")
class Astype(ShapePreserving):
    """Converts to `dtype`. A float becomes an integer by truncating and saturating; NaN gives 0."""

    dtype: DType

    examples = (
        Example(("n", 3), dtype="int8"),
        Example((5,), dtype="bool"),
        Example((5,), dtype="float16", operand_dtype="int32"),
    )

    def infer(self, check: ShapeCheck, x: TensorType) -> TensorType:
        return TensorType(x.shape, self.dtype)

    infer_unranked = infer

    def reference(self, x: Array) -> Array:
        return converted(x, self.dtype)

    def compute(self, x: te.Tensor) -> te.Tensor:
        return whole.cast(x, self.dtype)


@operator("clip")
class Clip(ShapePreserving):
    """`x` kept between two scalars. If they cross, `min` wins."""

    examples = (Example(("n", 5), -0.5, 1), Example((9,), -1, 300, operand_dtype="uint8"))

    def infer(self, check: ShapeCheck, x: TensorType, min: Expr, max: Expr) -> TensorType:
        return x

    def reference(self, x: Array, min: np.generic, max: np.generic) -> Array:
        lowest, highest = limits(x.dtype.name)
        low, high = (
            np.array(sorted([lowest, bound.item(), highest])[1], x.dtype)
            if bound.dtype.kind in "iu"
            else converted(bound, x.dtype)
            for bound in (min, max)
        )
        return binary.maximum(binary.minimum(x, high), low)

    def compute(self, x: te.Tensor, min: te.Scalar, max: te.Scalar) -> te.Tensor:
        low, high = _saturated(min, x.dtype), _saturated(max, x.dtype)
        return whole.elementwise("clip", lambda a: te.maximum(te.minimum(a, high), low), x)


def _saturated(bound: te.Scalar, dtype: str) -> te.Scalar:
    """The nearest value of `dtype`. A cast between integers would wrap."""
    (low, high), (lowest, highest) = limits(dtype), limits(bound.dtype)
    if not is_float(bound.dtype):
        bound = te.maximum(bound, low) if low > lowest else bound
        bound = te.minimum(bound, high) if high < highest else bound
    return bound.astype(dtype)
