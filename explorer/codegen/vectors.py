"""Vectorized loops: the body is written once, on values that hold several iterations.

That interleaves the iterations, which is safe if none touches what another writes. We write the
vector code first and look at the accesses that it made. If they are not plainly apart, we take
the code back.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from explorer.codegen.arithmetic import binary
from explorer.codegen.control import choose
from explorer.codegen.counting import counting, if_any, repeat
from explorer.codegen.emitter import Emitter, Lanes, NotVectorizable
from explorer.codegen.values import Value, constant
from explorer.ir import dtypes
from explorer.ir.loop_walk import all_statements, buffers_read
from explorer.ir.loops import Alloc, Block, CallKernel, For, Let, Return, Store, View
from explorer.ir.scalar import Binary
from explorer.symbolic import Dim, Symbol, symbols_in

_MOST_REGISTERS = 8  # in one value
_MOST_LANES = 128
_PIECES = 4

Iteration: TypeAlias = Callable[[Value], None]  # writes the body, given the counter


def try_vectors(e: Emitter, loop: For, trips: Value, iteration: Iteration) -> bool:
    """Write `loop` with vectors; or, if that is not safe, write nothing and return False."""
    return _only_computes(loop) and attempt(e, lambda: _in_vectors(e, loop, trips, iteration))


@lru_cache(maxsize=256)  # each unrolled copy asks again
def _only_computes(loop: For) -> bool:
    statements = all_statements(loop.body)
    return not any(isinstance(s, (Alloc, View, CallKernel, Return)) for s in statements)


def attempt(e: Emitter, write: Callable[[], None]) -> bool:
    """Call `write`, and take its code back if it finds that vectors will not do."""
    if e.lanes or e.program.may_alias:
        return False
    try:
        with e.code.tentative(), e.scope():
            write()
    except NotVectorizable:
        return False
    return True


def in_lanes(
    e: Emitter,
    first: Value,
    count: int,
    iteration: Iteration,
    end: Value | None = None,
    is_tail: bool = False,
    ragged: tuple[Block, Callable[[], None]] | None = None,
) -> Lanes:
    """Run `count` iterations at once. Those from `end` on are masked off."""
    lane = e.integers.lane(count)
    assert isinstance(lane.dim, Symbol)
    lanes = Lanes(count, lane.dim, ragged=ragged)
    # An all-true mask makes `choose` leave out the fast path, which a tail seldom takes.
    is_short = is_tail and end is not None and not isinstance(end.dim, int)
    with e.scope(
        lanes=lanes, mask=e.code.spread(constant(True, "bool"), count) if is_short else None
    ):
        counter = lane if first.dim == 0 else binary(e, "+", first, lane)
        if end:
            choose(e, binary(e, "<", counter, end), lambda: iteration(counter))
        else:
            iteration(counter)
    if not all(_keeps_lanes_apart(e, lanes, pointer) for pointer in lanes.written):
        raise NotVectorizable
    return lanes


def _keeps_lanes_apart(e: Emitter, lanes: Lanes, pointer: str) -> bool:
    """Whether all accesses share an index that differs by lane, whatever the loops inside do."""

    def separates(dim: Dim) -> bool:
        first, step = e.integers.as_ramp(dim, lanes.symbol) or (0, 0)
        is_fixed = not any(symbol.serial > lanes.symbol.serial for symbol in symbols_in(first))
        return isinstance(step, int) and step != 0 and is_fixed

    return any(separates(dim) for _, dim in lanes.indices[pointer])


def _in_vectors(e: Emitter, loop: For, trips: Value, iteration: Iteration) -> None:
    def vector(first: Value, count: int, end: Value | None = None, is_tail: bool = False) -> None:
        if count == 1:
            with e.scope():
                iteration(first)
        else:
            in_lanes(e, first, count, iteration, end, is_tail)

    width = constant(lanes := register_lanes(e, loop))
    count = e.integers.exact(trips)
    most = e.prover.bounds(count).high
    if count == _PIECES * lanes and (block := _guarded_block(loop)):
        # Masks are slow, so only the register in which the guard starts to fail gets one.

        def by_registers() -> None:
            with e.scope(lanes=None), counting(e, "piece", constant(0), constant(_PIECES)) as i:
                vector(binary(e, "*", e.integers.counter(i, _PIECES), width), lanes)

        in_lanes(e, constant(0), _PIECES * lanes, iteration, ragged=(block, by_registers))
        return None
    is_tail = isinstance(loop.extent, Binary) and loop.extent.op == "%"
    is_tail &= not isinstance(count, int)
    if is_tail and most > lanes and not e.program.machine.has_masks and _is_repeatable(e, loop):
        return _overlapping_tail(e, loop, trips, iteration, lanes)
    if is_tail and most < 2 * lanes:
        return vector(constant(0), 1 << int(most).bit_length(), trips, is_tail)
    if not is_tail and most <= min(lanes * _MOST_REGISTERS, _MOST_LANES):
        return vector(constant(0), int(most), None if isinstance(count, int) else trips)

    whole = binary(e, "//", trips, width)
    if_any(
        e, whole, lambda: repeat(e, loop, whole, lambda i: vector(binary(e, "*", i, width), lanes))
    )
    done = binary(e, "*", whole, width)
    if not isinstance(left := e.integers.exact(binary(e, "%", trips, width)), int):
        vector(done, lanes, trips, is_tail=True)
    elif left:
        vector(done, left)


def _overlapping_tail(
    e: Emitter, loop: For, trips: Value, iteration: Iteration, lanes: int
) -> None:
    """Spares a slow masked store: the last vector steps back over the one before, if it has one."""
    width = constant(lanes)

    def whole_vectors() -> None:
        last = binary(e, "-", trips, width)
        vectors = binary(e, "//", binary(e, "+", trips, constant(lanes - 1)), width)

        def each(i: Value) -> None:
            in_lanes(e, binary(e, "min", binary(e, "*", i, width), last), lanes, iteration)

        repeat(e, loop, vectors, each)

    def masked() -> None:
        in_lanes(e, constant(0), lanes, iteration, trips, is_tail=True)

    choose(e, binary(e, ">=", trips, width), whole_vectors, masked)


def _is_repeatable(e: Emitter, loop: For) -> bool:
    """Whether an iteration may run twice, because the loop reads nothing that it writes."""
    statements = list(all_statements(loop.body))
    written = {e.memory_of(s.buffer).pointer for s in statements if isinstance(s, Store)}
    return written.isdisjoint(e.memory_of(x).pointer for s in statements for x in buffers_read(s))


def _guarded_block(loop: For) -> Block | None:
    *before, last = loop.body or (None,)
    is_alone = all(isinstance(statement, Let) for statement in before)
    return last if is_alone and isinstance(last, Block) and last.where is not None else None


def register_lanes(e: Emitter, loop: For) -> int:
    """How many of the widest elements that the loop touches fill a register."""
    return e.program.machine.vector_bits // _widest_bits(loop)


@lru_cache(maxsize=256)
def _widest_bits(loop: For) -> int:
    statements = list(all_statements(loop.body))
    touched = [s.buffer for s in statements if isinstance(s, Store)]
    touched += [buffer for s in statements for buffer in buffers_read(s)]
    return max([32, *(dtypes.bits(buffer.dtype) for buffer in touched)])
