"""Making buffers, and picking elements and regions from them."""

import math
from dataclasses import dataclass
from typing import Any

from explorer.diagnostics import ParseError, ShapeError
from explorer.ir.arithmetic import as_dim, as_expr
from explorer.ir.folding import extent_between
from explorer.ir.limits import check_rank
from explorer.ir.loops import Alloc, Region, Store, View
from explorer.ir.scalar import Buffer, Expr, Literal, Load
from explorer.script.ir_builder.tir_frames import BodyFrame, Handle, current_body
from explorer.script.sizes import to_size
from explorer.script.tir_scalars import cast, promote, to_dtype, to_expr, to_integer
from explorer.symbolic import Symbol, symbols_in
from explorer.te.scalar import Scalar


class IndexableBuffer(Buffer):
    """A buffer on which Python code that drives the builder can write `B[i] = A[i] + 1`."""

    __slots__ = ()
    __iter__ = None

    def __getitem__(self, index: Any) -> Scalar | Region:
        picked = pick(self, index)
        return Scalar(picked) if isinstance(picked, Load) else picked

    def __setitem__(self, index: Any, value: Any) -> None:
        buffer_store(self, value, index)


# What TVM's lowering notes on an allocation. We place buffers ourselves.
_PLACEMENT_HINTS = ("buffer_allocated_addr", "buffer_data_alignment")


def make_buffer(
    shape: Any,
    dtype: Any = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    *,
    scope: str = "global",
    align: int = 0,
    offset_factor: int = 0,
    layout: Any = "default",
    buffer_type: str = "default",
    annotations: Any = None,
) -> Buffer:
    """A nameless buffer. Ours are dense and own their memory, so other layouts are refused."""
    for key in annotations or ():
        if key not in _PLACEMENT_HINTS:
            raise ParseError(f"The annotation `{key}` on a buffer is not supported.")
    written = [x.expr if isinstance(x, Scalar) else x for x in _listed(shape)]
    check_rank(len(written))
    sizes = tuple(map(to_size, written))
    for size in sizes:
        if isinstance(size, int) and size < 0:
            raise ShapeError(f"A buffer cannot have the size {size}.")
    if data is not None:
        hint = "Name a part of another buffer with T.match_buffer(A[...], shape)."
        raise ParseError("A buffer with `data=` is not supported.", hint=hint)
    dense = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))] if strides else []
    if len(dense) != len(strides or ()) or not all(map(_may_be, strides or (), dense)):
        raise ParseError("`strides` other than those of a dense array are not supported.")
    if elem_offset is not None and not _may_be(elem_offset, 0):
        raise ParseError("An `elem_offset` other than 0 is not supported.")
    if layout not in ("default", None) or buffer_type not in ("default", ""):
        raise ParseError("A buffer with a `layout` or a `buffer_type` is not supported.")
    if not (isinstance(scope, str) and isinstance(align, int) and isinstance(offset_factor, int)):
        raise ParseError("`scope` is a string, and `align` and `offset_factor` are integers.")

    wide = (k for k, x in enumerate(written) if isinstance(x, Literal) and x.dtype == "int64")
    promises = tuple(p for p in (("align", align), ("offset_factor", offset_factor)) if p[1] > 0)
    return IndexableBuffer(
        "", sizes, to_dtype(dtype), scope or "global", int64_axes=frozenset(wide), promises=promises
    )


def _may_be(written: Any, actual: Any) -> bool:
    """Whether a stride or offset is ours, or is a new symbol that stands for whatever we use."""
    size = to_size(written)
    is_open = isinstance(size, Symbol) and size not in current_body().kernel.definers
    return bool(is_open or size == actual)


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


@dataclass(frozen=True, eq=False)
class BufferType:
    """`T.Buffer(...)`. It is checked when it becomes a parameter, where errors have a place."""

    args: tuple[Any, ...]
    keywords: dict[str, Any]


class _BufferTypes:
    """The type of a buffer parameter: `T.Buffer(shape, dtype)`, or `T.Buffer[shape, dtype]`."""

    def __call__(self, *args: Any, **keywords: Any) -> BufferType:
        return BufferType(args, keywords)

    def __getitem__(self, key: Any) -> BufferType:
        has_dtype = isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str)
        return self(*key) if has_dtype else self(key)


buffer_type = _BufferTypes()


def shape_of(buffer: Buffer) -> tuple[Expr | int, ...]:
    """The sizes, with the dtypes that they were written in."""
    return tuple(
        size if isinstance(size, int) and axis not in buffer.int64_axes else as_expr(size)
        for axis, size in enumerate(buffer.shape)
    )


def pick(buffer: Buffer, index: Any) -> Load | Region:
    """`buffer[index]`: an element, or a region if any index is a slice."""
    indices = _listed(index)
    if len(indices) != len(buffer.shape):
        counts = f"{len(buffer.shape)} dimensions, but is given {len(indices)} indices"
        hint = None if buffer.shape else f"Write {buffer.name}[()]."
        raise ShapeError(f"`{buffer.name}` has {counts}.", hint=hint)
    if any(isinstance(part, slice) for part in indices):
        return Region(buffer, tuple(map(_range, indices, shape_of(buffer))))
    return Load(buffer, tuple(to_integer(part, "An index") for part in indices))


def _range(index: Any, size: Any = None) -> tuple[Expr, Expr]:
    if not isinstance(index, slice):
        start = to_integer(index, "An index")
        return start, Literal(1, start.dtype)
    if index.step not in (None, 1):
        raise ParseError("A slice with a step is not supported.")
    ends = (0 if index.start is None else index.start, size if index.stop is None else index.stop)
    start, stop = promote(*(to_integer(end, "The end of a slice") for end in ends))
    return start, extent_between(start, stop)


def to_region(value: Any) -> Region:
    match value.expr if isinstance(value, Scalar) else value:
        case Region() as region:
            return region
        case Load(buffer, indices):
            return Region(buffer, tuple(map(_range, indices)))
        case Buffer() as buffer:
            return Region(buffer, tuple(_range(slice(None), size) for size in shape_of(buffer)))
    raise ParseError("Expected a part of a buffer, such as A[i, 0:4].")


def region_parts(region: Region) -> tuple[Buffer | Expr, ...]:
    return (region.buffer, *(end for bounds in region.ranges for end in bounds))


def buffer_store(buffer: Any, value: Any, indices: Any) -> None:
    """`buffer[indices] = value`. The value is cast to the buffer's dtype."""
    if not isinstance(buffer, Buffer):
        raise ParseError("Only the elements of a buffer can be assigned to.")
    target, frame = to_expr(pick(buffer, indices)), current_body()
    assert isinstance(target, Load)
    frame.require((buffer,))
    frame.emit(Store(buffer, target.indices, cast(value, buffer.dtype), span=frame.builder.span))


def allocate(buffer: Buffer, owner: BodyFrame, *, is_variable: bool = False) -> Buffer:
    frame = current_body()
    sizes = [symbol for size in buffer.shape for symbol in symbols_in(size)]
    frame.require(sizes)
    for size in sizes:
        if frame.kernel.definers[size].depth > owner.depth:
            message = f"This buffer belongs to the block around it, where `{size.name}` is unknown."
            raise ParseError(message, hint="T.alloc_buffer allocates where it is written.")
    owner.statements.append(Alloc(buffer, is_variable, span=frame.builder.span))
    owner.define(buffer)
    return buffer


def sblock_alloc_buffer(*args: Any, **keywords: Any) -> Buffer:
    """Scratch memory that belongs to the enclosing block, or else to the whole kernel."""
    frame = current_body()
    return allocate(make_buffer(*args, **keywords), frame.block or frame.kernel)


def alloc_buffer(*args: Any, **keywords: Any) -> Buffer:
    """Scratch memory that lasts to the end of the enclosing loop, branch, block or kernel."""
    return allocate(make_buffer(*args, **keywords), current_body())


def decl_buffer(shape: Any, dtype: Any = "float32", data: Any = None, **keywords: Any) -> Buffer:
    """The buffer behind the handle `data`, or else scratch memory."""
    if isinstance(data, Handle):
        return match_buffer(data, shape, dtype, **keywords)
    return alloc_buffer(shape, dtype, data, **keywords)


def match_buffer(param: Any, shape: Any = None, dtype: Any = None, **keywords: Any) -> Buffer:
    """The buffer behind a `T.handle` parameter, or a name for a region of another buffer."""
    frame = current_body()
    if not isinstance(param, Handle):
        return _view(frame, to_region(param), shape, dtype, keywords)
    if param not in frame.kernel.handles:
        raise ParseError(f"The handle `{param.name}` already has a buffer.")
    if shape is None:
        raise ParseError("T.match_buffer needs a shape for a handle.")
    buffer = make_buffer(shape, "float32" if dtype is None else dtype, **keywords)
    frame.kernel.params[frame.kernel.handles.pop(param)] = buffer
    frame.kernel.define_param(buffer)
    return buffer


def _view(frame: BodyFrame, region: Region, shape: Any, dtype: Any, keywords: Any) -> Buffer:
    source, extents = region.buffer, [extent for _, extent in region.ranges]
    keywords = {"scope": source.scope, **keywords}
    dtype = source.dtype if dtype is None else dtype
    buffer = make_buffer(extents if shape is None else shape, dtype, **keywords)
    if buffer.dtype != source.dtype:
        raise ShapeError(f"`{source.name}` holds {source.dtype}, not {buffer.dtype}.")
    padded = (1,) * (len(extents) - len(buffer.shape)) + buffer.shape
    if (actual := tuple(map(as_dim, extents))) != padded:
        raise ShapeError(f"The region has the shape {actual}, not {buffer.shape}.")
    frame.require((source,))
    frame.emit(View(buffer, region, span=frame.builder.span))
    frame.define(buffer)
    return buffer
