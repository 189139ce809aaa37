"""A parallel loop that ends in one marked `parallel_in_parts`: threads share parts of both.

    for panel in parallel(3):            Two threads take one and a half panels each.
        packed = ...                     Both pack the middle one, in scratch of their own.
        for rows in range(m): ...

Each outer iteration is cut into up to 16 parts, which divide the inner loop evenly. What precedes
that loop is its *set-up*. A thread runs that whenever it comes to a new outer iteration.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace

from explorer.codegen.arithmetic import binary
from explorer.codegen.control import branch
from explorer.codegen.counting import repeat
from explorer.codegen.emitter import Emitter, Parts
from explorer.codegen.expressions import can_fail, evaluate_as
from explorer.codegen.integers import instruction
from explorer.codegen.parallel import in_parallel
from explorer.codegen.values import Value, constant
from explorer.codegen.vectors import Iteration
from explorer.ir.loop_walk import all_statements, buffers_read, symbols_of
from explorer.ir.loops import Alloc, Block, For, IfElse, Let, Store
from explorer.ir.scalar import Buffer
from explorer.symbolic import Symbol

_MOST_PARTS = 16
_MOST_TRIPS = 2**58  # no run gets further, and so the parts can be counted

_IS_NEW = Symbol("is_new", "bool")


def has_repeatable_setup(loop: For, place: Callable[[Buffer], Hashable] = id) -> bool:
    """Whether the body, but for its last loop, only fills scratch from what that loop leaves alone.

    `place` is the same for buffers that overlap.
    """
    if not loop.body or not isinstance(loop.body[-1], For):
        return False
    setup, inner = (list(all_statements(part)) for part in (loop.body[:-1], loop.body[-1:]))
    if not all(isinstance(s, Alloc | Let | For | Block | IfElse | Store) for s in setup + inner):
        return False
    scratch = {place(s.buffer) for s in setup if isinstance(s, Alloc)}
    filled = {place(s.buffer) for s in setup if isinstance(s, Store)}
    used = {place(buffer) for s in (*setup, inner[0]) for buffer in buffers_read(s)}
    written = {place(s.buffer) for s in inner if isinstance(s, Store)}
    # A `Let` is evaluated in every part, and must not see what the later set-up has left.
    named = {place(x) for s in loop.body if isinstance(s, Alloc | Let) for x in buffers_read(s)}
    return filled <= scratch and written.isdisjoint(scratch | used) and named.isdisjoint(scratch)


def can_share_parts(e: Emitter, loop: For) -> bool:
    def place(buffer: Buffer) -> Hashable:
        return e.buffers[buffer].pointer if buffer in e.buffers else buffer

    is_marked = any(isinstance(last, For) and last.is_in_parts for last in loop.body[-1:])
    return is_marked and not e.program.may_alias and has_repeatable_setup(loop, place)


def with_setup_guarded(loop: For) -> For:
    *setup, inner = loop.body
    guarded = (
        s if isinstance(s, Alloc | Let) else IfElse(_IS_NEW, (s,), id=s.id, span=s.span)
        for s in setup
    )
    return replace(loop, body=(*guarded, inner))


def in_parts(e: Emitter, loop: For, trips: Value, iteration: Iteration) -> None:
    """`loop` has its set-up guarded."""
    code, inner = e.code, loop.body[-1]
    assert isinstance(inner, For)
    parts = _how_many(e, inner)

    def work(first: Value, end: Value) -> None:
        def outer(counter: Value) -> None:
            latest = code.stack("i64", "latest")  # the iteration that this body's scratch is for
            code.write(f"store i64 -1, ptr {latest}", code.function.prologue)
            before = Value(code.define("i64", f"load i64, ptr {latest}", "latest"), "int64")
            code.write(f"store {counter}, ptr {latest}")
            e.symbols[_IS_NEW] = instruction(code, "icmp ne", before, counter)

            start = instruction(code, "mul", counter, parts)
            low = code.intrinsic("smax", instruction(code, "sub", first, start), constant(0))
            high = code.intrinsic("smin", instruction(code, "sub", end, start), parts)
            with e.scope(parts=Parts(inner, low, high, parts)):
                iteration(counter)

        last = instruction(code, "udiv", instruction(code, "sub", end, constant(1)), parts)
        share = instruction(code, "udiv", first, parts), instruction(code, "add", last, constant(1))
        repeat(e, loop, trips, outer, share)

    counted = code.intrinsic("umin", trips, constant(_MOST_TRIPS))
    in_parallel(e, instruction(code, "mul", counted, parts), work)


def _how_many(e: Emitter, inner: For) -> Value:
    """No part should be empty, or a thread might run the set-up for nothing."""
    parts = constant(_MOST_PARTS)
    is_known = all(x in e.symbols for x in symbols_of(inner.extent))
    if not is_known or can_fail(e, inner.extent):
        return parts
    trips = evaluate_as(e, inner.extent, "int64")
    return binary(e, "max", binary(e, "min", trips, parts), constant(1))


def run_own_parts(e: Emitter, inner: For, trips: Value, iteration: Iteration) -> None:
    """The iterations of the inner loop that fall in the parts that this thread has claimed."""
    code, own = e.code, e.parts
    assert own
    each, extra = (instruction(code, name, trips, own.out_of) for name in ("udiv", "urem"))

    def start_of(part: Value) -> Value:
        whole, left = (instruction(code, "mul", count, part) for count in (each, extra))
        return instruction(code, "add", whole, instruction(code, "udiv", left, own.out_of))

    first, end = start_of(own.first), start_of(own.end)
    has_any = instruction(code, "icmp ult", first, end)
    branch(e, has_any, lambda: repeat(e, inner, trips, iteration, (first, end)), None)
