"""The calls that add branches and simple statements to a kernel."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from explorer.diagnostics import ParseError, ShapeError
from explorer.ir import loops
from explorer.ir.graph import GlobalVar
from explorer.ir.loops import CallKernel, Evaluate, Let
from explorer.ir.relations import Fit, fit, match_sizes
from explorer.ir.scalar import Buffer, Expr
from explorer.ir.types import PrimType, TensorType, Type
from explorer.script.attributes import to_text
from explorer.script.ir_builder.ir import ModuleFrame
from explorer.script.ir_builder.tir_frames import (
    AttributeFrame,
    BodyFrame,
    BranchFrame,
    IfFrame,
    current_body,
)
from explorer.script.ir_builder.tir_loops import variable
from explorer.script.tir_scalars import cast, to_condition, to_expr
from explorer.symbolic import Symbol


def If(condition: Any) -> IfFrame:
    """Holds a `T.Then`, and perhaps a `T.Else`."""
    return IfFrame(to_condition(condition))


Then = partial(BranchFrame, "Then")
Else = partial(BranchFrame, "Else")


def attr(node: Any, attr_key: Any = None, value: Any = None) -> BodyFrame:
    """A note on the statements inside, or on those that follow. It changes no result."""

    def note(part: Any) -> Expr | str:
        return part if isinstance(part, str) else to_expr(part)

    subject, pairs = (0, node.items()) if isinstance(node, Mapping) else (node, [(attr_key, value)])
    notes = {to_text(key, "An attribute's key"): note(value) for key, value in pairs}
    if "thread_extent" in notes or "virtual_thread" in notes:
        raise ParseError("Launching threads is not supported.", hint="Loop with T.thread_binding.")
    return AttributeFrame(note(subject), notes)


def bind(value: Any, type_annotation: Any = None, *, plain: bool = False) -> Symbol:
    """A name for a value, which is computed once."""
    expr = to_expr(value) if type_annotation is None else cast(value, type_annotation)
    frame, var = current_body(), variable(expr.dtype)
    frame.emit(Let(var, expr, plain, span=frame.builder.span))
    frame.define(var)
    return var


def evaluate(value: Any) -> None:
    """Computes a value and drops it, or makes a call of another kernel."""
    frame = current_body()
    if isinstance(value, CallKernel):
        frame.require(arg for arg in value.args if isinstance(arg, Buffer))
        frame.emit(value)
    elif value is not None:  # as in `T.evaluate(T.tvm_storage_sync("shared"))`
        frame.emit(Evaluate(to_expr(value), span=frame.builder.span))


def Assert(condition: Any, message: str = "The assertion failed.") -> None:
    """Stops the run with `message` unless `condition` holds."""
    frame, text = current_body(), to_text(message, "An assertion's message")
    frame.emit(loops.Assert(to_condition(condition), text, span=frame.builder.span))


def Return(value: Any) -> None:
    """Ends the kernel with a scalar result."""
    frame = current_body()
    dtype = frame.kernel.return_dtype
    frame.emit(
        loops.Return(cast(value, dtype) if dtype else to_expr(value), span=frame.builder.span)
    )


def call_kernel(callee: GlobalVar, *args: Any) -> CallKernel:
    """A call of another kernel of the module, for `T.evaluate`."""
    params, module = callee.type.params, current_body().builder.find(ModuleFrame)
    if params is None or (module and callee.name not in module.kernel_names):
        raise ParseError(f"A kernel can only call kernels, and `{callee.name}` is not one.")
    if len(args) != len(params):
        raise ShapeError(f"`{callee.name}` takes {len(params)} arguments, but got {len(args)}.")
    operands = tuple(map(_argument, args, params))
    given = tuple(
        TensorType(x.shape, x.dtype) if isinstance(x, Buffer) else PrimType(x.dtype)
        for x in operands
    )
    wanted = match_sizes(params, given).types(params)
    for position, (actual, param) in enumerate(zip(given, wanted, strict=True), 1):
        if fit(actual, param) is Fit.NEVER:
            raise ShapeError(
                f"Argument {position} of `{callee.name}` must be {param}, not {actual}."
            )
    return CallKernel(callee.name, operands, span=current_body().builder.span)


def _argument(value: Any, param: Type) -> Buffer | Expr:
    if isinstance(value, Buffer):
        return value
    if isinstance(value, int | float) and isinstance(param, PrimType):
        return cast(value, param.dtype)
    return to_expr(value)
