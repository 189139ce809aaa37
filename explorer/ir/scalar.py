"""Scalar expressions: the arithmetic inside kernels, and on scalars in graphs.

They are trees, kept as written and compared by value. Their variables are `Symbol`s.
Floats follow IEEE 754 and integers wrap. `ir.arithmetic` builds them with the dtypes checked.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from explorer.symbolic import Dim, Symbol

# On integers, `/` and `truncmod` round toward zero, while `//` and `%` round down.
# `min` and `max` give NaN if either operand is NaN, and the right operand on a tie.
# `and` and `or` evaluate their right operand only when it decides the result.
ARITHMETIC = ("+", "-", "*", "/", "//", "%", "truncmod", "min", "max")
BITWISE = ("&", "|", "^", "<<", ">>")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
LOGICAL = ("and", "or")

# `round` takes a tie to the even neighbour.
FLOAT_FUNCTIONS = (
    *("exp", "exp2", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "cbrt", "erf", "sigmoid"),
    *("floor", "ceil", "round", "trunc", "fabs"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
)
FLOAT_TESTS = ("isnan", "isinf", "isfinite")
INTEGER_FUNCTIONS = ("bitwise_not", "clz", "popcount")
# Among the 32 threads of a warp: the first operand's value in the thread whose index is ours xor,
# or plus, the second. A thread past the warp's end stands for our own.
SHUFFLES = ("shuffle_xor", "shuffle_down")
INTRINSIC_ARITY = {
    **dict.fromkeys(FLOAT_FUNCTIONS + FLOAT_TESTS + INTEGER_FUNCTIONS, 1),
    **dict.fromkeys(("pow", "atan2", "fmod", "copysign"), 2),
    "fma": 3,  # a * b + c, rounded once or twice as the machine prefers
}


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """A dense, row-major array that a kernel reads or writes."""

    name: str
    shape: tuple[Dim, ...]
    dtype: str = "float32"
    scope: str = "global"
    # Only printing looks at these: the axes whose size was written `T.int64(4)` rather than `4`,
    # and promises that we have no use for, such as `("align", 64)`.
    int64_axes: frozenset[int] = field(default=frozenset(), kw_only=True, repr=False)
    promises: tuple[tuple[str, int], ...] = field(default=(), kw_only=True, repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Literal:
    """A number. Literals are equal when their bits are: `0.0` is not `-0.0`, and NaN is NaN."""

    value: bool | int | float
    dtype: str

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Literal):
            return NotImplemented
        if type(self.value) is int and type(other.value) is int:
            return self.value == other.value and self.dtype == other.dtype
        return self.dtype == other.dtype and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(self.value if type(self.value) is int else repr(self.value))

    def __int__(self) -> int:
        return int(self.value)


@dataclass(frozen=True, slots=True)
class Load:
    buffer: Buffer
    indices: tuple[Expr, ...]

    @property
    def dtype(self) -> str:
        return self.buffer.dtype


@dataclass(frozen=True, slots=True)
class Binary:
    """Both operands have one dtype."""

    op: str
    left: Expr
    right: Expr
    dtype: str = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", "bool" if self.op in COMPARISONS else self.left.dtype)


@dataclass(frozen=True, slots=True)
class Not:
    operand: Expr

    @property
    def dtype(self) -> str:
        return "bool"


@dataclass(frozen=True, slots=True)
class Cast:
    dtype: str
    operand: Expr


@dataclass(frozen=True, slots=True)
class Select:
    """`T.if_then_else`, which evaluates only the chosen side, or `T.Select` if not `lazy`."""

    condition: Expr
    then: Expr
    otherwise: Expr
    lazy: bool = True

    @property
    def dtype(self) -> str:
        return self.then.dtype


@dataclass(frozen=True, slots=True)
class Intrinsic:
    """A function of `INTRINSIC_ARITY` or `SHUFFLES`. Only printing looks at `written_as`."""

    name: str
    operands: tuple[Expr, ...]
    written_as: str | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def dtype(self) -> str:
        return "bool" if self.name in FLOAT_TESTS else self.operands[0].dtype


Expr: TypeAlias = Symbol | Literal | Load | Binary | Not | Cast | Select | Intrinsic
