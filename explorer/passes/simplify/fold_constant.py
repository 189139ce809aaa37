"""Constant folding: do now what would give the same answer on every run.

    a = R.add(R.const(1), R.const(2))
    y = R.multiply(x, a)                 =>    y = R.multiply(x, R.const(3))

The reference interpreter computes each call whose operands are all constants. Uses then hold the
result itself, so one forward walk folds whole chains. The cost is that of the folded calls.
"""

import math
from dataclasses import replace
from typing import Any

from explorer.analysis.effects import Effect
from explorer.diagnostics import RunError
from explorer.interpreter import evaluate_call
from explorer.interpreter.fuel import TooCostlyError
from explorer.ir.graph import (
    Binding,
    Call,
    Constant,
    GlobalVar,
    Operand,
    PrimValue,
    ShapeValue,
    Tuple,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.module import Module
from explorer.ir.types import ShapeType, TensorType, TupleType, Type
from explorer.ir.walk import leaves, names_in
from explorer.ops import Operator, TensorOperator
from explorer.ops.calls import CallTIR
from explorer.ops.create import Arange, FilledLike, Full, FullLike
from explorer.ops.reduce import CollapseSumLike, CollapseSumTo
from explorer.ops.shape_values import ShapeToTensor, TensorToShape
from explorer.ops.values import Shape
from explorer.passes.simplify.dead_code_elimination import remove_unused_bindings
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.remarks import Why

LARGEST_CREATED = 1024
LARGEST_GROWN = 2**24  # beyond the elements of its operands
LARGEST_FOLDED = 2**28
MOST_STATEMENTS = 100_000  # that the interpreter runs for one kernel

FOLDED = Reason("folded", "Its operands are all constants, so its value was computed now.")
CONSTANT = Reason("constant", "It is a constant, so its uses now hold the constant itself.")
KNOWN_SHAPE = Reason("known shape", "Its shape operand is known, so it is now written out.")
OUTSIDE_DATAFLOW = Reason(
    "outside dataflow", "Its operands are constants, but operators fold only in dataflow blocks."
)
SYMBOLIC = Reason("symbolic shape", "Its operands are constants, but its shape is not: {type}.")
SCALAR_ARGUMENT = Reason("scalar argument", "A kernel folds only if it takes nothing but tensors.")
TOO_LARGE = Reason(
    "too large", "It makes {count} elements from none, which is cheaper to do than to store."
)
TOO_LARGE_TO_KEEP = Reason("too large", "Its {count} elements are too many to keep in a program.")
RANGE = Reason("range", "Its operands are constants, but as in TVM a range is left to LegalizeOps.")
OVERWRITTEN = Reason("overwritten", "It is overwritten in place, so each run needs its own copy.")
OVERWRITES = Reason("overwrites", "Its kernel writes to an operand, which must happen in the run.")
TOO_LONG = Reason("too long", "Its loops would take too long in the interpreter.")
WOULD_FAIL = Reason("would fail", "It is left for the run, which may never reach it. {error}")


@builtin_pass("Constant folding", label="Fold")
def FoldConstant(rw: Rewriter) -> None:
    """Computes the calls whose operands are all constants, and drops what is then unused."""
    module = rw.module
    for binding in rw.bindings():
        if isinstance(binding.value, Constant):
            if not rw.effects.is_overwritten(binding):
                rw.redirect(binding, binding.value)
                rw.remark("inlined", binding, CONSTANT)
        elif isinstance(binding.value, Call) and isinstance(binding.value.callee, Operator):
            call = without_variables(with_known_shapes(binding, binding.value, rw), rw)
            if is_candidate(call):
                fold(binding, call, module, rw)
    remove_unused_bindings(rw)


def fold(binding: Binding, call: Call, module: Module, rw: Rewriter) -> None:
    if why := obstacle(binding, call, rw):
        rw.keep(binding, why)
        return
    try:
        result = as_operand(evaluate_call(module, call, MOST_STATEMENTS))
    except TooCostlyError:
        rw.keep(binding, TOO_LONG)
        return
    except RunError as error:
        rw.keep(binding, WOULD_FAIL(error=error.message))
        return
    rw.replace(binding, result, FOLDED, kind="folded")
    if isinstance(result, Constant):
        rw.redirect(binding, result)


def with_known_shapes(binding: Binding, call: Call, rw: Rewriter) -> Call:
    """`call` with each variable that is bound to a shape replaced by that shape."""
    known = [rw.definition(arg) for arg in call.args]
    shapes = [shape if isinstance(shape, ShapeValue) else None for shape in known]
    if not any(shapes) or isinstance(call.callee, CallTIR):
        return call
    call = replace(call, args=tuple(s or arg for s, arg in zip(shapes, call.args, strict=True)))
    rw.replace(binding, call, KNOWN_SHAPE)
    return call


def without_variables(call: Call, rw: Rewriter) -> Call:
    """The same computation, less the variables whose type or definition tells all that it reads."""
    match call.callee, call.args, [type_of(arg) for arg in call.args]:
        case ShapeToTensor(), _, [ShapeType(tuple(dims))]:
            return replace(call, args=(ShapeValue(dims),))
        case FilledLike() as op, (Var(),), [TensorType(tuple(dims), str(dtype))]:
            return Call(op.filled(op.dtype or dtype), (ShapeValue(dims),))
        case FullLike() as op, (Var(), fill), [TensorType(tuple(dims), str(dtype)), _]:
            return Call(Full(op.dtype or dtype), (ShapeValue(dims), fill))
        case CollapseSumLike(), (data, Var()), [_, TensorType(tuple(dims))]:
            return Call(CollapseSumTo(), (data, ShapeValue(dims)))
        case TensorOperator(), (first, *rest), _ if isinstance(
            known := rw.definition(first), Tuple
        ):
            return replace(call, args=(known, *rest))
    return call


def is_candidate(call: Call) -> bool:
    """Whether the call computes a value from constants alone."""
    if not isinstance(call.callee, TensorOperator | CallTIR | ShapeToTensor | TensorToShape):
        return False
    return not any(True for _ in names_in(call))


def obstacle(binding: Binding, call: Call, rw: Rewriter) -> Why | Reason | None:
    operands = [leaf for leaf in leaves(call) if not isinstance(leaf, GlobalVar)]
    if isinstance(call.callee, CallTIR):
        if any(isinstance(operand, PrimValue | ShapeValue) for operand in operands):
            return SCALAR_ARGUMENT
    elif not rw.in_dataflow:
        return OUTSIDE_DATAFLOW
    if isinstance(call.callee, Arange):
        return RANGE
    if rw.effects.of(binding) is Effect.OVERWRITES:
        return OVERWRITES
    if rw.effects.is_overwritten(binding):
        return OVERWRITTEN
    if isinstance(call.callee, TensorToShape):
        return None
    count = element_count(type := type_of(call))
    if count is None:
        return SYMBOLIC(type=type)
    given = [x.array.size for x in operands if isinstance(x, Constant)]
    if count > LARGEST_CREATED and not given:
        return TOO_LARGE(count=f"{count:,}")
    is_huge = count > min(LARGEST_FOLDED, sum(given) + LARGEST_GROWN)
    return TOO_LARGE_TO_KEEP(count=f"{count:,}") if is_huge else None


def element_count(type: Type) -> int | None:
    """How many elements a value of this type holds, if that is known before the run."""
    total = 0
    for part in type.fields if isinstance(type, TupleType) else (type,):
        shape = part.shape if isinstance(part, TensorType) else None
        if shape is None or not isinstance(count := math.prod(shape), int):
            return None
        total += count
    return total


def as_operand(value: Any) -> Operand:
    if isinstance(value, Shape):
        return ShapeValue(tuple(value))
    return Tuple(tuple(map(as_operand, value))) if isinstance(value, tuple) else Constant(value)
