"""Which loops to vectorize: the innermost of each block, if its iterations are independent."""

from collections.abc import Iterator

from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, For, Store
from explorer.rewrite.remarks import Reason
from explorer.schedule.dependence import dependences
from explorer.schedule.rules.base import Decision, Target, refusal, size_of
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import LoopHandle
from explorer.schedule.tree import symbols_of

WHOLE = Reason(
    "independent",
    "The {size} iterations of `{loop}` are independent, and run in {lanes}-lane vectors.",
)
IN_PIECES = Reason(
    "independent",
    "The iterations of `{loop}` are independent, and run {size} at a time in {lanes}-lane vectors.",
)
DEPENDENT = Reason("dependence", "It stays serial: {words}.")
REFUSED = Reason("not legal", "{reason}")

WIDEST = 8  # registers; a longer loop is cut into pieces
PIECE = 2  # registers; two independent chains keep the processor busy through a long formula


def vectorize(sch: Schedule, target: Target) -> Iterator[Decision]:
    seen: set[For] = set()
    for block in sch.get_blocks():
        loops = [loop for loop in sch.get_loops(block) if size_of(sch.get(loop)) > 1]
        if not loops or any(sch.get(loop).kind == "vectorized" for loop in loops):
            continue
        node, subject = sch.get(loops[-1]), sch.get(block)
        inside = list(all_statements(node.body))
        stored = [s.buffer.dtype for s in inside if isinstance(s, Store)]
        is_innermost = not any(
            isinstance(s, Alloc) or (isinstance(s, For) and size_of(s) > 1) for s in inside
        )
        if node.kind != "serial" or not is_innermost or not stored or node in seen:
            continue
        seen.add(node)

        if dependence := next(dependences(sch.tree, [node]), None):
            yield Decision("kept", subject, DEPENDENT(words=dependence.words))
            continue
        lanes, size = min(map(target.lanes, stored)), size_of(node)
        if size <= WIDEST * lanes and not symbols_of(node.extent):
            reason, why = (
                refusal(_whole, sch, loops[-1], lanes),
                WHOLE(loop=node.var.name, size=size, lanes=lanes),
            )
        else:
            reason = refusal(_in_pieces, sch, loops[-1], PIECE * lanes)
            why = IN_PIECES(loop=node.var.name, size=PIECE * lanes, lanes=lanes)
        if reason:
            yield Decision("kept", subject, REFUSED(reason=reason))
        else:
            yield Decision("vectorized", subject, why, f"{lanes} lanes")


def _whole(sch: Schedule, loop: LoopHandle, lanes: int) -> None:
    size = int(size_of(sch.get(loop)))
    if size % lanes == 0 and size.bit_count() > 1:  # LLVM keeps only powers of two in registers
        registers, loop = sch.split(loop, [None, lanes])
        sch.unroll(registers)
    sch.vectorize(loop)


def _in_pieces(sch: Schedule, loop: LoopHandle, size: int) -> None:
    _, piece = sch.split(loop, [None, size])
    sch.vectorize(piece)
