"""Counted loops that can be interrupted.

Each thread has *fuel*, roughly in instructions. When that runs out it polls: for Ctrl-C, for a
failure on another thread, and to call in workers. Innermost loops pay for many iterations at once,
and short loops leave paying to the loop around them.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache

from explorer.codegen import abi
from explorer.codegen.arithmetic import binary
from explorer.codegen.control import branch, thread_field
from explorer.codegen.emitter import Emitter, Sweep
from explorer.codegen.integers import instruction
from explorer.codegen.values import Value, constant
from explorer.ir.loop_walk import all_statements, bodies_in, parts_of
from explorer.ir.loops import CallKernel, For, Return, Statement, Statements
from explorer.ir.scalar import Binary, Cast, Expr, Intrinsic, Literal
from explorer.symbolic import Dim, Symbol

# The most work that goes unpaid for until the loop around it pays, and that is paid for at once.
_SMALL = 2**17
_STRIP = 2**22
_HEAVY = 2**12  # work in an iteration, beside which an `_opaque` counter costs nothing
_FEW = (4, 32)  # numbers of iterations that are worth trying to prove
# The most work in a loop that keeps up with memory: for one iteration, and for one element.
_LIGHT, _LIGHT_PER_ELEMENT = 2**10, 2**4


def most_trips(extent: Expr) -> int | None:
    match extent:
        case Literal(count):
            return max(int(count), 0)
        case Cast("int64", operand):
            return most_trips(operand)
        case Binary("min", left, right):
            return min((n for n in map(most_trips, (left, right)) if n is not None), default=None)
    return None


def returns(loop: For) -> bool:
    return any(isinstance(statement, Return) for statement in all_statements(loop.body))


@lru_cache(maxsize=256)  # each loop around it asks again
def work_of(body: Statements) -> tuple[int, bool]:
    """The work in `body` that does not pay for itself, and whether that is all of its work."""
    total, is_all = 0, True
    for statement in body:
        parts = parts_of(statement)
        total += 1 + len(parts) // 4 + 12 * sum(isinstance(part, Intrinsic) for part in parts)
        is_all &= not isinstance(statement, CallKernel)
        for inner in bodies_in(statement):
            work, is_complete = work_of(inner)
            if isinstance(statement, For):
                trips = most_trips(statement.extent)
                if trips and statement.kind == "vectorized":
                    trips = -(-trips // 4)
                is_complete = is_complete and trips is not None and trips * work <= _SMALL
                work = work * (trips or 0) if is_complete else 0
            total, is_all = total + work, is_all and is_complete
    return total, is_all


def spend(e: Emitter, fuel: Value) -> None:
    code, tank = e.code, thread_field(e, abi.THREAD_FUEL)
    before = code.define("i64", f"load i64, ptr {tank}", "fuel")
    after = code.define("i64", f"sub i64 {before}, {fuel.ref}", "fuel")
    code.write(f"store i64 {after}, ptr {tank}")
    poll, going = code.fresh("poll"), code.fresh("ok")
    code.branch(code.define("i1", f"icmp sge i64 {after}, 0", "fueled"), going, poll, likely=True)
    code.start(poll)
    stops = code.define("i1", code.call("i1", "explorer.poll", "ptr %thread"), "stop")
    code.branch(stops, code.function.done, going)
    code.start(going)


def if_any(e: Emitter, count: Value, then: Callable[[], None]) -> None:
    """Runs `then` if `count` is positive. That is tested only if it cannot be proved."""
    if e.prover.proves(e.integers.exact(count) - 1):
        then()
    else:
        branch(e, binary(e, ">", count, constant(0)), then, None)


@contextmanager
def counting(e: Emitter, name: str, first: Value, end: Value, step: int = 1) -> Iterator[Value]:
    """A bare loop. `first` must be below `end`, or it would never stop."""
    code = e.code
    before, top, after = (code.fresh(f"{part}.{name}") for part in ("before", "for", "end"))
    preheader = code.gap()
    code.jump(before)
    code.start(before)
    code.jump(top)
    code.start(top)
    phi = code.gap()
    with code.repeated(preheader), e.scope():
        index = Value(code.fresh(name, "i64"), "int64")
        yield index
        following = code.define("i64", f"add nuw {index}, {step}", f"{name}.next")
        sources = f"[{first.ref}, {before}], [{following}, {code.function.label}]"
        code.write(f"{index.ref} = phi i64 {sources}", phi)
        # Given a test for equality, LLVM can drop the counter, and test an address instead.
        test = f"icmp {'ne' if step == 1 else 'ult'} i64 {following}, {end.ref}"
        code.branch(code.define("i1", test, "more"), top, after)
    code.start(after)


def repeat(
    e: Emitter,
    loop: For,
    trips: Value,
    body: Callable[[Value], None],
    share: tuple[Value, Value] | None = None,
    around: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> None:
    """Call `body` with a counter that runs up to `trips`, which is positive, or over a `share`.

    `around` is entered after the loop is paid for, so that no register is in use during a poll.
    """
    code, name, count = e.code, loop.var.name, e.integers.exact(trips)
    first, end = share or (constant(0), trips)
    work, is_innermost = work_of(loop.body)

    # In a branch such as `if n <= 512`, a loop may be short though its extent does not say so.
    most = None if share else next((n for n in _FEW if e.prover.proves(n - count)), None)

    def is_left_unpaid(each: int) -> bool:
        """Leaves paying to the loop around, if this one is short."""
        if most is None or most * each > _SMALL:
            return False
        e.unpaid += most * each
        return True

    def run(first: Value, end: Value) -> None:
        with around(), counting(e, name, first, end) as index:
            payment, outer_debt, e.unpaid = code.gap(), e.unpaid, 0
            if not is_innermost:  # paying may add blocks, so the body starts one of its own
                code.jump(paid := code.fresh("paid"))
                code.start(paid)
            is_seldom_stepped = (share and not is_innermost) or work >= _HEAVY
            is_hidden = is_seldom_stepped and isinstance(count, int)
            counter = e.integers.counter(_opaque(e, index) if is_hidden else index, count)
            assert isinstance(counter.dim, Symbol)
            sweep = Sweep(counter.dim, count, code.nesting, code.function.label)
            with e.scope(sweep=None if returns(loop) else sweep):
                body(counter)
            owed, e.unpaid = work + e.unpaid, outer_debt
            if not is_innermost and not is_left_unpaid(owed):
                with code.filling(payment):
                    spend(e, constant(owed))

    def pay_and_run(first: Value, end: Value) -> None:
        spend(e, instruction(code, "mul", instruction(code, "sub", end, first), constant(work)))
        run(first, end)

    length = max(_STRIP // max(work, 1), 1)

    def in_strips() -> None:
        with counting(e, f"{name}.strip", first, end, length) as start:
            stop = code.intrinsic("umin", instruction(code, "add", start, constant(length)), end)
            pay_and_run(start, stop)

    # A short loop leaves paying to the loop around it; but a share must pay, to call in workers.
    if not is_innermost or (not share and work_of((loop,))[1]) or is_left_unpaid(work):
        run(first, end)
    elif e.prover.bounds(count).high * work <= _STRIP:
        pay_and_run(first, end)
    elif _is_one_pass(e, loop, count, work):
        is_short = code.compute("bool", 1, f"icmp ule {end}, {length}", "short")
        branch(e, is_short, lambda: pay_and_run(first, end), in_strips, likely=True)
    else:
        in_strips()


def _opaque(e: Emitter, index: Value) -> Value:
    """Hides that `index` steps evenly, or LLVM would spend long on saving a few multiplications."""
    slot = f"ptr {e.code.stack('i64', 'counter')}"
    e.code.write(f"store volatile {index}, {slot}")
    return Value(e.code.define("i64", f"load volatile i64, {slot}", "counter"), "int64")


def _is_one_pass(e: Emitter, loop: For, trips: Dim, work: int) -> bool:
    """Whether this is light vector code, with a tile in registers, along one axis of a buffer.

    Strips would slow it down if the axis turns out to be short, so it is written without them too.
    """
    memories = list(e.buffers.values())
    has_tile = any(memory.private_to is e.code.function for memory in memories)
    if isinstance(trips, int) or work > _LIGHT or not has_tile:
        return False
    elements = (trips - 1) * max(work // _LIGHT_PER_ELEMENT, 1)  # the fewest that justify the work
    statements = list(all_statements((loop,)))
    calls = (part for s in statements for part in parts_of(s) if isinstance(part, Intrinsic))
    return (
        any(map(_is_in_vectors, statements))
        and all(call.name in ("exp", "fma") and call.dtype == "float32" for call in calls)
        and any(e.prover.proves(size - elements) for m in memories for size in m.shape)
    )


def _is_in_vectors(loop: Statement) -> bool:
    return isinstance(loop, For) and (loop.kind == "vectorized" or "partial_totals" in loop.attrs)
