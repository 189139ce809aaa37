"""Printing scalar expressions and sizes, so that reading them back folds and casts nothing."""

import math

from explorer.ir import dtypes
from explorer.ir.folding import fold
from explorer.ir.scalar import (
    BITWISE,
    COMPARISONS,
    LOGICAL,
    SHUFFLES,
    Binary,
    Cast,
    Expr,
    Intrinsic,
    Literal,
    Load,
    Not,
    Select,
)
from explorer.ir.sizes import size_expr
from explorer.ir.threads import WARP
from explorer.script.printer.lines import Fold
from explorer.script.printer.writer import Writer
from explorer.script.tir_scalars import CONSTRUCTORS
from explorer.symbolic import Dim, Symbol

# Python's order, loosest first.
_LEVELS = [("or",), ("and",), ("not",), COMPARISONS, ("|",), ("^",), ("&",), ("<<", ">>")]
_LEVELS += [("+", "-"), ("*", "/", "//", "%"), ("~",)]
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops}


def write_dim(out: Writer, dim: Dim) -> None:
    if isinstance(dim, int):
        out.text(str(dim), "number")
    else:
        write_expr(out, size_expr(dim))


def write_expr(out: Writer, expr: Expr, context: int = 0) -> None:
    """`expr`, bracketed if it binds less tightly than `context`."""
    match expr:
        case Symbol():
            out.use(expr)
        case Literal(value, "int32"):
            out.text(str(value), "number")
        case Literal():
            write_literal(out, expr)
        case Load(buffer, indices):
            out.use(buffer)
            if buffer not in out.scalar_buffers:
                out.text("[" if indices else "[()")
                out.each(indices, write_expr)
                out.text("]")
        case Binary():
            _write_binary(out, expr, context)
        case Not(operand):
            _write_prefix(out, "not", operand, context)
        case Intrinsic("bitwise_not", (operand,)) if not isinstance(operand, Literal):
            _write_prefix(out, "~", operand, context)
        case Cast("int32", Intrinsic("clz", (operand,))) if operand.dtype != "int32":
            _write_call(out, "T.clz", operand)  # TVM counts in int32, whatever the operand
        case Intrinsic("clz") if expr.dtype != "int32":
            write_expr(out, Cast(expr.dtype, Cast("int32", expr)))
        case Cast(dtype, operand):
            out.open("T.Cast")
            out.string(dtype)
            out.text(", ")
            write_expr(out, operand)
            out.text(")")
        case Select(condition, then, otherwise, lazy):
            _write_call(out, "T.if_then_else" if lazy else "T.Select", condition, then, otherwise)
        case Intrinsic(name, operands) if name in SHUFFLES:
            every_thread, warp = Literal(2**WARP - 1, "uint32"), Literal(WARP, "int32")
            _write_call(out, f"T.tvm_warp_{name}", every_thread, *operands, warp, warp)
        case Intrinsic(name, operands):
            _write_call(out, f"T.{expr.written_as or name}", *operands)


def write_literal(out: Writer, literal: Literal) -> None:
    """A literal with its dtype written out."""
    wrapper: Fold | None = "type" if literal.dtype == "int64" else None
    with out.folded(wrapper):
        out.open(f"T.{literal.dtype}", "type")
    if math.isfinite(literal.value):
        out.token(repr(literal.value), "number")
    else:
        out.string(repr(literal.value))
    with out.folded(wrapper):
        out.text(")")


def _write_call(out: Writer, name: str, *operands: Expr) -> None:
    out.open(name)
    out.each(operands, write_expr)
    out.text(")")


def _write_prefix(out: Writer, op: str, operand: Expr, context: int) -> None:
    level = _PRECEDENCE[op]
    if level < context:
        out.text("(")
    if op == "not":
        out.keyword(op)
    else:
        out.text(op)
    write_expr(out, operand, level)
    if level < context:
        out.text(")")


def _write_binary(out: Writer, expr: Binary, context: int) -> None:
    op, left, right = expr.op, expr.left, expr.right
    if op not in BITWISE and _needs_constructor(expr):
        _write_call(out, f"T.{CONSTRUCTORS[op]}", left, right)
    elif op not in _PRECEDENCE:
        out.open(f"T.{op}")
        _write_operand(out, left, right, 0)
        out.text(", ")
        _write_operand(out, right, left, 0)
        out.text(")")
    else:
        level = _PRECEDENCE[op]
        if level < context:
            out.text("(")
        _write_operand(out, left, right, level + (op in COMPARISONS))  # `a < b < c` is a chain
        out.text(f" {op} ", "keyword" if op in LOGICAL else "text")
        _write_operand(out, right, left, level + 1)
        if level < context:
            out.text(")")


def _needs_constructor(expr: Binary) -> bool:
    """Whether the plain spelling would be folded or refused."""
    on_floats = dtypes.is_float(expr.left.dtype)
    if isinstance(expr.left, Literal) and isinstance(expr.right, Literal):
        return not on_floats or fold(expr) is not None or expr.op in ("/", "//", "%")
    if expr.op in ("//", "%", "truncmod"):
        if on_floats or (isinstance(expr.right, Literal) and expr.right.value == 0):
            return True
    elif expr.op == "/":
        return not on_floats
    return fold(expr) is not None


def _write_operand(out: Writer, operand: Expr, other: Expr, context: int) -> None:
    if not isinstance(operand, Literal):
        write_expr(out, operand, context)
    elif operand.dtype in ("int32", "int64") and not isinstance(other, Literal):
        out.text(str(operand.value), "number")  # it takes the other operand's dtype
    else:
        write_literal(out, operand)
