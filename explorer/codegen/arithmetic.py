"""Operators and casts on values, with the meanings that `ir.scalar` gives them."""

import math
import operator
from dataclasses import replace

from explorer.codegen.control import require
from explorer.codegen.emitter import Emitter
from explorer.codegen.integers import divide, instruction, pick, resize
from explorer.codegen.values import Value, constant, is_number, llvm_type, overload
from explorer.codegen.writer import Writer
from explorer.ir import dtypes
from explorer.ir.scalar import COMPARISONS
from explorer.symbolic import Dim, terms_of

_WRAPPING = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
_FLOATING = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def binary(e: Emitter, op: str, a: Value, b: Value) -> Value:
    if dtypes.is_float(a.dtype):
        return _floating(e.code, op, a, b)
    if op in COMPARISONS:
        return _compare(e, op, a, b)
    if a.dtype == "bool":
        if op in ("and", "&", "or", "|"):
            return logical(e, "and" if op in ("and", "&") else "or", a, b)
        return cast(e, binary(e, op, cast(e, a, "uint8"), cast(e, b, "uint8")), "bool")

    divides = op in ("/", "//", "%", "truncmod")
    if divides and not e.prover.proves(e.integers.exact(b) - 1):
        is_nonzero = _compare(e, "!=", b, constant(0, b.dtype))
        require(e, is_nonzero, lambda: "Integer division by zero.")
    dim = e.integers.combine(op, a, b)
    if isinstance(dim, int):
        return constant(dim, a.dtype)
    if divides and e.code.is_gpu and dim is not None and a.lanes == b.lanes == 1:
        # Dividing is slow there. In this form a guard shares its quotient with the address.
        result = resize(e.code, e.integers.emit(dim), a.dtype)
    elif divides:
        natural = all(e.prover.proves(e.integers.exact(x)) for x in (a, b))
        result = divide(e.code, op, a, b, natural)
    elif op == "+" and b.ref == "0" and b.lanes == 1:
        result = a
    elif op in ("min", "max"):
        result = e.code.intrinsic(_sign(a) + op, a, b)
    elif op in ("<<", ">>"):
        result = _shift(e.code, op, a, b)
    else:
        result = instruction(e.code, _WRAPPING[op], a, b)
    return result.known_as(dim)


def _sign(value: Value) -> str:
    return "s" if value.dtype in dtypes.SIGNED else "u"


def _shift(code: Writer, op: str, a: Value, b: Value) -> Value:
    """A count that is negative or too large shifts every bit out."""
    last = constant(dtypes.bits(a.dtype) - 1, a.dtype)
    count = code.intrinsic("umin", b, last)
    if op == ">>" and a.dtype in dtypes.SIGNED:
        return instruction(code, "ashr", a, count)
    shifted = instruction(code, "shl" if op == "<<" else "lshr", a, count)
    return pick(code, instruction(code, "icmp ule", b, last), shifted, constant(0, a.dtype))


def _floating(code: Writer, op: str, a: Value, b: Value) -> Value:
    if op in _FLOATING:
        return instruction(code, _FLOATING[op], a, b)
    if op in COMPARISONS:
        return instruction(code, f"fcmp {'u' if op == '!=' else 'o'}{_RELATIONS[op]}", a, b)
    if op in ("min", "max"):
        if code.is_gpu:  # which has an instruction that keeps NaN
            return code.intrinsic(f"{op}imum", a, b)
        if is_number(b):  # then only `a` can be NaN
            return pick(
                code, instruction(code, f"fcmp u{'lt' if op == 'min' else 'gt'}", a, b), a, b
            )
        # The inner choice is one instruction on x86, and already gives `b` if that is NaN.
        ordered = pick(code, _floating(code, "<" if op == "min" else ">", a, b), a, b)
        return pick(code, instruction(code, "fcmp uno", a, a), constant(math.nan, a.dtype), ordered)
    if op == "truncmod":
        return instruction(code, "frem", a, b)
    quotient = code.intrinsic("floor", instruction(code, "fdiv", a, b))
    if op == "//":
        return quotient
    return instruction(code, "fsub", a, instruction(code, "fmul", quotient, b))


def _compare(e: Emitter, op: str, a: Value, b: Value) -> Value:
    name = f"icmp {'' if op in ('==', '!=') else _sign(a)}{_RELATIONS[op]}"
    if a.dtype == "bool":
        return instruction(e.code, name, a, b)

    x, y = e.integers.exact(a), e.integers.exact(b)
    if op in ("==", "!="):
        if isinstance(difference := x - y, int):
            return constant((difference == 0) == (op == "=="), "bool")
        equal = (x - y, y - x)
        unequal = tuple(side - 1 for side in equal if e.prover.bounds(side).low >= 0)
        if_true, if_false = (equal, unequal) if op == "==" else (unequal, equal)
        return replace(instruction(e.code, name, a, b), if_true=if_true, if_false=if_false)

    margin: Dim = (y - x if op[0] == "<" else x - y) - int(len(op) == 1)
    low, high = e.prover.bounds(margin)
    if low >= 0 or high < 0:
        return constant(low >= 0, "bool")
    if e.code.is_gpu and (coarse := _in_multiples(e, margin)):
        return replace(coarse, if_true=(margin,), if_false=(-1 - margin,))
    result = instruction(e.code, name, a, b)
    every = at_both_ends(e, name, x, y) if result.lanes > 1 else None
    if result.lanes > 1:
        result = _lanes_within(e, margin) or result
    return replace(result, if_true=(margin,), if_false=(-1 - margin,), every=every)


def _in_multiples(e: Emitter, margin: Dim) -> Value | None:
    """`4 * i + j < 4 * n` is one test for all `j` below 4, be they lanes or unrolled copies."""
    first, step = e.as_ramp(margin) or (0, 0)
    terms = terms_of(first)
    fixed, unit = terms.pop((), 0), math.gcd(*terms.values())
    if e.mask or unit < 2 or not isinstance(step, int) or abs(fixed) > 2**32:
        return None
    last = fixed + step * (e.lanes.count - 1 if e.lanes else 0)
    if last // unit != fixed // unit or not e.integers.fits(first - fixed, "int64"):
        return None
    least = constant(-(fixed // unit * unit))
    return instruction(e.code, "icmp sge", e.integers.emit(first - fixed), least)


def _lanes_within(e: Emitter, margin: Dim) -> Value | None:
    """The mask of `margin >= 0`, by comparing lane numbers in 32 bits rather than indices in 64."""
    first, step = e.as_ramp(margin) or (0, 0)
    if not e.lanes or step not in (1, -1) or not e.integers.fits(first, "int64"):
        return None
    code, count = e.code, e.lanes.count
    room = code.intrinsic("smin", e.integers.emit(first), constant(count))
    room = resize(code, code.intrinsic("smax", room, constant(-count)), "int32")
    used = ", ".join(f"i32 {-step * lane}" for lane in range(count))
    return instruction(code, "icmp sle", Value(f"<{used}>", "int32", count), room)


def at_both_ends(e: Emitter, comparison: str, x: Dim, y: Dim) -> Value | None:
    """Straight lines cross once, so the first and last lanes speak for those between."""
    left, right = e.as_ramp(x), e.as_ramp(y)
    if e.mask or not (e.lanes and left and right):
        return None

    def at(lane: int) -> Value:
        # Unsigned values below 64 bits compare alike when widened.
        a, b = (first + step * lane for first, step in (left, right))
        if isinstance(a, int) and isinstance(b, int) and min(a, b) >= 0 and max(a, b) < 2**63:
            return constant(getattr(operator, comparison[-2:])(a, b), "bool")
        return instruction(e.code, comparison, e.integers.emit(a), e.integers.emit(b))

    return logical(e, "and", at(0), at(e.lanes.count - 1))


def logical(e: Emitter, op: str, a: Value, b: Value) -> Value:
    """`and` or `or`, of operands that are both evaluated already."""
    neutral = "true" if op == "and" else "false"
    for x, y in ((a, b), (b, a)):
        if x.ref in ("true", "false"):
            return y if x.ref == neutral else x
    result = instruction(e.code, op, a, b)
    if op == "or":
        return replace(result, if_false=a.if_false + b.if_false)
    left, right = (x if x.lanes == 1 else x.every for x in (a, b))
    every = instruction(e.code, "and", left, right) if left and right else None
    return replace(result, if_true=a.if_true + b.if_true, every=every)


def cast(e: Emitter, value: Value, dtype: str) -> Value:
    if value.dtype == dtype:
        return value
    if dtype == "bool":
        return binary(e, "!=", value, constant(0, value.dtype))
    if dtypes.is_float(value.dtype) or dtypes.is_float(dtype):
        return convert(e.code, value, dtype)
    if value.dtype == "bool":
        return resize(e.code, value, dtype)
    dim = e.integers.exact(value)
    if isinstance(dim, int):
        return constant(dim, dtype)
    return resize(e.code, value, dtype).known_as(dim)


def convert(code: Writer, value: Value, dtype: str) -> Value:
    """A cast to or from a float. To an integer it saturates, and NaN gives 0."""
    source, lanes, type = value.dtype, value.lanes, llvm_type(dtype, value.lanes)
    if source == dtype:
        return value
    if "float16" in (source, dtype) and "float32" not in (source, dtype):
        # Processors convert float16 only from and to float32.
        is_narrowing = source == "float64"
        single = _round_to_odd(code, value) if is_narrowing else convert(code, value, "float32")
        return convert(code, single, dtype)
    if not dtypes.is_float(source):
        return code.compute(dtype, lanes, f"{_sign(value)}itofp {value} to {type}")
    if dtypes.is_float(dtype):
        name = "fpext" if dtypes.bits(dtype) > dtypes.bits(source) else "fptrunc"
        return code.compute(dtype, lanes, f"{name} {value} to {type}")
    sign = "s" if dtype in dtypes.SIGNED else "u"
    callee = f"llvm.fpto{sign}i.sat.{overload(dtype, lanes)}.{overload(source, lanes)}"
    return code.compute(dtype, lanes, code.call(type, callee, value), "saturated")


def reinterpret(code: Writer, value: Value, dtype: str) -> Value:
    return code.compute(dtype, value.lanes, f"bitcast {value} to {llvm_type(dtype, value.lanes)}")


def _round_to_odd(code: Writer, double: Value) -> Value:
    """To float32, keeping a last bit that says "inexact", so that a second rounding is right."""
    dropped = 2**29 - 1
    bits = reinterpret(code, double, "int64")
    low = instruction(code, "and", bits, constant(dropped))
    sticky = instruction(code, "or", bits, instruction(code, "add", low, constant(dropped)))
    kept = instruction(code, "and", sticky, constant(~dropped))
    return convert(code, reinterpret(code, kept, "float64"), "float32")
