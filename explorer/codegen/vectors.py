"""Vectorized loops: the body is written once, on values that hold several iterations.

That interleaves the iterations, which is safe if none touches what another writes. We write the
vector code first and look at the accesses that it made. If they are not plainly apart, we take
the code back.
"""

from collections.abc import Callable

from explorer.codegen.arithmetic import binary
from explorer.codegen.control import choose
from explorer.codegen.counting import parts_of, repeat
from explorer.codegen.emitter import Emitter, Lanes, NotVectorizable
from explorer.codegen.values import Value, constant
from explorer.ir import dtypes
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, CallKernel, For, Return, Store, View
from explorer.ir.scalar import Load
from explorer.symbolic import Symbol

_MOST_REGISTERS = 8  # in one value
_MOST_LANES = 128


def try_vectors(e: Emitter, loop: For, trips: Value, iteration: Callable[[Value], None]) -> bool:
    """Write `loop` with vectors; or, if that is not safe, write nothing and return False."""
    statements = all_statements(loop.body)
    if any(isinstance(s, Alloc | View | CallKernel | Return) for s in statements):
        return False
    if e.lanes or e.program.may_alias:
        return False
    function = e.code.function
    written, label = len(function.body), function.label
    try:
        with e.code.scope(), e.scope():
            _in_vectors(e, loop, trips, iteration)
    except NotVectorizable:
        del function.body[written:]
        function.label = label
        return False
    return True


def _in_vectors(e: Emitter, loop: For, trips: Value, iteration: Callable[[Value], None]) -> None:
    def vector(first: Value, count: int, ragged: bool) -> None:
        if count == 1:
            with e.scope():
                return iteration(first)
        numbers = Value(f"<{', '.join(f'i64 {i}' for i in range(count))}>", "int64", count)
        lane = e.integers.named(numbers, 0, count - 1)
        assert isinstance(lane.dim, Symbol)
        lanes = Lanes(count, lane.dim)
        with e.scope(lanes=lanes):
            counter = lane if first.dim == 0 else binary(e, "+", first, lane)
            if ragged:
                choose(e, binary(e, "<", counter, trips), lambda: iteration(counter))
            else:
                iteration(counter)
        if not all(lanes.separators[pointer] for pointer in lanes.written):
            raise NotVectorizable

    width = constant(lanes := _register_lanes(e, loop))
    count = e.integers.exact(trips)
    most = e.prover.bounds(count).high
    if most <= min(lanes * _MOST_REGISTERS, _MOST_LANES):
        return vector(constant(0), int(most), ragged=not isinstance(count, int))

    whole = binary(e, "//", trips, width)
    choose(
        e,
        binary(e, ">", whole, constant(0)),
        lambda: repeat(e, loop, whole, lambda i: vector(binary(e, "*", i, width), lanes, False)),
    )
    done = binary(e, "*", whole, width)
    if isinstance(left := e.integers.exact(binary(e, "%", trips, width)), int):
        if left:
            vector(done, left, ragged=False)
    else:
        # An all-true mask makes `choose` leave out the fast path, which a tail never takes.
        with e.scope(mask=e.code.spread(constant(True, "bool"), lanes)):
            vector(done, lanes, ragged=True)


def _register_lanes(e: Emitter, loop: For) -> int:
    """How many of the widest elements that the loop touches fill a register."""
    widest = 32
    for statement in all_statements(loop.body):
        for access in (statement, *parts_of(statement)):
            if isinstance(access, Load | Store):
                widest = max(widest, dtypes.bits(access.buffer.dtype))
    return e.program.machine.vector_bits // widest
