"""exp, log, tanh, erf and sigmoid in float32, from arithmetic that works on whole vectors.

LLVM would call the C library once for each lane. Each function here shrinks its argument to a
small interval and evaluates a polynomial there; `benchmarks/fit_polynomials.py` finds the
coefficients. Scalars take the same path, so vectorizing a loop does not change its results.

Comparisons are written so that NaN fails them and passes through untouched.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from explorer.codegen.arithmetic import convert, reinterpret
from explorer.codegen.integers import instruction, pick
from explorer.codegen.values import Value, constant
from explorer.codegen.writer import Writer

# ln 2 in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
# Adding this leaves the nearest integer in the low bits of a float.
_ROUNDER = 1.5 * 2**23

# Coefficients, lowest power first.
_EXP = (0.5, 0.16666576, 0.04166655, 0.008363186, 0.0013926692)
_LOG = (
    -0.49999997,
    0.3333333,
    -0.2500078,
    0.20001234,
    -0.16626646,
    0.14204855,
    -0.13127555,
    0.12722673,
    -0.07673641,
)
_ERF_NEAR = (
    0.12837917,
    -0.37612626,
    0.11283594,
    -0.026854211,
    0.0051890872,
    -0.00080168643,
    7.875875e-05,
)
_ERF_FAR = (
    -1.8496056,
    -2.6389678,
    -0.8431047,
    -0.04157574,
    0.010077808,
    -0.0020543009,
    0.00032023957,
    -3.296083e-05,
    1.6371514e-06,
)


@dataclass(frozen=True)
class Number:
    """A value with Python's operators, so that formulas read as formulas."""

    code: Writer
    value: Value

    def _operand(self, other: Number | float) -> Value:
        return other.value if isinstance(other, Number) else constant(other, self.value.dtype)

    def do(self, name: str, other: Number | float) -> Number:
        return Number(self.code, instruction(self.code, name, self.value, self._operand(other)))

    def call(self, name: str, *others: Number | float) -> Number:
        return Number(self.code, self.code.intrinsic(name, self.value, *map(self._operand, others)))

    def bits_as(self, dtype: str) -> Number:
        return Number(self.code, reinterpret(self.code, self.value, dtype))

    def unless(self, test: Number, other: Number | float) -> Number:
        return Number(self.code, pick(self.code, test.value, self._operand(other), self.value))

    def like(self, number: float) -> Number:
        return Number(self.code, self._operand(number))

    def times_plus(self, factor: Number | float, term: Number | float) -> Number:
        return self.call("fmuladd", factor, term)

    def __add__(self, other: Number | float) -> Number:
        return self.do("fadd", other)

    def __mul__(self, other: Number | float) -> Number:
        return self.do("fmul", other)

    def __truediv__(self, other: Number | float) -> Number:
        return self.do("fdiv", other)

    def __lt__(self, other: Number | float) -> Number:
        return self.do("fcmp olt", other)

    def __gt__(self, other: Number | float) -> Number:
        return self.do("fcmp ogt", other)


def _polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.times_plus(x, coefficient)
    return total


def _reduce(x: Number) -> tuple[Number, Number]:
    """`(k, e**r - 1)`, where `x = k * ln 2 + r` and `|r| <= ln 2 / 2`. Only k's low bits count."""
    rounded = x.times_plus(math.log2(math.e), _ROUNDER)
    k = rounded + -_ROUNDER
    r = k.times_plus(-_LN2_LOW, k.times_plus(-_LN2_HIGH, x))
    return rounded.bits_as("int32"), _polynomial(r, _EXP).times_plus(r * r, r)


def _power_of_two(k: Number) -> Number:
    return k.do("add", 127).do("shl", 23).bits_as("float32")


def exp(x: Number) -> Number:
    """e**x = 2**k * e**r. Scaling in two halves reaches denormals, and overflows when it should."""
    # Processors are slow to underflow, so what must give zero (softmax has many) is set aside.
    vanishes = x < -104
    k, excess = _reduce(x.unless(x > 89, 89).unless(vanishes, 0))
    half = k.do("ashr", 1)
    scale = _power_of_two(half)
    return (excess.times_plus(scale, scale) * _power_of_two(k.do("sub", half))).unless(vanishes, 0)


def tanh(x: Number) -> Number:
    """tanh |x| = t / (t + 2), where t = e**(2|x|) - 1 is computed without cancellation."""
    size = x.call("fabs")
    size = size.unless(size > 10, 10)
    k, excess = _reduce(size + size)
    scale = _power_of_two(k)
    t = excess.times_plus(scale, scale + -1)
    return (t / (t + 2)).call("copysign", x)


def sigmoid(x: Number) -> Number:
    """1 / (1 + e**-x), or e**x / (1 + e**x) for negative x, so that nothing overflows."""
    small = exp(x.call("copysign", -1))
    return small.unless(x > 0, 1) / (small + 1)


def log(x: Number) -> Number:
    """log x = k * ln 2 + log(1 + f), where x = 2**k * (1 + f) and 1 + f is within √2 of 1."""
    is_denormal = x < 2.0**-126
    bits = x.unless(is_denormal, x * 2.0**23).bits_as("int32")
    exponent = bits.do("sub", 0x3F3504F3).do("ashr", 23)  # those are the bits of √½
    f = bits.do("sub", exponent.do("shl", 23)).bits_as("float32") + -1
    k = Number(x.code, convert(x.code, exponent.value, "float32"))
    k = k.unless(is_denormal, k + -23)
    small = _polynomial(f, _LOG).times_plus(f * f, k * _LN2_LOW) + f
    result = k.times_plus(_LN2_HIGH, small).unless(x.do("fcmp oeq", 0), -math.inf)
    return result.unless(x < 0, math.nan).unless(x.do("fcmp ueq", math.inf), x)


def erf(x: Number) -> Number:
    """An odd polynomial below 1. Above, 1 - erf x falls like e**polynomial; past 4 it is lost."""
    size = x.call("fabs")
    size = size.unless(size > 4, 4)
    near = _polynomial(size * size, _ERF_NEAR).times_plus(size, size)
    k, excess = _reduce(_polynomial(size + -1, _ERF_FAR))
    far = (excess + 1).times_plus(_power_of_two(k) * -1, 1)
    return near.unless(size > 1, far).call("copysign", x)


FUNCTIONS: dict[str, Callable[[Number], Number]] = {
    function.__name__: function for function in (exp, tanh, sigmoid, log, erf)
}
