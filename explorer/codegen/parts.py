"""A parallel loop that ends in one marked `parallel_in_parts`: threads share parts of both.

    for panel in parallel(3):            Two threads take one and a half panels each.
        packed = ...                     Both pack the middle one, in scratch of their own.
        for rows in range(m): ...

Each outer iteration is cut into 16 parts, which divide the inner loop evenly. What comes before the
inner loop is its *set-up*. A thread runs that whenever it comes to a new outer iteration.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace

from explorer.codegen.control import branch
from explorer.codegen.counting import repeat
from explorer.codegen.emitter import Emitter
from explorer.codegen.integers import instruction
from explorer.codegen.parallel import in_parallel
from explorer.codegen.values import Value, constant
from explorer.codegen.vectors import Iteration
from explorer.ir.loop_walk import all_statements, buffers_read
from explorer.ir.loops import Alloc, Block, For, IfElse, Let, Store
from explorer.ir.scalar import Buffer
from explorer.symbolic import Symbol

_PARTS = 16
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

    def work(first: Value, end: Value) -> None:
        def outer(counter: Value) -> None:
            latest = code.stack("i64", "latest")  # the iteration that this body's scratch is for
            code.write(f"store i64 -1, ptr {latest}", code.function.prologue)
            before = Value(code.define("i64", f"load i64, ptr {latest}", "latest"), "int64")
            code.write(f"store {counter}, ptr {latest}")
            e.symbols[_IS_NEW] = instruction(code, "icmp ne", before, counter)
            start = _op(e, "mul", counter, _PARTS)
            low, high = (instruction(code, "sub", part, start) for part in (first, end))
            low, high = (
                code.intrinsic("smax", low, constant(0)),
                code.intrinsic("smin", high, constant(_PARTS)),
            )
            with e.scope(parts=(inner, low, high)):
                iteration(counter)

        last = _op(e, "add", end, _PARTS - 1)
        share = _op(e, "udiv", first, _PARTS), _op(e, "udiv", last, _PARTS)
        repeat(e, loop, trips, outer, share)

    total = _op(e, "mul", code.intrinsic("umin", trips, constant(_MOST_TRIPS)), _PARTS)
    in_parallel(e, total, work)


def run_own_parts(e: Emitter, inner: For, trips: Value, iteration: Iteration) -> None:
    """The iterations of the inner loop that fall in the parts that this thread has claimed."""
    assert e.parts
    each, extra = _op(e, "udiv", trips, _PARTS), _op(e, "urem", trips, _PARTS)

    def start_of(part: Value) -> Value:
        whole, left = (instruction(e.code, "mul", count, part) for count in (each, extra))
        return instruction(e.code, "add", whole, _op(e, "udiv", left, _PARTS))

    first, end = map(start_of, e.parts[1:])
    has_any = instruction(e.code, "icmp ult", first, end)
    branch(e, has_any, lambda: repeat(e, inner, trips, iteration, (first, end)), None)


def _op(e: Emitter, name: str, value: Value, number: int) -> Value:
    return instruction(e.code, name, value, constant(number))
