"""Keeping small scratch in registers for the length of a loop.

LLVM moves a stack buffer into registers only if *every* index into it is a constant. A tile of
accumulators is indexed by constants in the hot loop, but often by variables when it is copied
out. So the loop works on a copy of its own, which is then all constants.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from explorer.codegen.buffers import bytes_of, on_stack
from explorer.codegen.counting import most_trips
from explorer.codegen.emitter import Emitter, Memory
from explorer.ir.loop_walk import all_statements, parts_of, subexpressions
from explorer.ir.loops import Block, CallKernel, For, Let, Store
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.symbolic import Symbol


@contextmanager
def held_in_registers(e: Emitter, loop: For) -> Iterator[None]:
    def move(buffer: Buffer, target: Memory, source: Memory) -> None:
        size = f"i64 {bytes_of(buffer, source.shape)}"
        args = (f"ptr {target.pointer}", f"ptr {source.pointer}", size, "i1 false")
        e.code.write(e.code.call("void", "llvm.memcpy.p0.p0.i64", *args))

    copies: dict[Buffer, Memory] = {}
    if not e.lanes:
        for buffer in _updated_at_constants(e, loop):
            if copy := on_stack(e, buffer, e.buffers[buffer].shape):
                copies[buffer] = copy
                move(buffer, copy, e.buffers[buffer])
    with e.scope(pinned=e.pinned | copies.keys(), apart=set()) if copies else e.scope():
        for buffer, copy in copies.items():
            e.buffers[buffer] = copy
        yield
    for buffer, copy in copies.items():
        move(buffer, e.buffers[buffer], copy)


def _updated_at_constants(e: Emitter, loop: For) -> list[Buffer]:
    """The small buffers that `loop` writes, and whose indices unrolling makes constant."""
    candidates = [
        buffer
        for buffer, memory in e.buffers.items()
        if memory.private_to is e.code.function and buffer not in e.pinned
    ]
    if not candidates:
        return []
    fixed = {symbol for symbol, value in e.symbols.items() if isinstance(value.dim, int)}
    fixed.discard(loop.var)

    def is_fixed(expr: Expr) -> bool:
        return all(x in fixed for x in subexpressions(expr) if isinstance(x, Symbol | Load))

    written: set[Buffer] = set()
    excluded: set[Buffer] = set()
    for statement in all_statements(loop.body):
        match statement:
            case For(var, start, extent, _, kind):
                is_spread = kind in ("unroll", "vectorized") and most_trips(extent) is not None
                if is_fixed(start) and (is_spread or most_trips(extent) == 1):
                    fixed.add(var)
                else:
                    fixed.discard(var)
            case Let(var, value) if is_fixed(value):
                fixed.add(var)
            case Block():
                fixed.update(axis.var for axis in statement.axes if is_fixed(axis.value))
            case Store(buffer):
                written.add(buffer)
            case CallKernel(_, args):
                excluded.update(arg for arg in args if isinstance(arg, Buffer))
        for access in (statement, *parts_of(statement)):
            if isinstance(access, Load | Store) and not all(map(is_fixed, access.indices)):
                excluded.add(access.buffer)
    return [buffer for buffer in candidates if buffer in written and buffer not in excluded]
