"""The calls that open loops."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from explorer.diagnostics import ParseError
from explorer.ir.folding import axis_extent, extent_between
from explorer.ir.loops import For, Let, LoopKind
from explorer.ir.scalar import Binary, Expr, Literal
from explorer.script.attributes import add_attributes
from explorer.script.ir_builder.tir_frames import LoopFrame, current_body
from explorer.script.tir_functions import NAMES
from explorer.script.tir_scalars import binary, cast, promote, to_expr, to_integer
from explorer.symbolic import Symbol


def _bounds(start: Any, stop: Any, dtype: Any = None) -> tuple[Expr, Expr]:
    """The start and extent of a range. With no `stop`, it runs from 0 up to `start`."""
    ends = [to_integer(end, "The end of a range") for end in (start, stop) if end is not None]
    *first, last = promote(*ends) if dtype is None else [cast(end, dtype) for end in ends]
    to_integer(last, "The end of a range")
    return (first[0], extent_between(first[0], last)) if first else (Literal(0, last.dtype), last)


def domain(value: Any, dtype: Any = None) -> tuple[Expr, Expr]:
    """The start and extent of what is written as an extent, or as `(start, stop)`."""
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if not is_pair:
        return _bounds(to_expr(value), None, dtype)
    start, extent = _bounds(value[0], value[1], dtype)
    is_sum = value[1] == Binary("+", start, extent)
    return start, axis_extent(start, value[1]) if is_sum else extent


def variable(dtype: str) -> Symbol:
    """It is nameless until it is assigned."""
    return Symbol("", dtype, signed=True)


def _loop(
    kind: LoopKind,
    start: Any,
    stop: Any = None,
    thread: str | None = None,
    *,
    annotations: Mapping[str, Any] | None = None,
    step: Any = None,
    dtype: Any = None,
) -> LoopFrame:
    if not isinstance(thread, str | None):
        raise ParseError("A loop takes a start and a stop.", hint="Give a step as `step=`.")
    if (kind == "thread_binding") != (thread is not None):
        raise ParseError('T.thread_binding, and no other loop, takes thread="threadIdx.x" or such.')
    attrs: dict[str, Any] = {}
    add_attributes(attrs, annotations or {})
    first, extent = _bounds(to_expr(start), stop, dtype)
    var = variable(extent.dtype)
    stride = to_integer(1 if step is None else step, "A step")
    if not isinstance(stride, Literal) or stride.value < 1:
        raise ParseError("A step that is not a positive constant is not supported.")
    if stride.value == 1:
        return LoopFrame([For(var, first, extent, (), kind, thread, attrs)], [var])

    # Our loops count by one, so the variable is worked out from a count of the steps.
    count, stride = Symbol("step", var.dtype, signed=True), cast(stride, var.dtype)
    steps = cast(NAMES["ceildiv"](extent, stride), var.dtype)
    value = binary("+", first, binary("*", count, stride))
    loop = For(count, Literal(0, var.dtype), steps, (), kind, thread, attrs)
    return LoopFrame([loop], [var], (Let(var, value, span=current_body().builder.span),))


serial = partial(_loop, "serial")
parallel = partial(_loop, "parallel")
vectorized = partial(_loop, "vectorized")
unroll = partial(_loop, "unroll")


def thread_binding(start: Any, stop: Any = None, thread: Any = None, **keywords: Any) -> LoopFrame:
    """A loop that a GPU spreads over `thread`."""
    if isinstance(stop, str):
        stop, thread = None, stop
    return _loop("thread_binding", start, stop, thread, **keywords)


def grid(*extents: Any, dtype: Any = None) -> LoopFrame:
    """A perfect nest of serial loops."""
    bounds = [domain(extent, dtype) for extent in extents]
    nest = [For(variable(extent.dtype), start, extent, ()) for start, extent in bounds]
    return LoopFrame(nest, [loop.var for loop in nest])
