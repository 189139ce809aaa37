"""Where buffers live: in parameters, on the stack, on the heap, or inside other buffers."""

import math
from collections.abc import Sequence

from explorer.codegen.arithmetic import binary, cast, logical
from explorer.codegen.bounds import check_range
from explorer.codegen.control import require
from explorer.codegen.emitter import Emitter, Memory
from explorer.codegen.expressions import evaluate_as
from explorer.codegen.integers import LARGEST_SIZE, instruction
from explorer.codegen.values import Value, constant, llvm_type, size_of, stored_as
from explorer.diagnostics import RunError
from explorer.ir.arithmetic import as_expr
from explorer.ir.loops import Region
from explorer.ir.scalar import Buffer
from explorer.symbolic import Dim, Symbol

_LARGEST_ON_STACK = 2048
_FRAME_BYTES = 16384  # so that the deepest recursion allowed fits a thread's stack


def sizes_of(e: Emitter, buffer: Buffer) -> list[Value]:
    return [evaluate_as(e, as_expr(dim), "int64") for dim in buffer.shape]


def dense_strides(shape: Sequence[Dim]) -> tuple[Dim, ...]:
    strides: list[Dim] = [1] * len(shape)
    for axis in reversed(range(1, len(shape))):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def dense(e: Emitter, pointer: str, sizes: list[Value], is_constant: bool = False) -> Memory:
    """A row-major array, whose sizes have been checked."""
    shape = tuple(map(e.integers.exact, sizes))
    for size in shape:
        e.prover.learn(size)
        e.prover.learn(LARGEST_SIZE - size)
    return Memory(pointer, shape, dense_strides(shape), is_constant=is_constant)


def bytes_of(buffer: Buffer, shape: Sequence[Dim | None]) -> int | None:
    known = [size for size in shape if isinstance(size, int) and 0 <= size <= LARGEST_SIZE]
    return math.prod(known) * size_of(buffer.dtype) if len(known) == len(shape) else None


def on_stack(e: Emitter, buffer: Buffer, shape: tuple[Dim, ...]) -> Memory | None:
    """Small scratch, which LLVM keeps in registers if its indices are constants."""
    code, function, size = e.code, e.code.function, bytes_of(buffer, shape)
    room = _FRAME_BYTES - function.stack_bytes - function.stack_bytes_above
    if size is None or size > min(_LARGEST_ON_STACK, room):
        return None
    function.stack_bytes += size
    type = f"[{size // size_of(buffer.dtype)} x {llvm_type(stored_as(buffer.dtype))}]"
    pointer = code.stack(type, buffer.name)
    # LLVM may delete a check on an undefined value, so even unwritten scratch needs one.
    args = (f"ptr {pointer}", "i8 0", f"i64 {size}", "i1 false")
    code.write(code.call("void", "llvm.memset.p0.i64", *args), function.prologue)
    return Memory(pointer, shape, dense_strides(shape), private_to=function)


def allocate(e: Emitter, buffer: Buffer) -> Memory:
    sizes = sizes_of(e, buffer)
    dims = tuple(map(e.integers.exact, sizes))
    if memory := on_stack(e, buffer, dims):
        return memory
    # It may move ahead of its loop, but not ahead of a check, which may be there to guard it.
    if not (e.sweep and e.sweep.label == e.code.function.label and e.is_steady(*dims)):
        return dense(e, _on_heap(e, buffer, sizes), sizes)
    with e.code.before_loop():
        pointer = _on_heap(e, buffer, [*map(e.integers.emit, dims)])
    return dense(e, pointer, sizes)


def _on_heap(e: Emitter, buffer: Buffer, sizes: list[Value]) -> str:
    code = e.code

    def impossible(*shape: int) -> str:
        shown = shape if len(shape) == len(sizes) else buffer.shape
        why = "a size is negative" if min(shape, default=0) < 0 else "there is not enough memory"
        return f"Cannot allocate `{buffer.name}` with shape {shown}: {why}."

    # Floats cannot wrap around, and they count exactly as far as any memory goes.
    fixed = bytes_of(buffer, [*map(e.integers.exact, sizes)]) or 0
    is_fixed = 0 < fixed <= LARGEST_SIZE
    total = constant(fixed if is_fixed else size_of(buffer.dtype), "float64")
    is_possible = constant(True, "bool")
    for size in () if is_fixed else sizes:
        in_range = instruction(code, "icmp ule", size, constant(LARGEST_SIZE))
        is_possible = logical(e, "and", is_possible, in_range)
        factor = code.compute("float64", 1, f"uitofp {size} to double")
        total = instruction(code, "fmul", total, factor)

    # The block outlives the loops around it, and is replaced only if a larger one is needed.
    block = code.stack("[2 x i64]", f"{buffer.name}.block")
    code.write(f"store [2 x i64] zeroinitializer, ptr {block}", code.function.prologue)
    code.write(
        code.call("void", "explorer.release", "ptr %thread", f"ptr {block}"), code.function.epilogue
    )
    reserve = code.call("ptr", "explorer.reserve", "ptr %thread", f"ptr {block}", total)
    pointer = code.define("ptr", reserve, buffer.name)
    succeeded = code.compute("bool", 1, f"icmp ne ptr {pointer}, null")
    require(e, logical(e, "and", is_possible, succeeded), impossible, sizes[:8])
    return pointer


def view(e: Emitter, buffer: Buffer, region: Region) -> Memory:
    """The region must lie within its buffer, and have the shape that the view claims."""
    source, parent = region.buffer, e.memory_of(region.buffer)
    omitted = len(region.ranges) - len(buffer.shape)
    if omitted < 0 or len(region.ranges) != len(parent.shape) or buffer.dtype != source.dtype:
        message = f"`{buffer.name}` needs the dtype and rank of its region of `{source.name}`."
        raise RunError(message, e.span)

    offset, extents = parent.offset, []
    for axis, (first, count) in enumerate(region.ranges):
        start, extent = evaluate_as(e, first, "int64"), evaluate_as(e, count, "int64")
        check_range(e, source, axis, start, extent)
        offset = offset + e.integers.exact(start) * parent.strides[axis]
        extents.append(extent)

    for dim, extent in zip(buffer.shape, extents[omitted:], strict=True):
        if isinstance(dim, Symbol) and dim not in e.symbols:
            e.symbols[dim] = cast(e, extent, dim.dtype)
    sizes = [constant(1)] * omitted + sizes_of(e, buffer)
    for size, extent in zip(sizes, extents, strict=True):
        require(
            e,
            binary(e, "==", size, extent),
            lambda a, b: f"`{buffer.name}` has a size of {a} where its region has {b}.",
            (size, extent),
        )
    shape = tuple(map(e.integers.exact, sizes[omitted:]))
    return Memory(parent.pointer, shape, parent.strides[omitted:], offset, parent.is_constant)
