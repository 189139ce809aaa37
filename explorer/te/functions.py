"""Mathematical functions of an element, under TVM's names."""

from collections.abc import Callable

from explorer.te.scalar import Scalar, ScalarLike, const, intrinsic


def _function(name: str) -> Callable[..., Scalar]:
    def apply(*operands: ScalarLike) -> Scalar:
        return intrinsic(name, *operands)

    apply.__doc__ = f"`{name}` of an element, to use in the formula of a te.compute."
    apply.__name__ = apply.__qualname__ = name
    return apply


exp, log, log2, log10 = map(_function, ("exp", "log", "log2", "log10"))
sqrt, rsqrt, power, erf, sigmoid = map(_function, ("sqrt", "rsqrt", "pow", "erf", "sigmoid"))
floor, ceil, round, trunc = map(_function, ("floor", "ceil", "round", "trunc"))
sin, cos, tan, asin, acos, atan = map(_function, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh = map(_function, ("sinh", "cosh", "tanh"))
asinh, acosh, atanh = map(_function, ("asinh", "acosh", "atanh"))
isnan, isinf, isfinite = map(_function, ("isnan", "isinf", "isfinite"))


def abs(x: ScalarLike) -> Scalar:
    """The magnitude of an element."""
    return const(x).__abs__()
