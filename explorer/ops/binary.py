"""Elementwise operators of two or three operands, which broadcast as in NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.dtypes import bits, is_float
from explorer.ir.types import TensorType
from explorer.ops import whole
from explorer.ops.base import Example, TensorOperator, operator
from explorer.ops.check import ShapeCheck
from explorer.ops.elementwise import Arithmetic, Bitwise, Comparison, FloatArithmetic, row
from explorer.ops.values import Array
from explorer.te.scalar import binary


def _dividing(on_floats: Callable[..., Any], on_integers: Callable[..., Any]) -> Callable[..., Any]:
    def divide(a: Array, b: Array) -> Any:
        if a.dtype.kind == "f":
            return on_floats(a, b)
        if not np.broadcast_arrays(a, b)[1].all():
            raise ZeroDivisionError("an integer is divided by zero")
        return on_integers(a, b)

    return divide


divide = _dividing(np.divide, lambda a, b: (a - np.fmod(a, b)) // b)


def maximum(a: Array, b: Array | int) -> Array:
    # Between 0.0 and -0.0, np.maximum's choice depends on the machine.
    return np.where((a > b) | (a != a), a, b)


def minimum(a: Array, b: Array) -> Array:
    return np.where((a < b) | (a != a), a, b)


def _floor_divide(a: te.Scalar, b: te.Scalar) -> te.Scalar:
    return te.intrinsic("floor", a / b) if is_float(a.dtype) else a // b


def _mod(a: te.Scalar, b: te.Scalar) -> te.Scalar:
    return te.intrinsic("fmod", a, b) if is_float(a.dtype) else binary("truncmod", a, b)


def _floor_mod(a: te.Scalar, b: te.Scalar) -> te.Scalar:
    if not is_float(a.dtype):
        return a % b
    rest = te.intrinsic("fmod", a, b)
    has_wrong_sign = (rest != 0) & ((rest < 0) != (b < 0))
    return te.if_then_else(has_wrong_sign, rest + b, te.intrinsic("copysign", rest, b))


def log_add_exp(a: te.Scalar, b: te.Scalar) -> te.Scalar:
    gap = te.if_then_else(a == b, 0, te.intrinsic("fabs", a - b))  # inf - inf would be NaN
    return te.maximum(a, b) + te.intrinsic("log1p", te.exp(-gap))


def _left_shift(a: te.Scalar, b: te.Scalar) -> te.Scalar:
    return te.if_then_else((b >= 0) & (b < bits(a.dtype)), a << b, 0)


def _right_shift(a: te.Scalar, b: te.Scalar) -> te.Scalar:
    width = bits(a.dtype)
    return te.if_then_else((b >= 0) & (b < width), a >> b, a >> (width - 1) >> 1)


row("add", Arithmetic, "The sum.", np.add, lambda a, b: a + b)
row("subtract", Arithmetic, "The difference.", np.subtract, lambda a, b: a - b)
row("multiply", Arithmetic, "The product.", np.multiply, lambda a, b: a * b)
row("divide", Arithmetic, "The quotient; integers round toward zero.", divide, lambda a, b: a / b)
row(
    "floor_divide",
    Arithmetic,
    "The quotient, rounded down.",
    _dividing(lambda a, b: np.floor(a / b), np.floor_divide),
    _floor_divide,
)
row("mod", Arithmetic, "The remainder, with the sign of `x1`.", _dividing(np.fmod, np.fmod), _mod)
row(
    "floor_mod",
    Arithmetic,
    "The remainder, with the sign of `x2`.",
    _dividing(np.mod, np.mod),
    _floor_mod,
)
row("maximum", Arithmetic, "The greater of the two; NaN if either is.", maximum, te.maximum)
row("minimum", Arithmetic, "The lesser of the two; NaN if either is.", minimum, te.minimum)
row(
    "atan2",
    FloatArithmetic,
    "The angle of the point (`x2`, `x1`).",
    np.arctan2,
    lambda a, b: te.intrinsic("atan2", a, b),
)
row("log_add_exp", FloatArithmetic, "`log(exp(x1) + exp(x2))`.", np.logaddexp, log_add_exp)

row("equal", Comparison, "`x1 == x2`.", np.equal, lambda a, b: a == b)
row("not_equal", Comparison, "`x1 != x2`.", np.not_equal, lambda a, b: a != b)
row("less", Comparison, "`x1 < x2`.", np.less, lambda a, b: a < b)
row("less_equal", Comparison, "`x1 <= x2`.", np.less_equal, lambda a, b: a <= b)
row("greater", Comparison, "`x1 > x2`.", np.greater, lambda a, b: a > b)
row("greater_equal", Comparison, "`x1 >= x2`.", np.greater_equal, lambda a, b: a >= b)

row("logical_and", Arithmetic, "Both are true.", np.logical_and, lambda a, b: (a != 0) & (b != 0))
row("logical_or", Arithmetic, "Either is true.", np.logical_or, lambda a, b: (a != 0) | (b != 0))
row("logical_xor", Arithmetic, "Just one is.", np.logical_xor, lambda a, b: (a != 0) != (b != 0))
row("bitwise_and", Bitwise, "`x1 & x2`.", np.bitwise_and, lambda a, b: a & b)
row("bitwise_or", Bitwise, "The bits set in either.", np.bitwise_or, lambda a, b: a | b)
row("bitwise_xor", Bitwise, "`x1 ^ x2`.", np.bitwise_xor, lambda a, b: a ^ b)
row("left_shift", Bitwise, "`x1 << x2`; bits may all be shifted out.", np.left_shift, _left_shift)
row("right_shift", Bitwise, "`x1 >> x2`, keeping the sign.", np.right_shift, _right_shift)


@operator("power")
class Power(Arithmetic):
    """`x1 ** x2`. An integer to a negative power rounds toward zero."""

    widens = True
    examples = (*Arithmetic.examples, Example(("n", 5), (5,), operand_dtype="int32"))

    @staticmethod
    def on_arrays(a: Array, b: Array) -> Any:
        if a.dtype.kind == "f":
            # Given a lone exponent of 0.5, NumPy takes a square root, which differs at -inf.
            return np.power(a.astype("float64"), np.broadcast_arrays(a, b)[1].astype("float64"))
        inverse = np.where(np.abs(a) == 1, np.power(a, b & 1), 0)
        return np.where(b < 0, inverse, np.power(a, np.maximum(b, 0)))

    @staticmethod
    def on_elements(a: te.Scalar, b: te.Scalar) -> te.Scalar:
        return te.intrinsic("pow", a, b)

    def compute(self, *operands: te.Tensor) -> te.Tensor:
        dtype, result_dtype = self.dtypes(operands)
        if is_float(dtype):
            return super().compute(*operands)
        base = whole.elementwise("base", lambda a, _: a.astype(dtype), *operands)
        exponent = whole.elementwise("exponent", lambda _, b: b.astype(dtype), *operands)
        steps = te.Procedure()
        power = steps.tensor(base.shape, dtype, "power")
        square = steps.tensor((), dtype, "square")
        with steps.grid(base.shape) as at:
            vanishes = (exponent[at] < 0) & (base[at] != 1) & (base[at] + 1 != 0)
            steps.store(power, at, ~vanishes)
            steps.store(square, (), base[at])
            with steps.loop(bits(dtype), "bit") as bit:
                with steps.when((exponent[at] >> bit.astype(dtype)) & 1 != 0):
                    steps.store(power, at, power[at] * square[()])
                steps.store(square, (), square[()] * square[()])
        return whole.cast(power, result_dtype)


@operator("where")
class Where(TensorOperator):
    """`x1` where `condition` holds, and `x2` elsewhere."""

    examples = (Example(np.array([[True], [False]]), ("n",), (2, 1)),)

    def infer(
        self, check: ShapeCheck, condition: TensorType, x1: TensorType, x2: TensorType
    ) -> TensorType:
        dtype = self.infer_unranked(check, condition, x1, x2).dtype
        return TensorType(check.broadcast_shapes(condition.dims, x1.dims, x2.dims), dtype)

    def infer_unranked(
        self, check: ShapeCheck, condition: TensorType, x1: TensorType, x2: TensorType
    ) -> TensorType:
        if condition.dtype not in ("bool", None):
            raise ShapeError(f"the condition must be boolean, but is {condition}.")
        return TensorType(dtype=check.same_dtype(x1, x2))

    def reference(self, condition: Array, x1: Array, x2: Array) -> Array:
        return np.where(condition, x1, x2)

    def compute(self, condition: te.Tensor, x1: te.Tensor, x2: te.Tensor) -> te.Tensor:
        return whole.elementwise("where", te.if_then_else, condition, x1, x2)
