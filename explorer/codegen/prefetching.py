"""Prefetching: memory is kept busy while a kernel computes on what it already has.

A prefetch never fails, wherever it points.
"""

from explorer.codegen.addresses import address
from explorer.codegen.emitter import Emitter
from explorer.codegen.values import size_of
from explorer.ir.scalar import Buffer
from explorer.symbolic import Dim

_CACHE_LINE = 64


def prefetch_beyond(e: Emitter, buffer: Buffer, first: Dim) -> None:
    """Asks for what lies ahead of this vector, and half as far ahead in outputs of its shape."""
    (rows, lines), memory = e.prefetch, e.buffers[buffer]
    if not (rows or lines) or not memory.is_constant or e.code.is_gpu:
        return
    outputs = [x for x in e.outputs if e.buffers[x].shape == memory.shape]
    if rows and memory.shape[-2:-1] not in ((), (1,)):
        count, stride = rows, memory.strides[-2]
    elif lines and outputs:
        count, stride = lines, _CACHE_LINE // size_of(buffer.dtype)
    else:
        return
    _fetch(e, buffer, first + count * stride, is_write=False)
    for output in outputs:
        _fetch(e, output, first + count // 2 * stride, is_write=True)


def _fetch(e: Emitter, buffer: Buffer, first: Dim, is_write: bool) -> None:
    assert e.lanes
    if (buffer, first) not in e.lanes.prefetched:
        e.lanes.prefetched.add((buffer, first))
        for lane in range(0, e.lanes.count, _CACHE_LINE // size_of(buffer.dtype)):
            at = address(e, buffer, e.buffers[buffer], first + lane)
            args = (f"ptr {at}", f"i32 {int(is_write)}", "i32 3", "i32 1")
            e.code.write(e.code.call("void", "llvm.prefetch.p0", *args))
