"""Building scalar expressions with their dtypes checked, and converting to and from dimensions."""

from contextlib import suppress
from typing import TypeAlias

from explorer.diagnostics import ShapeError
from explorer.ir import dtypes
from explorer.ir.scalar import (
    BITWISE,
    INTEGER_FUNCTIONS,
    INTRINSIC_ARITY,
    LOGICAL,
    Binary,
    Cast,
    Expr,
    Intrinsic,
    Literal,
    Select,
)
from explorer.symbolic import (
    OPERATIONS,
    Compound,
    Dim,
    Symbol,
    TooComplexError,
    outermost,
    spelled,
    written_bcast,
)

ExprLike: TypeAlias = Expr | Dim | float


def literal(value: float, dtype: str) -> Literal:
    """`value` as a number of this dtype. An integer must fit."""
    if dtypes.is_float(dtype):
        return Literal(float(value), dtype)
    low, high = dtypes.integer_range(dtype)
    if not low <= value <= high or value != int(value):
        raise ShapeError(f"{value} is not a value of {dtype}.")
    return Literal(bool(value) if dtype == "bool" else int(value), dtype)


def as_expr(value: ExprLike, dtype: str | None = None) -> Expr:
    """`value` as an expression. A Python number takes `dtype`, or else bool, int64 or float32."""
    match value:
        case bool():
            return literal(value, dtype or "bool")
        case int():
            return literal(value, dtype or "int64")
        case float():
            return literal(value, dtype if dtype and dtypes.is_float(dtype) else "float32")
        case Compound():
            op, left, right = outermost(value)
            a, b = unify(left, right)
            if op == "bcast":
                return Select(binary("==", b, 1), a, b, lazy=False)
            return Binary(op, a, b)
    return value


def as_dim(expr: Expr, is_size: bool = False) -> Dim | None:
    """An integer expression in normal form, for reasoning; None if it has no such form.

    Dimensions are unbounded, so the two agree only while the expression does not wrap.
    `is_size` says that it stands in a shape, where its symbols are no loop indices.
    """
    if not dtypes.is_integer(expr.dtype):
        return None
    match expr:
        case Symbol():
            return expr
        case Literal(value):
            return int(value)
        case Cast("int64", Symbol() as operand) if is_size or operand.dtype != "uint64":
            return as_dim(operand)
        case Cast("int64", operand) if operand.dtype in dtypes.SIGNED:
            return as_dim(operand, is_size)
        case Binary(op, left, right) if op in OPERATIONS:
            a, b = as_dim(left, is_size), as_dim(right, is_size)
            if a is not None and b is not None and not (op in ("//", "%") and b == 0):
                with suppress(TooComplexError):
                    return spelled(op, a, b)
        case Select(Binary("==", tested, Literal(1)), then, otherwise) if tested == otherwise:
            a, b = as_dim(then, is_size), as_dim(otherwise, is_size)
            if a is not None and b is not None:
                with suppress(TooComplexError):
                    return written_bcast(a, b, is_size)
    return None


def cast(value: ExprLike, dtype: str) -> Expr:
    expr = as_expr(value, dtype if dtypes.is_float(dtype) else None)
    if expr.dtype == dtype:
        return expr
    if isinstance(expr, Literal) and dtypes.is_integer(expr.dtype) and dtypes.is_integer(dtype):
        low, high = dtypes.integer_range(dtype)
        return Literal((expr.value - low) % (high - low + 1) + low, dtype)
    return Cast(dtype, expr)


def unify(left: ExprLike, right: ExprLike) -> tuple[Expr, Expr]:
    """Both operands in one dtype. A Python number adapts; otherwise the wider type wins."""
    if isinstance(left, int | float) and not isinstance(right, int | float):
        b, a = unify(right, left)
        return a, b
    a = as_expr(left)
    b = as_expr(right, None if a.dtype == "bool" else a.dtype)
    if a.dtype == b.dtype:
        return a, b
    widest = max(a.dtype, b.dtype, key=promotion_rank)
    return cast(a, widest), cast(b, widest)


def promotion_rank(dtype: str) -> tuple[bool, bool, int, bool]:
    """Of two dtypes in one operation, the one that ranks higher is kept."""
    return dtypes.is_float(dtype), dtype != "bool", dtypes.bits(dtype), dtype in dtypes.UNSIGNED


def binary(op: str, left: ExprLike, right: ExprLike) -> Expr:
    """`left op right`. Only integer identities are dropped: in floats, `x + 0` can change `x`."""
    a, b = unify(left, right)
    if op in LOGICAL and a.dtype != "bool":
        raise ShapeError(f"`{op}` needs booleans, but got {a.dtype}.")
    if op in BITWISE and dtypes.is_float(a.dtype):
        raise ShapeError(f"`{op}` needs integers, but got {a.dtype}.")
    if dtypes.is_integer(a.dtype):
        match op, a, b:
            case ("+" | "-", _, Literal(0)) | ("*" | "//" | "/", _, Literal(1)):
                return a
            case ("+", Literal(0), _) | ("*", Literal(1), _):
                return b
    return Binary(op, a, b)


def select(condition: ExprLike, then: ExprLike, otherwise: ExprLike, lazy: bool = True) -> Expr:
    test = as_expr(condition)
    if test.dtype != "bool":
        raise ShapeError(f"A condition must be a boolean, but this one is {test.dtype}.")
    return Select(test, *unify(then, otherwise), lazy=lazy)


def intrinsic(name: str, *operands: ExprLike) -> Expr:
    if len(operands) != INTRINSIC_ARITY[name]:
        raise ShapeError(f"`{name}` takes {INTRINSIC_ARITY[name]} operands, not {len(operands)}.")
    dtype = unify(operands[0], operands[-1])[0].dtype
    if dtypes.is_float(dtype) == (name in INTEGER_FUNCTIONS):
        wanted = "integers" if name in INTEGER_FUNCTIONS else "floats"
        raise ShapeError(f"`{name}` needs {wanted}, but got {dtype}.", hint="Cast the operand.")
    return Intrinsic(name, tuple(cast(operand, dtype) for operand in operands))
