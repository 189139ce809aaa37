"""One element of a tensor expression, with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

import numpy as np

from explorer.diagnostics import ExplorerError, ShapeError
from explorer.ir import arithmetic
from explorer.ir.arithmetic import ExprLike
from explorer.ir.dtypes import is_float
from explorer.ir.scalar import Expr, Not
from explorer.symbolic import Dim


def _operator(op: str, *, reflected: bool = False) -> Callable[[Scalar, ScalarLike], Scalar]:
    def apply(self: Scalar, other: ScalarLike) -> Scalar:
        if not isinstance(other, ScalarLike | np.generic):
            return NotImplemented
        return binary(op, other, self) if reflected else binary(op, self, other)

    return apply


class Scalar:
    """Wraps an expression so that `+`, `<` and `==` build larger ones."""

    def __init__(self, expr: Expr) -> None:
        self.expr = expr

    @property
    def dtype(self) -> str:
        return self.expr.dtype

    def astype(self, dtype: str) -> Scalar:
        return Scalar(arithmetic.cast(self.expr, dtype))

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]
    __lshift__, __rshift__, __xor__ = map(_operator, ("<<", ">>", "^"))
    __rlshift__, __rrshift__, __rxor__ = (_operator(op, reflected=True) for op in ("<<", ">>", "^"))
    __hash__ = object.__hash__
    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    def __and__(self, other: ScalarLike) -> Scalar:
        return binary("and" if self.dtype == "bool" else "&", self, other)

    def __or__(self, other: ScalarLike) -> Scalar:
        return binary("or" if self.dtype == "bool" else "|", self, other)

    __rand__, __ror__ = __and__, __or__

    def __pow__(self, other: ScalarLike) -> Scalar:
        return intrinsic("pow", self, other)

    def __rpow__(self, other: ScalarLike) -> Scalar:
        return intrinsic("pow", other, self)

    def __abs__(self) -> Scalar:
        if is_float(self.dtype):
            return intrinsic("fabs", self)
        return if_then_else(self < 0, -self, self)

    def __invert__(self) -> Scalar:
        return Scalar(Not(self.expr)) if self.dtype == "bool" else intrinsic("bitwise_not", self)

    def __neg__(self) -> Scalar:
        return self * -1 if is_float(self.dtype) else 0 - self  # 0.0 - 0.0 would lose the sign

    def __bool__(self) -> bool:
        raise ExplorerError(
            "An element has no truth value until the program runs.",
            hint="Choose with te.if_then_else(condition, a, b); combine tests with &, | and ~.",
        )


ScalarLike: TypeAlias = Scalar | ExprLike


def unwrap(value: ScalarLike) -> ExprLike:
    if isinstance(value, Scalar):
        return value.expr
    if isinstance(value, ExprLike):
        return value
    if isinstance(value, np.generic):
        return arithmetic.as_expr(value.item(), value.dtype.name)
    if hasattr(value, "as_element"):  # a reduction, which explains why it is not one
        value.as_element()
    hint = "Index a tensor to get an element, as in A[i, j]." if hasattr(value, "shape") else None
    raise ShapeError(f"Expected an element or a number, but got {value!r}.", hint=hint)


def extent_of(value: ScalarLike) -> Dim:
    """A size in its simplest form."""
    plain = unwrap(value)
    dim = plain if isinstance(plain, Dim | float) else arithmetic.as_dim(plain)
    if not isinstance(dim, Dim) or isinstance(dim, bool):
        raise ShapeError(f"A size must be an integer or a te.var, but got {value!r}.")
    return dim


def const(value: ScalarLike, dtype: str | None = None) -> Scalar:
    """A number, or a symbolic size, as an element of this dtype."""
    plain = unwrap(value)
    expr = arithmetic.as_expr(plain, dtype)
    return Scalar(arithmetic.cast(expr, dtype) if dtype else expr)


def binary(op: str, left: ScalarLike, right: ScalarLike) -> Scalar:
    return Scalar(arithmetic.binary(op, unwrap(left), unwrap(right)))


def intrinsic(name: str, *operands: ScalarLike) -> Scalar:
    """A built-in function of elements, by the name that kernels call it: "fmod", say."""
    return Scalar(arithmetic.intrinsic(name, *map(unwrap, operands)))


def if_then_else(condition: ScalarLike, then: ScalarLike, otherwise: ScalarLike) -> Scalar:
    """Evaluates only the chosen side, so the other may index out of bounds."""
    return Scalar(
        arithmetic.select(unwrap(as_condition(condition)), unwrap(then), unwrap(otherwise))
    )


def as_condition(value: ScalarLike) -> Scalar:
    """Refuses Python's own booleans, since `n == 2` on a bare size is False whatever `n` is."""
    if isinstance(value, bool):
        raise ExplorerError(
            f"The condition is Python's {value}, so it cannot depend on anything at run time.",
            hint="To compare a size, make it an element first: te.const(n) == 2.",
        )
    return const(value)


def every(conditions: Iterable[Scalar]) -> Scalar:
    """Whether all the conditions hold; true if there are none."""
    first, *rest = [*conditions] or [const(True)]
    return reduce(Scalar.__and__, rest, first)


def maximum(left: ScalarLike, right: ScalarLike) -> Scalar:
    """The greater of two elements; NaN if either is."""
    return binary("max", left, right)


def minimum(left: ScalarLike, right: ScalarLike) -> Scalar:
    """The lesser of two elements; NaN if either is."""
    return binary("min", left, right)
