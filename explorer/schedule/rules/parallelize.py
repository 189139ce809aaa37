"""Which loops to share among threads: the outermost ones that give enough independent pieces."""

import math
from collections.abc import Container, Iterator
from typing import TypeGuard

from explorer.codegen.parts import has_repeatable_setup
from explorer.ir.identity import NodeId
from explorer.ir.loop_walk import all_statements, bodies_in, symbols_of
from explorer.ir.loops import For, IfElse, Statement, Statements
from explorer.rewrite.remarks import Reason
from explorer.schedule.dependence import dependences
from explorer.schedule.rules.base import Decision, Target, refusal, size_of
from explorer.schedule.rules.tile_sizes import LIKELY_SIZE
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import LoopHandle
from explorer.schedule.tree import Tree

SHARED = Reason("independent", "Its iterations are independent, so threads share them.")
FUSED = Reason("independent", "Fused with `{inner}`, it gives threads more pieces to share.")
IN_PARTS = Reason(
    "independent",
    "`{outer}` may have too few iterations to share evenly, so threads share this loop too. Each "
    "fills scratch of its own for it.",
)
SMALL = Reason("little work", "Its {work} steps take less time than waking a thread.")
ONCE = Reason("one iteration", "It runs once, and no loop inside it can be shared.")
DEPENDENT = Reason("dependence", "It stays serial: {words}.")
REFUSED = Reason("not legal", "{reason}")

LEAST_WORK = 32768  # stores
ENOUGH_PIECES = 8
OVER_SETUP = 16  # times the work of its set-up, from which a loop repays repeating that
WORTH_PASSING = 2**22  # stores in an iteration, from which threads may share its inner nests


def parallelize(sch: Schedule, target: Target) -> Iterator[Decision]:
    handles = {loop.id: loop for block in sch.get_blocks() for loop in sch.get_loops(block)}

    def visit(node: For) -> Iterator[Decision]:
        if (work := _work(node)) < LEAST_WORK:
            yield Decision("kept", node, SMALL(work=int(work)))
            return
        band = _band(sch.tree, node, handles)
        inner = [s for s in node.body if _is_candidate(s, handles)]
        pieces = math.prod(map(size_of, band)) if band else 0
        # What one inner nest writes for the next would have to pass from core to core.
        stays_whole = len(inner) > 1 and pieces > 1 and work / pieces < WORTH_PASSING
        last = _after_setup(band[-1], handles) if _may_be_few(band) else None
        is_short = size_of(node) < ENOUGH_PIECES and not stays_whole and not last
        if is_short and any(_pieces(sch.tree, x, handles) > size_of(node) for x in inner):
            for loop in inner:
                yield from visit(sch.tree.loop(loop.id))
        elif pieces == 1 and not last:
            yield Decision("kept", node, ONCE())
        elif not band:
            words = next(dependences(sch.tree, [node])).words
            yield Decision("kept", node, DEPENDENT(words=words))
        elif reason := refusal(_share, sch, [handles[loop.id] for loop in band]):
            yield Decision("kept", node, REFUSED(reason=reason))
        else:
            fused = "`, `".join(loop.var.name for loop in band[1:])
            yield Decision("parallelized", node, FUSED(inner=fused) if fused else SHARED())
            if last and not refusal(sch.parallel_in_parts, handles[last.id]):
                yield Decision("parallelized", last, IN_PARTS(outer=band[-1].var.name))

    for statement in _outermost(sch.tree.kernel.body):
        kinds = {s.kind for s in all_statements((statement,)) if isinstance(s, For)}
        if _is_candidate(statement, handles) and not kinds & {"parallel", "thread_binding"}:
            yield from visit(statement)


def _outermost(body: Statements) -> Iterator[Statement]:
    """The statements that no loop holds: those of each branch too."""
    for statement in body:
        if isinstance(statement, IfElse):
            yield from _outermost(statement.then + statement.otherwise)
        else:
            yield statement


def _share(sch: Schedule, loops: list[LoopHandle]) -> None:
    sch.parallel(sch.fuse(*loops) if len(loops) > 1 else loops[0])


def _is_candidate(node: Statement, handles: Container[NodeId]) -> TypeGuard[For]:
    return isinstance(node, For) and node.kind == "serial" and node.id in handles


def _band(tree: Tree, outer: For, handles: Container[NodeId]) -> list[For]:
    """`outer` and the loops directly inside it that are worth fusing with it, if independent."""
    band = [outer]
    while math.prod(n for n in map(size_of, band) if n < math.inf) < ENOUGH_PIECES**2:
        inner, *others = band[-1].body
        if others or not _is_candidate(inner, handles):
            break
        # Fusing costs a division in each iteration, so the loop must be long and its body too.
        # An outer size that is not known is often a batch, which may be 1.
        least = LEAST_WORK if size_of(outer) == math.inf else 16 * LEAST_WORK
        is_heavy = _work(inner) >= least and sum(map(_work, inner.body)) >= 256
        if not is_heavy or symbols_of(inner.start, inner.extent) & {loop.var for loop in band}:
            break
        band.append(inner)
    while band and any(dependences(tree, band)):
        band.pop()
    return band


def _may_be_few(band: list[For]) -> bool:
    is_open = any(symbols_of(loop.extent) for loop in band)
    return is_open or 1 < math.prod(map(size_of, band)) < ENOUGH_PIECES**2


def _after_setup(outer: For, handles: Container[NodeId]) -> For | None:
    """The last loop in `outer`, if the nests before it do little, and only prepare its scratch."""
    *setup, last = outer.body
    if not _is_candidate(last, handles) or size_of(last) < 2 or not has_repeatable_setup(outer):
        return None
    before = sum(_work(nest, LIKELY_SIZE) for nest in setup if isinstance(nest, For))
    is_worthwhile = before and _work(last, LIKELY_SIZE) >= max(OVER_SETUP * before, LEAST_WORK)
    return last if is_worthwhile else None


def _pieces(tree: Tree, loop: For, handles: Container[NodeId]) -> float:
    """The most pieces that `loop`, or a few iterations of it, can be shared in."""
    band = _band(tree, loop, handles) if _work(loop) >= LEAST_WORK else []
    own = math.prod(map(size_of, band)) if band else 0
    inner = [s for s in loop.body if _is_candidate(s, handles) and size_of(loop) < ENOUGH_PIECES]
    return max([own, *(_pieces(tree, s, handles) for s in inner)])


def _work(node: Statement, guess: float = math.inf) -> float:
    """How many innermost statements run, with `guess` for each size that is not known."""
    inside = sum(_work(statement, guess) for body in bodies_in(node) for statement in body) or 1
    if not isinstance(node, For):
        return inside
    size = size_of(node)
    return max(size, 0) and (guess if size == math.inf else size) * inside
