"""The functions of scalars that `T` offers, such as `T.exp`, `T.ceildiv` and `T.Add`."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from explorer.diagnostics import ShapeError
from explorer.ir import arithmetic, dtypes
from explorer.ir.folding import wrapped
from explorer.ir.scalar import INTRINSIC_ARITY, Expr, Intrinsic, Literal, Select
from explorer.script.tir_scalars import (
    CONSTRUCTORS,
    LARGEST,
    ScalarType,
    apply,
    cast,
    cast_node,
    construct,
    if_then_else,
    number,
    promote,
    to_condition,
    to_dtype,
    to_expr,
    unary,
)
from explorer.symbolic import Symbol


def _select(condition: Any, true_value: Any, false_value: Any) -> Expr:
    """Like `if_then_else`, but both sides may be evaluated."""
    then, otherwise = promote(true_value, false_value)
    return Select(to_condition(condition), then, otherwise, lazy=False)


def _intrinsic(name: str, *operands: Any, dtype: Any = None) -> Expr:
    arity = INTRINSIC_ARITY[name]
    if len(operands) != arity:
        raise ShapeError(f"T.{name} takes {arity} operands, not {len(operands)}.")
    exprs = promote(*operands)
    if dtypes.is_integer(exprs[0].dtype):
        if name in ("floor", "ceil", "round", "trunc"):
            return exprs[0]
        if name in ("isnan", "isinf", "isfinite"):
            return Literal(name == "isfinite", "bool")
        if name == "fabs":
            return _integer_abs(exprs[0])
    result = arithmetic.intrinsic(name, *exprs)
    return cast(result, "int32") if name == "clz" else result


def _nearbyint(x: Any, *, dtype: Any = None) -> Expr:
    expr = to_expr(x)
    is_float = dtypes.is_float(expr.dtype)
    return Intrinsic("round", (expr,), written_as="nearbyint") if is_float else expr


def _truncmod(a: Any, b: Any) -> Expr:
    operands = tuple(promote(a, b))
    if dtypes.is_float(operands[0].dtype):
        return Intrinsic("fmod", operands, written_as="truncmod")
    return apply("truncmod", a, b)


def _integer_abs(x: Expr) -> Expr:
    if x.dtype in dtypes.UNSIGNED:
        return x
    if isinstance(x, Literal):
        return wrapped(abs(int(x.value)), x.dtype)
    zero = Literal(0, x.dtype)
    return Select(apply(">=", x, zero), x, apply("-", zero, x), lazy=False)


def _extreme(sign: int, dtype: Any) -> Literal:
    target = to_dtype(dtype)
    if dtypes.is_float(target):
        return Literal(sign * LARGEST[target], target)
    return arithmetic.literal(dtypes.integer_range(target)[sign > 0], target)


def _function(op: str) -> Callable[..., Expr]:
    return lambda a, b, *, dtype=None: apply(op, a, b)


def _node(op: str) -> Callable[..., Expr]:
    return lambda a, b: construct(op, a, b)


_FUNCTIONS = {
    **{"min": "min", "max": "max", "floordiv": "//", "floormod": "%"},
    **{"truncdiv": "/", "shift_left": "<<", "shift_right": ">>"},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}

TYPES = {dtype: ScalarType(dtype) for dtype in dtypes.DTYPES}
LITERALS: dict[str, Callable[..., Any]] = {
    "IntImm": lambda dtype, value: number(value, dtype),
    "FloatImm": lambda dtype, value: number(value, dtype),
    "min_value": partial(_extreme, -1),
    "max_value": partial(_extreme, 1),
    "infinity": lambda dtype: number("inf", dtype),
    "var": lambda dtype, name="": Symbol("", to_dtype(dtype)),
}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: _function(op) for name, op in _FUNCTIONS.items()},
    "truncmod": _truncmod,
    "ceildiv": lambda a, b: apply("//", apply("-", apply("+", a, b), 1), b),
    "all": lambda first, *rest: reduce(_function("and"), rest, to_condition(first)),
    "any": lambda first, *rest: reduce(_function("or"), rest, to_condition(first)),
    "likely": lambda cond, *, dtype=None: to_condition(cond),
    "cast": cast,
    "if_then_else": if_then_else,
}
NODES: dict[str, Callable[..., Any]] = {
    **{name: _node(op) for op, name in CONSTRUCTORS.items()},
    "Not": partial(unary, "not"),
    "Cast": cast_node,
    "Select": _select,
}
MATHEMATICS: dict[str, Callable[..., Any]] = {
    **{name: partial(_intrinsic, name) for name in INTRINSIC_ARITY},
    "abs": partial(_intrinsic, "fabs"),
    "nearbyint": _nearbyint,
    "power": partial(_intrinsic, "pow"),
}
NAMES: dict[str, Callable[..., Any]] = {**TYPES, **LITERALS, **ARITHMETIC, **NODES, **MATHEMATICS}
