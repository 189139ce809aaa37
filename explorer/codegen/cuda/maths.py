"""The C library's functions, which a GPU does not have, in float64 arithmetic.

Each shrinks its argument to a small interval and sums a Taylor series there, or is written in
terms of one that does. Narrower floats are widened first, so theirs come out correctly rounded
nearly always. NaN fails every comparison, and passes through.
"""

import math
from collections.abc import Callable
from functools import cache

from explorer.codegen.arithmetic import convert
from explorer.codegen.elementary import Number, polynomial
from explorer.codegen.values import Value

_LN2_HIGH = float.fromhex("0x1.62e42feep-1")  # so few bits that its multiples are exact
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_ROUNDER = 1.5 * 2**52  # adding this leaves the nearest integer in the low bits
_BIAS = 1023
_HUGE = 2.0**28  # beyond this, x * x + 1 is x * x


def _clamped(x: Number, limit: float) -> Number:
    return x.unless(x > limit, limit).unless(x < -limit, -limit)


def _is(x: Number, number: Number | float) -> Number:
    return x.do("fcmp oeq", number)


def _power_of_two(k: Number) -> Number:
    return (k + (_ROUNDER + _BIAS)).bits_as("int64").do("shl", 52).bits_as("float64")


def _scaled(x: Number, k: Number) -> Number:
    """x * 2**k in two steps, since 2**k may be no float."""
    half = (k * 0.5).call("floor")
    return x * _power_of_two(half) * _power_of_two(k - half)


def _small_expm1(r: Number) -> Number:
    return polynomial(r, [1 / math.factorial(n) for n in range(2, 15)]).times_plus(r * r, r)


def exp(x: Number, correction: Number | float = 0) -> Number:
    """e**x = 2**k * e**r, where x = k * ln 2 + r. `correction` holds further bits of x."""
    x = _clamped(x, 800)
    k = (x * math.log2(math.e)).call("roundeven")
    r = k.times_plus(-_LN2_LOW, k.times_plus(-_LN2_HIGH, x)) + correction
    return _scaled(_small_expm1(r) + 1, k)


def exp2(x: Number) -> Number:
    x = _clamped(x, 1100)
    k = x.call("roundeven")
    return _scaled(_small_expm1((x - k) * math.log(2)) + 1, k)


def _expm1(x: Number) -> Number:
    return (exp(x) - 1).unless(x.call("fabs") < 0.4, _small_expm1(x))


def _log_parts(x: Number) -> tuple[Number, Number, Number]:
    """k, and log m as a sum of two floats, where x = 2**k * m. log m = 2 atanh((m-1) / (m+1))."""
    is_denormal = x < 2.0**-1022
    bits = x.unless(is_denormal, x * 2.0**52).bits_as("int64")
    exponent = bits.do("sub", 0x3FE6A09E667F3BCD).do("ashr", 52)  # those are the bits of √½
    f = bits.do("sub", exponent.do("shl", 52)).bits_as("float64") - 1
    k = Number(x.code, convert(x.code, exponent.value, "float64"))
    s = f / (f + 2)
    lost = (-s).call("fma", f, s.times_plus(-2, f)) / (f + 2)  # what the division rounded off
    series = polynomial(s * s, [2 / n for n in range(3, 27, 2)]) * (s * s * s)
    return k.unless(is_denormal, k - 52), s * 2, lost.times_plus(2, series)


def _at_edges(result: Number, x: Number) -> Number:
    result = result.unless(_is(x, 0), -math.inf).unless(x < 0, math.nan)
    return result.unless(x.do("fcmp ueq", math.inf), x)


def log(x: Number) -> Number:
    k, high, low = _log_parts(x)
    return _at_edges(k.times_plus(_LN2_HIGH, k.times_plus(_LN2_LOW, low) + high), x)


def log2(x: Number) -> Number:
    k, high, low = _log_parts(x)
    return _at_edges((high + low).times_plus(math.log2(math.e), k), x)


def log10(x: Number) -> Number:
    return log(x) / math.log(10)


def log1p(x: Number) -> Number:
    """The error in 1 + x is divided out again."""
    total = x + 1
    return (log(total) * (x / (total - 1))).unless(_is(total, 1).do("or", _is(x, math.inf)), x)


def pow(x: Number, y: Number) -> Number:
    """e**(y log |x|), with twice the precision in the exponent. Then C's special cases."""
    size = x.call("fabs")
    k, high, low = _log_parts(size)
    first = k * _LN2_HIGH + high
    rest = k * _LN2_HIGH - first + high + k.times_plus(_LN2_LOW, low)
    whole = first + rest
    rest, whole = first - whole + rest, _at_edges(whole, size)
    product = whole * y
    correction = rest.times_plus(y, whole.call("fma", y, -product))
    result = exp(product, correction.like(0).unless(product.call("fabs") < 800, correction))
    result = result.unless(_is(size, 1).do("and", _is(y, y)), 1)

    is_whole, half = _is(y.call("trunc"), y), y * 0.5
    is_odd = is_whole.do("and", half.do("fcmp one", half.call("trunc")))
    result = result.unless(is_odd, result.call("copysign", x))
    has_no_root = (x < 0).do("and", x > -math.inf).do("and", is_whole.do("xor", True))
    return result.unless(has_no_root, math.nan).unless(_is(y, 0).do("or", _is(x, 1)), 1)


def cbrt(x: Number) -> Number:
    """A first guess, and one step of Newton's method."""
    size = x.call("fabs")
    guess = exp(log(size) / 3)
    root = guess + (size / (guess * guess) - guess) / 3
    return x.unless((size > 0).do("and", size < math.inf), root.call("copysign", x))


def _half_exp(size: Number) -> Number:
    root = exp(size * 0.5)  # e**x overflows a little before e**x / 2 does
    return root * 0.5 * root


def sinh(x: Number) -> Number:
    size = x.call("fabs")
    t = _expm1(size)
    return ((t + t / (t + 1)) * 0.5).unless(size > 40, _half_exp(size)).call("copysign", x)


def cosh(x: Number) -> Number:
    size = x.call("fabs")
    t = exp(size)
    return (t * 0.5 + t.like(0.5) / t).unless(size > 40, _half_exp(size))


def tanh(x: Number) -> Number:
    t = _expm1(_clamped(x, 20).call("fabs") * 2)
    return (t / (t + 2)).call("copysign", x)


def asinh(x: Number) -> Number:
    size = x.call("fabs")
    near = log1p(size + size * size / (size.times_plus(size, 1).call("sqrt") + 1))
    return near.unless(size > _HUGE, log(size) + math.log(2)).call("copysign", x)


def acosh(x: Number) -> Number:
    t = x - 1
    near = log1p(t + (t * (x + 1)).call("sqrt"))
    return near.unless(x > _HUGE, log(x) + math.log(2)).unless(x < 1, math.nan)


def atanh(x: Number) -> Number:
    size = x.call("fabs")
    return (log1p(size * 2 / (size.like(1) - size)) * 0.5).call("copysign", x)


def erf(x: Number) -> Number:
    """e**(-x²) times a series of positive terms. Further out, 1 less a continued fraction."""
    size = _clamped(x, 6).call("fabs")
    square, total = size * size, x.like(1)
    for odd in range(51, 1, -2):
        total = (square * (2 / odd)).times_plus(total, 1)
    above, below = size, x.like(1)
    for n in range(110, 0, -1):
        above, below = size.times_plus(above, below * (n / 2)), above
    falling = exp(-square, (-size).call("fma", size, square)) * (2 / math.sqrt(math.pi))
    far = (below / above * -0.5).times_plus(falling, 1)
    return (size * total * falling).unless(size > 1.25, far).call("copysign", x)


def atan2(y: Number, x: Number) -> Number:
    """The angle within the first eighth of a turn, from which the others are mirrored."""
    up, across = y.call("fabs"), x.call("fabs")
    is_steep = up > across
    t = (
        (up / across)
        .unless(is_steep, across / up)
        .unless(_is(up, across), 1)
        .unless(_is(up, 0).do("and", _is(x, x)), 0)
    )
    is_large = t > math.sqrt(2) - 1
    t = t.unless(is_large, (t - 1) / (t + 1))
    series = polynomial(t * t, [(-1) ** n / (2 * n + 1) for n in range(1, 22)])
    angle = (series * (t * t)).times_plus(t, t)
    angle = angle.unless(is_large, angle + math.pi / 4)
    angle = angle.unless(is_steep, -angle + math.pi / 2)
    is_left = x.bits_as("int64").do("icmp slt", 0)
    return angle.unless(is_left, -angle + math.pi).call("copysign", y)


def atan(x: Number) -> Number:
    return atan2(x, x.like(1))


def asin(x: Number) -> Number:
    return atan2(x, ((-x + 1) * (x + 1)).call("sqrt"))


def acos(x: Number) -> Number:
    return atan2(((-x + 1) * (x + 1)).call("sqrt"), x)


@cache
def _turns_table() -> str:
    """The bits of 1 / 2π after 128 zeros, in words. Machin's formula gives π."""
    bits = 64 * 19
    one = 1 << (bits + 64)

    def arctan_of_inverse(n: int) -> int:
        return sum((-1) ** k * (one // (n ** (2 * k + 1) * (2 * k + 1))) for k in range(bits // 4))

    inverse = (one << bits) // (8 * (4 * arctan_of_inverse(5) - arctan_of_inverse(239)))
    words = [inverse >> (bits - 64 * (n - 1)) & (2**64 - 1) for n in range(21)]
    return f"@turns = internal constant [21 x i64] [{', '.join(f'i64 {w}' for w in words)}]"


def _quarter_turns(size: Number) -> tuple[Number, Number]:
    """q and r, where size = q * π/2 + r, however large it is (Payne and Hanek's method).

    size = m * 2**e, and whole turns do not matter. So only 128 bits of 2**e / 2π do.
    """
    code, bits = size.code, size.unless(size < 0.5, 0.5).bits_as("int64")
    position = bits.do("lshr", 52).do("sub", _BIAS + 52 - 128)
    code.declare(_turns_table())

    def word(offset: int) -> Number:
        index = position.do("lshr", 6).do("add", offset).value
        at = code.pure("ptr", f"getelementptr i64, ptr @turns, {index}", "turns")
        return Number(code, code.compute("int64", 1, f"load i64, ptr {at}"))

    shift = position.do("and", 63)
    upper, lower = (word(n).call("fshl", word(n + 1), shift) for n in (0, 1))
    m = bits.do("and", 2**52 - 1).do("or", 2**52)
    wide = (code.pure("i128", f"zext {n.value} to i128") for n in (m, lower))
    product = code.pure("i128", "mul i128 {}, {}".format(*wide))
    carried = code.pure("i128", f"lshr i128 {product}, 64")
    high = Number(code, code.compute("int64", 1, f"trunc i128 {carried} to i64")).do(
        "add", m.do("mul", upper)
    )
    rest = high.call("fshl", m.do("mul", lower), 2), m.do("mul", lower).do("shl", 2).do("lshr", 1)
    coarse, fine = (Number(code, convert(code, part.value, "float64")) for part in rest)
    r = fine.times_plus(2.0**-63, coarse) * (math.pi / 2 * 2.0**-64)
    quarter, is_small = high.do("add", 2**61).do("lshr", 62), size < math.pi / 4
    return quarter.unless(is_small, 0), r.unless(is_small, size).unless(
        size.do("fcmp uge", math.inf), math.nan
    )


def _sine_of(quarter: Number, r: Number) -> Number:
    terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(20)]
    sine = (polynomial(r * r, terms[3::2]) * (r * r)).times_plus(r, r)
    result = sine.unless(quarter.do("and", 1).do("icmp ne", 0), polynomial(r * r, terms[::2]))
    return result.unless(quarter.do("and", 2).do("icmp ne", 0), -result)


def sin(x: Number) -> Number:
    return _sine_of(*_quarter_turns(x.call("fabs"))) * x.like(1).call("copysign", x)


def cos(x: Number) -> Number:
    quarter, r = _quarter_turns(x.call("fabs"))
    return _sine_of(quarter.do("add", 1), r)


def tan(x: Number) -> Number:
    return sin(x) / cos(x)


def fmod(x: Number, y: Number) -> Number:
    call = x.code.call("double", "explorer.fmod", x.value, y.value)
    return Number(x.code, x.code.compute("float64", 1, call, "fmod"))


_FUNCTIONS: list[Callable[..., Number]] = [
    *(exp, exp2, log, log2, log10, log1p, pow, cbrt, erf, fmod),
    *(sinh, cosh, tanh, asinh, acosh, atanh, sin, cos, tan, asin, acos, atan, atan2),
]


def call(name: str, *operands: Number) -> Value:
    """On scalars of any float type."""
    code, dtype = operands[0].code, operands[0].value.dtype
    function = next(function for function in _FUNCTIONS if function.__name__ == name)
    result = function(*(Number(code, convert(code, x.value, "float64")) for x in operands))
    return convert(code, result.value, dtype)
