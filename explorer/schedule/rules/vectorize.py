"""Which loops to vectorize: the innermost of each block.

Its iterations must be independent, or else all add to one total. Loops that together walk straight
through memory are fused first, so that short rows fill whole vectors.
"""

import math
from collections.abc import Iterator

from explorer.codegen.elementary import FUNCTIONS
from explorer.ir.loop_walk import all_statements, loads_in, parts_in, parts_of, symbols_of
from explorer.ir.loops import Alloc, Block, For, Statement, Store
from explorer.ir.scalar import Intrinsic, Select
from explorer.rewrite.remarks import Reason
from explorer.schedule.accesses import Access, accesses_of
from explorer.schedule.dependence import dependences
from explorer.schedule.primitives.hints import ANNOTATION, update_in
from explorer.schedule.ranges import mentions
from explorer.schedule.rules.base import Decision, Target, power_of_two_from, refusal, size_of
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import LoopHandle
from explorer.schedule.tree import Tree
from explorer.symbolic import Dim, substitute

WHOLE = Reason(
    "independent",
    "The {size} iterations of `{loop}` are independent, and run in {lanes}-lane vectors.",
)
IN_PIECES = Reason(
    "independent",
    "The iterations of `{loop}` are independent, and run {size} at a time in {lanes}-lane vectors.",
)
IN_LANES = Reason(
    "partial totals",
    "Each step waits for the last, so `{loop}` keeps {count} partial totals, one in each lane.",
)
AHEAD = Reason(
    "long formula",
    "Its formula is too long for the processor to read ahead by itself, so its inputs are "
    "fetched {lines} cache lines early.",
)
STRIDED = Reason("dependence", "`{loop}` adds to one total, from elements that are not neighbours.")
SHORT = Reason("short", "Its total has only {size} elements, too few to share among lanes.")
DIVERGES = Reason("branches", "The lanes of `{loop}` would part ways at up to {count} choices.")
DEPENDENT = Reason("dependence", "It stays serial: {words}.")
REFUSED = Reason("not legal", "{reason}")

WIDEST = 8  # registers; a longer loop is cut into pieces
MOST_ACROSS = 48  # lanes in different rows; each needs an instruction of its own
MOST_CHOICES = 16  # each needs masks, and code for both of its sides
TOTALS = 4  # registers of partial totals; they hide the delay of each addition
FEWEST_IN_LANES = 8  # elements in a total; fewer gain little, and keep their written order
PIECE = 2  # registers in each piece
SLOW_PIECE = 4  # the same, for a function like exp, whose every step waits for the one before
LONG_STREAM, LINES_AHEAD = 2**18, 128  # elements; fewer are likely to be in a near cache


def vectorize(sch: Schedule, target: Target) -> Iterator[Decision]:
    seen: set[For] = set()
    for block in sch.get_blocks():
        loops = [loop for loop in sch.get_loops(block) if size_of(sch.get(loop)) > 1]
        if not loops or any(_is_vectorized(sch.get(loop)) for loop in loops):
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

        if (choices := _choices(sch.tree, inside, node)) > MOST_CHOICES:
            yield Decision("kept", subject, DIVERGES(loop=node.var.name, count=choices))
            continue
        lanes = min(map(target.lanes, stored))
        is_total = bool(update_in(sch.tree, node))
        if not is_total and (dependence := next(dependences(sch.tree, [node]), None)):
            yield Decision("kept", subject, DEPENDENT(words=dependence.words))
            continue
        if is_total and not any(_step(access, node) == 1 for access in _accesses(sch.tree, node)):
            yield Decision("kept", subject, STRIDED(loop=node.var.name))
            continue
        while len(loops) > 1 and _is_worth_fusing(
            sch.tree, sch.get(loops[-2]), sch.get(loops[-1]), lanes, is_total
        ):
            loops[-2:] = [sch.fuse(*loops[-2:])]
        node = sch.get(loops[-1])
        size = size_of(node)
        if is_total:
            yield _with_totals(sch, loops[-1], subject, lanes)
            continue
        if 1 < size <= lanes and symbols_of(node.extent):
            reason = refusal(_in_pieces, sch, loops[-1], power_of_two_from(size))
            why = WHOLE(loop=node.var.name, size=size, lanes=lanes)
        elif MOST_ACROSS < size <= WIDEST * lanes and _goes_across(sch.tree, node):
            reason = refusal(_in_pieces, sch, loops[-1], lanes)
            why = IN_PIECES(loop=node.var.name, size=lanes, lanes=lanes)
        elif size <= WIDEST * lanes and not symbols_of(node.extent):
            reason, why = (
                refusal(_whole, sch, loops[-1], lanes),
                WHOLE(loop=node.var.name, size=size, lanes=lanes),
            )
        else:
            piece = lanes * (SLOW_PIECE if size > WIDEST * lanes and _calls(inside) else PIECE)
            reason = refusal(_in_pieces, sch, loops[-1], piece)
            why = IN_PIECES(loop=node.var.name, size=piece, lanes=lanes)
        if reason:
            yield Decision("kept", subject, REFUSED(reason=reason))
            continue
        yield Decision("vectorized", subject, why, f"{lanes} lanes")
        if len(loops) == len(sch.tree.blocks) == 1 and size >= LONG_STREAM and _calls(inside):
            sch.prefetch(block, LINES_AHEAD, unit="line")
            yield Decision("prefetched", subject, AHEAD(lines=LINES_AHEAD))


def _is_vectorized(loop: For) -> bool:
    return loop.kind == "vectorized" or ANNOTATION in loop.attrs


def _choices(tree: Tree, statements: list[Statement], loop: For) -> int:
    """How many choices in these statements may go differently in neighbouring iterations."""
    count = 0
    for statement in statements:
        for part in parts_of(statement):
            if isinstance(part, Select) and part.lazy and not loads_in(part.condition):
                values = tree.place(statement).values
                dims = (values.get(symbol, symbol) for symbol in symbols_of(part.condition))
                count += any(dim is not None and mentions(dim, [loop.var]) for dim in dims)
    return count


def _calls(statements: list[Statement]) -> bool:
    """Whether these statements call one of the functions that are long formulas on vectors."""
    parts = parts_in(*statements)
    return any(
        isinstance(x, Intrinsic) and x.name in FUNCTIONS and x.dtype == "float32" for x in parts
    )


def _with_totals(sch: Schedule, loop: LoopHandle, block: Block, lanes: int) -> Decision:
    node = sch.get(loop)
    if (size := size_of(node)) < min(lanes, FEWEST_IN_LANES):
        return Decision("kept", block, SHORT(size=size))
    count = TOTALS * lanes if size >= 2 * TOTALS * lanes else lanes
    if size < lanes:
        count = power_of_two_from(size)
    if reason := refusal(sch.vectorize_reduction, loop, count):
        return Decision("kept", block, REFUSED(reason=reason))
    return Decision(
        "vectorized", block, IN_LANES(loop=node.var.name, count=count), f"{count} totals"
    )


def _is_worth_fusing(tree: Tree, outer: For, inner: For, lanes: int, is_total: bool) -> bool:
    """Whether the rows may end in part of a vector, and each follows the last in every buffer."""
    length = tree.place(inner).dim(inner.extent)
    if outer.body != (inner,) or outer.kind != "serial" or length is None:
        return False
    if any(symbol.signed for symbol in symbols_of(outer.extent, inner.extent)):
        return False  # a tile, whose size depends on the loops around it
    if not is_total and (
        (isinstance(length, int) and length % (PIECE * lanes) == 0)
        or tree.loops_around(inner) != tree.own_loops(inner)
        or any(dependences(tree, [outer, inner]))
    ):
        return False
    if any(isinstance(s, Block) and (s.where or s.init) for s in all_statements(inner.body)):
        return False
    steps = [(_step(access, outer), _step(access, inner)) for access in _accesses(tree, inner)]
    return all(pair in ((0, 0), (length, 1)) for pair in steps)


def _goes_across(tree: Tree, loop: For) -> bool:
    """Whether neighbouring iterations touch different rows of some buffer."""
    rows = (index for access in _accesses(tree, loop) for index in access.indices[:-1])
    return any(index is not None and mentions(index, [loop.var]) for index in rows)


def _accesses(tree: Tree, loop: For) -> Iterator[Access]:
    for statement in all_statements(loop.body):
        yield from accesses_of(statement, tree.place(statement))


def _step(access: Access, loop: For) -> Dim | None:
    """How many elements apart the accesses of neighbouring iterations are."""
    offset: Dim = 0
    for axis, index in enumerate(access.indices):
        if index is None:
            return None
        offset += index * math.prod(access.buffer.shape[axis + 1 :])
    step = substitute(offset, {loop.var: loop.var + 1}) - offset
    return None if mentions(step, [loop.var]) else step


def _whole(sch: Schedule, loop: LoopHandle, lanes: int) -> None:
    size = int(size_of(sch.get(loop)))
    if size % lanes == 0 and size.bit_count() > 1:  # LLVM keeps only powers of two in registers
        registers, loop = sch.split(loop, [None, lanes])
        sch.unroll(registers)
    sch.vectorize(loop)


def _in_pieces(sch: Schedule, loop: LoopHandle, size: int) -> None:
    _, piece = sch.split(loop, [None, size])
    sch.vectorize(piece)
