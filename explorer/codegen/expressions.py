"""From scalar expressions to values."""

from dataclasses import replace

from explorer.codegen import memory
from explorer.codegen.arithmetic import binary, cast, logical
from explorer.codegen.control import assuming, choose, negate
from explorer.codegen.emitter import Emitter
from explorer.codegen.integers import pick
from explorer.codegen.intrinsics import intrinsic
from explorer.codegen.values import Value, constant
from explorer.ir import dtypes
from explorer.ir.loop_walk import subexpressions
from explorer.ir.scalar import Binary, Cast, Expr, Intrinsic, Literal, Load, Not, Select
from explorer.symbolic import Symbol, substitute


def evaluate(e: Emitter, expr: Expr) -> Value:
    match expr:
        case Symbol():
            return e.value_of(expr)
        case Literal(number, dtype):
            return constant(number, dtype)
        case Load(buffer, indices):
            return memory.load(e, buffer, [evaluate(e, index) for index in indices])
        case Binary("and" | "or" as op, left, right):
            return _short_circuit(e, op, evaluate(e, left), right)
        case Binary("+" | "-") if e.contracts and _has_product(expr):
            return _multiply_add(e, expr)
        case Binary(op, left, right):
            return binary(e, op, evaluate(e, left), evaluate_as(e, right, left.dtype))
        case Not(operand):
            return negate(e, evaluate_as(e, operand, "bool"))
        case Cast(dtype, operand):
            return evaluate_as(e, operand, dtype)
        case Select():
            return _select(e, evaluate_as(e, expr.condition, "bool"), expr)
        case Intrinsic(name, operands):
            return intrinsic(e.code, name, *(evaluate(e, operand) for operand in operands))


def evaluate_update(e: Emitter, expr: Expr, total: Expr) -> Value:
    """The new value of `total`. Adding a product to it may round just once.

    Other sums keep both roundings. In `exp(a * b - peak)`, where the peak is the largest of the
    rounded products, a single rounding would leave a remainder large enough to overflow.
    """
    match expr:
        case Binary("+" | "-", left, right) if total in (left, right) and _has_product(expr):
            return _multiply_add(e, expr)
    return evaluate(e, expr)


def evaluate_as(e: Emitter, expr: Expr, dtype: str) -> Value:
    return cast(e, evaluate(e, expr), dtype)


def _is_product(expr: Expr) -> bool:
    return isinstance(expr, Binary) and expr.op == "*"


def _has_product(expr: Binary) -> bool:
    return expr.dtype in ("float32", "float64") and any(map(_is_product, (expr.left, expr.right)))


def _multiply_add(e: Emitter, expr: Binary) -> Value:
    # In `total + a * b` the product that matters is on the right.
    on_right = _is_product(expr.right)
    product, other = (expr.right, expr.left) if on_right else (expr.left, expr.right)
    assert isinstance(product, Binary)
    a, b, c = evaluate(e, product.left), evaluate(e, product.right), evaluate(e, other)

    def minus(x: Value) -> Value:
        return e.code.compute(x.dtype, x.lanes, f"fneg {x}")

    if expr.op == "-":
        a, c = (minus(a), c) if on_right else (a, minus(c))
    return e.code.intrinsic("fmuladd", a, b, c)


def can_fail(e: Emitter, expr: Expr) -> bool:
    """If not, then evaluating it needlessly is cheaper than a branch."""
    for part in subexpressions(expr):
        match part:
            case Load():
                return True
            case Binary("/" | "//" | "%" | "truncmod", _, divisor) if not dtypes.is_float(
                part.dtype
            ):
                if not _is_nonzero(e, divisor):
                    return True
    return False


def _is_nonzero(e: Emitter, divisor: Expr) -> bool:
    """The guards under a fused loop divide by sizes, and a branch there would lose facts."""
    if isinstance(divisor, Literal):
        return bool(divisor.value)
    if divisor.dtype == "bool" or can_fail(e, divisor):
        return False
    return e.prover.proves(e.integers.exact(evaluate(e, divisor)) - 1)


def _lanes_of(e: Emitter, test: Value, *exprs: Expr) -> int:
    symbols = (x for expr in exprs for x in subexpressions(expr) if isinstance(x, Symbol))
    return max([test.lanes, *(e.value_of(symbol).lanes for symbol in symbols)])


def _select(e: Emitter, test: Value, expr: Select) -> Value:
    sides = (expr.then, expr.otherwise)
    if not (expr.lazy and any(can_fail(e, side) for side in sides)):
        a, b = (evaluate_as(e, side, expr.dtype) for side in sides)
        if test.ref in ("true", "false"):
            return a if test.ref == "true" else b
        return pick(e.code, test, a, b)

    lanes = _lanes_of(e, test, *sides)

    def side(chosen: Expr) -> Value:
        return e.code.spread(evaluate_as(e, chosen, expr.dtype), lanes)

    if _is_ragged(e, test) and not can_fail(e, expr.otherwise):
        with e.scope(mask=test), assuming(e, test.if_true):
            first = side(expr.then)
        return pick(e.code, test, first, side(expr.otherwise))
    result = choose(e, test, lambda: side(expr.then), lambda: side(expr.otherwise))
    assert result
    return result


def _is_ragged(e: Emitter, test: Value) -> bool:
    """Whether it is sure to hold in the first lane and fail in the last, and so needs no branch."""
    if not e.lanes or e.mask or test.lanes == 1 or not len(test.if_true) == len(test.if_false) == 1:
        return False
    (margin,), lane = test.if_true, e.lanes.symbol
    first, last = (substitute(margin, {lane: at}) for at in (0, e.lanes.count - 1))
    is_exact = test.if_false == (-1 - margin,)
    return is_exact and e.prover.proves(-1 - last) and e.prover.proves(first)


def _short_circuit(e: Emitter, op: str, left: Value, right: Expr) -> Value:
    if not can_fail(e, right):
        return logical(e, op, left, evaluate(e, right))
    lanes, second = _lanes_of(e, left, right), left

    def undecided() -> Value:
        nonlocal second
        second = evaluate(e, right)
        return e.code.spread(second, lanes)

    def decided() -> Value:
        return e.code.spread(constant(op == "or", "bool"), lanes)

    result = choose(e, left if op == "and" else negate(e, left), undecided, decided)
    assert result
    if lanes > 1:  # `right` may have been evaluated twice, and its facts are about one copy
        second = left
    if op == "and":
        return replace(result, if_true=left.if_true + second.if_true)
    return replace(result, if_false=left.if_false + second.if_false)
