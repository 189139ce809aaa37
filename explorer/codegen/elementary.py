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
_BIAS = 127  # of a float's exponent

# Coefficients, lowest power first.
_EXP = (0.499992, 0.16667134, 0.041894473, 0.008312055)
_EXP2 = (0.6931472, 0.2402265, 0.05550357, 0.009618031, 0.0013390873, 0.00015469741)
_LOG = (
    -0.4999999,
    0.3333395,
    -0.25001755,
    0.19962066,
    -0.16570489,
    0.14918016,
    -0.14307694,
    0.08734937,
)
_ERFC = (
    -1.627907,
    -0.91844344,
    -0.1483299,
    0.027875485,
    -0.00029697752,
    -0.0018057541,
    0.0005496215,
    -5.872297e-05,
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

    def __sub__(self, other: Number | float) -> Number:
        return self.do("fsub", other)

    def __neg__(self) -> Number:
        x = self.value
        return Number(self.code, self.code.compute(x.dtype, x.lanes, f"fneg {x}"))

    def __mul__(self, other: Number | float) -> Number:
        return self.do("fmul", other)

    def __truediv__(self, other: Number | float) -> Number:
        return self.do("fdiv", other)

    def __lt__(self, other: Number | float) -> Number:
        return self.do("fcmp olt", other)

    def __gt__(self, other: Number | float) -> Number:
        return self.do("fcmp ogt", other)


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.times_plus(x, coefficient)
    return total


def _in_pairs(x: Number, coefficients: Sequence[float]) -> Number:
    """The same polynomial, as one in x² whose coefficients are lines. It waits half as long."""
    low, high, *rest = coefficients
    line = x.times_plus(high, low)
    return _in_pairs(x, rest).times_plus(x * x, line) if rest else line


def _at_most(x: Number, limit: float) -> Number:
    return x.call("minimum", limit) if x.code.is_gpu else x.unless(x > limit, limit)


def exp(x: Number) -> Number:
    """e**x = 2**k * e**r, where x = k * ln 2 + r and |r| <= ln 2 / 2.

    2**k may be no float, so it is applied in two steps, of which the second is 2**24 or 2**-24.
    At the lowest k the first step is exactly zero, which spares the processor a slow underflow.
    """
    lowest = -(_BIAS + 24) * math.log(2)
    second = x.like(2.0**24).unless(x.bits_as("int32").do("icmp slt", 0), 2.0**-24)
    x = _at_most(x.unless(x < lowest, lowest), 89)
    rounded = x.times_plus(math.log2(math.e), _ROUNDER + 2 * _BIAS)
    k = rounded + -(_ROUNDER + 2 * _BIAS)
    r = k.times_plus(-_LN2_LOW, k.times_plus(-_LN2_HIGH, x))
    first = rounded.bits_as("int32").do("shl", 23).do("sub", second.bits_as("int32"))
    scale = first.bits_as("float32")
    return _in_pairs(r, _EXP).times_plus(r * r, r).times_plus(scale, scale) * second


def _exp2_minus_one(a: Number, b: Number | float) -> Number:
    """2**(a * b) - 1, without cancellation near zero. The product is at most 126 in size."""
    rounded = a.times_plus(b, _ROUNDER + _BIAS)
    r = a.times_plus(b, rounded.like(_ROUNDER + _BIAS).do("fsub", rounded))
    scale = rounded.bits_as("int32").do("shl", 23).bits_as("float32")
    return polynomial(r, _EXP2).times_plus(r * scale, scale + -1)


def tanh(x: Number) -> Number:
    """tanh |x| = t / (t + 2), where t = e**(2|x|) - 1."""
    t = _exp2_minus_one(_at_most(x.call("fabs"), 10), 2 * math.log2(math.e))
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
    small = polynomial(f, _LOG).times_plus(f * f, k * _LN2_LOW) + f
    result = k.times_plus(_LN2_HIGH, small).unless(x.do("fcmp oeq", 0), -math.inf)
    return result.unless(x < 0, math.nan).unless(x.do("fcmp ueq", math.inf), x)


def erf(x: Number) -> Number:
    """1 - erf |x| falls like 2**(|x| * polynomial), and past 4 it is lost in rounding."""
    size = _at_most(x.call("fabs"), 4)
    return _exp2_minus_one(size, _in_pairs(size, _ERFC)).call("copysign", x)


FUNCTIONS: dict[str, Callable[[Number], Number]] = {
    function.__name__: function for function in (exp, tanh, sigmoid, log, erf)
}
