"""The calls that add to a kernel: its signature, loops, blocks and simple statements."""

from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from explorer.diagnostics import ParseError, ShapeError
from explorer.ir import loops
from explorer.ir.folding import axis_extent, extent_between
from explorer.ir.graph import GlobalVar
from explorer.ir.loops import Axis, CallKernel, Evaluate, For, Let, LoopKind, Region
from explorer.ir.relations import Fit, fit, match_sizes
from explorer.ir.scalar import Binary, Buffer, Expr, Literal
from explorer.ir.types import PrimType, TensorType, Type
from explorer.script.attributes import add_attributes
from explorer.script.ir_builder.ir import ModuleFrame
from explorer.script.ir_builder.tir_buffers import BufferType, make_buffer, region_parts, to_region
from explorer.script.ir_builder.tir_frames import (
    AttributeFrame,
    BlockFrame,
    BodyFrame,
    BranchFrame,
    Handle,
    IfFrame,
    InitFrame,
    KernelFrame,
    LoopFrame,
    current_block,
    current_body,
    give_name,
)
from explorer.script.tir_scalars import (
    NAMES,
    ScalarType,
    binary,
    cast,
    promote,
    to_condition,
    to_dtype,
    to_expr,
    to_integer,
    without_operators,
)
from explorer.symbolic import Symbol

# The signature


def prim_func(is_private: bool = False, s_tir: bool = True) -> KernelFrame:
    """Opens a kernel."""
    return KernelFrame(private=is_private)


def handle(dtype: Any = None, storage_scope: str = "global") -> Handle:
    """The type of a parameter that `T.match_buffer` describes later."""
    return Handle()


def arg(name: str, obj: Any) -> Any:
    """Adds a parameter of the type `obj`, and returns it."""
    kernel = current_body().kernel
    if obj is handle or isinstance(obj, Handle):
        kernel.params.append(Handle(name))
        return kernel.params[-1]
    if isinstance(obj, BufferType):
        obj = make_buffer(*obj.args, **obj.keywords)
    elif isinstance(obj, ScalarType):
        obj = Symbol(name, obj.dtype, signed=True)
    elif not isinstance(obj, Symbol) or obj in kernel.params:
        raise ParseError(
            "A kernel's parameter is a T.Buffer, a T.handle or a scalar such as T.int64."
        )
    give_name(name, obj)
    if isinstance(obj, Symbol):
        obj.signed = True  # the caller may pass any number
    kernel.params.append(obj)
    kernel.define_param(obj)
    return obj


def func_name(name: str) -> None:
    """Names the kernel."""
    current_body().kernel.name = _text(name, "A kernel's name")


def func_attr(attrs: Mapping[str, Any]) -> None:
    """Attaches attributes to the kernel."""
    add_attributes(current_body().kernel.attrs, attrs)


def func_ret(ret_type: Any) -> None:
    """States the dtype that the kernel returns."""
    if not isinstance(ret_type, ScalarType | str | None):
        raise ParseError("A kernel returns nothing, or a scalar such as T.int32.")
    current_body().kernel.return_dtype = None if ret_type is None else to_dtype(ret_type)


def _text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise ParseError(f"{what} must be a string.")
    return value


# Loops


def _bounds(start: Any, stop: Any, dtype: Any = None) -> tuple[Expr, Expr]:
    """The start and extent of a range. With no `stop`, it runs from 0 up to `start`."""
    ends = [to_integer(end, "The end of a range") for end in (start, stop) if end is not None]
    *first, last = promote(*ends) if dtype is None else [cast(end, dtype) for end in ends]
    to_integer(last, "The end of a range")
    return (first[0], extent_between(first[0], last)) if first else (Literal(0, last.dtype), last)


def _domain(value: Any, dtype: Any = None) -> tuple[Expr, Expr]:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if not is_pair:
        return _bounds(to_expr(value), None, dtype)
    start, extent = _bounds(value[0], value[1], dtype)
    is_sum = value[1] == Binary("+", start, extent)
    return start, axis_extent(start, value[1]) if is_sum else extent


def _variable(dtype: str) -> Symbol:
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
    var = _variable(extent.dtype)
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
    bounds = [_domain(extent, dtype) for extent in extents]
    nest = [For(_variable(extent.dtype), start, extent, ()) for start, extent in bounds]
    return LoopFrame(nest, [loop.var for loop in nest])


# Blocks


def sblock(name: str = "") -> BlockFrame:
    """Opens a block."""
    return BlockFrame(_text(name, "A block's name"))


def init() -> InitFrame:
    """Opens the statements that run when every reduction axis is at its start."""
    return InitFrame()


def _add_axis(kind: Any, start: Expr, extent: Expr, value: Expr) -> Symbol:
    block = current_block("T.axis")
    current_body().require((start, extent, value), before=block)
    start, extent, value = promote(start, extent, value)
    var = _variable(value.dtype)
    block.axes.append(Axis(var, kind, start, extent, value))
    block.refuse_outer_loop()
    block.define(var)
    return var


def _axis(kind: str, dom: Any, binding: Any, dtype: Any = None) -> Symbol:
    if not isinstance(dtype, str | ScalarType | None):
        hint = "Write a range as a pair, as in T.axis.spatial((start, stop), value)."
        raise ParseError("An axis takes an extent and a value.", hint=hint)
    return _add_axis(kind, *_domain(dom), to_integer(binding, "The value of an axis"))


def _remap(kinds: str, bindings: Any, dtype: Any = None) -> Symbol | tuple[Symbol, ...]:
    """An axis for each loop variable, with the loop's range. S is spatial and R is a reduction."""
    if not isinstance(dtype, str | ScalarType | None):
        raise ParseError('The loop variables go in one list, as in T.axis.remap("SS", [i, j]).')
    listed = bindings if isinstance(bindings, tuple | list) else (bindings,)
    variables = without_operators(listed)
    if not isinstance(kinds, str) or set(kinds) - set("SR"):
        raise ParseError('The kinds of axes are written with S and R, as in "SSR".')
    if len(kinds) != len(variables):
        raise ParseError(f'"{kinds}" names {len(kinds)} axes, for {len(variables)} loops.')
    definers, axes = current_body().kernel.definers, []
    for letter, var in zip(kinds, variables, strict=True):
        frame = definers.get(var) if isinstance(var, Symbol) else None
        found = [x for x in frame.loops if x.var is var] if isinstance(frame, LoopFrame) else []
        if not found:
            hint = "Bind any other value with T.axis.spatial(extent, value)."
            raise ParseError(
                "T.axis.remap takes the variables of loops that count by one.", hint=hint
            )
        kind = "spatial" if letter == "S" else "reduce"
        axes.append(_add_axis(kind, found[0].start, found[0].extent, var))
    return axes[0] if len(axes) == 1 else tuple(axes)


axis = SimpleNamespace(
    spatial=partial(_axis, "spatial"),
    reduce=partial(_axis, "reduce"),
    opaque=partial(_axis, "opaque"),
    S=partial(_axis, "spatial"),
    R=partial(_axis, "reduce"),
    remap=_remap,
)


def where(predicate: Any) -> None:
    """The block runs only where `predicate` holds."""
    block, condition = current_block("T.where"), to_condition(predicate)
    current_body().require((condition,), before=block)
    block.set_once("where", condition)


def _declare_regions(part: str, *regions: Any) -> None:
    block = current_block(f"T.{part}")
    listed = regions[0] if len(regions) == 1 and isinstance(regions[0], tuple | list) else regions
    declared: tuple[Region, ...] = tuple(map(to_region, listed))
    axes = [axis.var for axis in block.axes]
    parts = (part for region in declared for part in region_parts(region))
    current_body().require(parts, before=block, besides=axes)
    block.set_once(part, declared)


reads = partial(_declare_regions, "reads")
writes = partial(_declare_regions, "writes")


def sblock_attr(attrs: Mapping[str, Any]) -> None:
    """Attaches attributes to the block."""
    if isinstance(attrs, Mapping):  # this one lists buffers, as a hint to TVM's tuner
        attrs = {key: value for key, value in attrs.items() if key != "layout_free_placeholders"}
    add_attributes(current_block("T.sblock_attr").attrs, attrs)


# Other statements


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
    notes = {_text(key, "An attribute's key"): note(value) for key, value in pairs}
    if "thread_extent" in notes or "virtual_thread" in notes:
        raise ParseError("Launching threads is not supported.", hint="Loop with T.thread_binding.")
    return AttributeFrame(note(subject), notes)


def bind(value: Any, type_annotation: Any = None, *, plain: bool = False) -> Symbol:
    """A name for a value, which is computed once."""
    expr = to_expr(value) if type_annotation is None else cast(value, type_annotation)
    frame, var = current_body(), _variable(expr.dtype)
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
    frame, text = current_body(), _text(message, "An assertion's message")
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
