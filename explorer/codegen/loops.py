"""Loops, by kind. A loop that cannot be what its kind asks runs serially, with the same result."""

from explorer.codegen.arithmetic import binary, cast
from explorer.codegen.counting import if_any, repeat, returns
from explorer.codegen.emitter import Emitter, NotVectorizable
from explorer.codegen.expressions import evaluate_as
from explorer.codegen.outlining import in_own_function
from explorer.codegen.parallel import in_parallel
from explorer.codegen.parts import can_share_parts, in_parts, run_own_parts, with_setup_guarded
from explorer.codegen.registers import held_in_registers
from explorer.codegen.tails import whole_pieces_then_tail
from explorer.codegen.totals import try_totals
from explorer.codegen.unrolling import unroll
from explorer.codegen.values import Value
from explorer.codegen.vectors import Iteration, try_vectors
from explorer.ir.loops import For
from explorer.ir.scalar import Binary, Literal

_MOST_COPIES = 256


def emit_loop(e: Emitter, loop: For) -> None:
    if loop in e.apart and not e.lanes and e.copies == 1:
        return in_own_function(e, lambda: _emit_loop(e, loop))
    _emit_loop(e, loop)


def _emit_loop(e: Emitter, loop: For) -> None:
    if not _is_cut(e, loop) and (pieces := whole_pieces_then_tail(e, loop)):
        return e.run(pieces)
    trips, iteration = trips_and_iteration(e, loop)
    with e.scope():
        if_any(e, trips, lambda: _by_kind(e, loop, trips, iteration))


def trips_and_iteration(e: Emitter, loop: For) -> tuple[Value, Iteration]:
    """Evaluates the loop's range. A GPU's loops start in the same way."""
    extent = loop.extent
    if extent.dtype == "uint64":  # as an int64, a huge one would be negative, and nothing would run
        extent = Binary("min", extent, Literal(2**63 - 1, "uint64"))
    start, trips = evaluate_as(e, loop.start, loop.var.dtype), evaluate_as(e, extent, "int64")
    if trips.lanes > 1:
        raise NotVectorizable

    def iteration(counter: Value) -> None:
        e.symbols[loop.var] = cast(e, counter, loop.var.dtype)
        if start.dim != 0:
            e.symbols[loop.var] = binary(e, "+", start, e.symbols[loop.var])
        e.run(loop.body)

    return trips, iteration


def _by_kind(e: Emitter, loop: For, trips: Value, iteration: Iteration) -> None:
    count = e.integers.exact(trips)
    if _is_cut(e, loop):
        run_own_parts(e, loop, trips, iteration)
    elif isinstance(count, int) and (
        count == 1 or (loop.kind == "unroll" and count * e.copies <= _MOST_COPIES)
    ):
        with e.scope(copies=e.copies * count):
            unroll(e, loop, count, iteration)
    elif loop.kind == "parallel" and _may_fork(e, loop):
        if can_share_parts(e, loop):
            loop = with_setup_guarded(loop)
            in_parts(e, loop, *trips_and_iteration(e, loop))
        else:
            in_parallel(e, trips, lambda *share: repeat(e, loop, trips, iteration, share))
    elif loop.kind == "vectorized":
        with e.scope(contracts_updates=True):
            if not try_vectors(e, loop, trips, iteration):
                repeat(e, loop, trips, iteration)
    elif not ("partial_totals" in loop.attrs and try_totals(e, loop, trips, iteration)):
        repeat(e, loop, trips, iteration, around=lambda: held_in_registers(e, loop))


def _is_cut(e: Emitter, loop: For) -> bool:
    return e.parts is not None and e.parts.loop is loop


def _may_fork(e: Emitter, loop: For) -> bool:
    is_outermost = e.code.function is e.code.functions[0] and not e.lanes
    return is_outermost and not returns(loop)
