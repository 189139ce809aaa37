"""Merging: loops that follow each other over one range become a single loop.

    for i in range(n): Y[i] = f(X[i])           for i in range(n):
    for j in range(n): Z[j] = g(Y[j])     =>        Y[i] = f(X[i])
                                                    Z[i] = g(Y[i])

Parts of the second loop now run before parts of the first. That is safe if the two meet at an
element only within one iteration.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import all_statements, buffers_read
from explorer.ir.loops import Alloc, Block, For, Statement, Store, View
from explorer.ir.scalar import Buffer
from explorer.schedule.dependence import BARRIERS, carried
from explorer.schedule.primitives.loops import substituted
from explorer.schedule.tree import Tree


def merge(tree: Tree, loops: Sequence[For]) -> tuple[Tree, For]:
    """What stands between the loops moves ahead of them."""
    first, *others = loops
    span = _span_of(tree, loops)
    between = [statement for statement in span if statement not in loops]
    for statement in between:
        passed = [loop for loop in span[: span.index(statement)] if loop in loops]
        if not isinstance(statement, For | Block | Alloc) or any(
            _shared(statement, loop) for loop in passed
        ):
            message = "A statement between the loops cannot be moved ahead of them."
            raise ScheduleError(message, statement.span)

    bodies = [substituted(loop.body, {loop.var: first.var}, tidy=False) for loop in others]
    merged = replace(first, body=sum(bodies, first.body))
    tree = tree.edit({**dict.fromkeys(span, ()), first: (*between, merged)})
    for buffer in dict.fromkeys(b for pair in combinations(loops, 2) for b in _shared(*pair)):
        if carried(tree, [merged], buffer):
            message = f"The loops may use an element of `{buffer.name}` in different iterations."
            raise ScheduleError(message, first.span)
    return tree, merged


def _span_of(tree: Tree, loops: Sequence[For]) -> Sequence[Statement]:
    """The statements from the first loop to the last, which must be fit to merge."""
    first, parent = loops[0], tree.parent(loops[0])
    body = parent.body if isinstance(parent, For | Block) else tree.kernel.body
    places = [body.index(loop) for loop in loops if loop in body]
    if len(places) < max(len(loops), 2) or places != sorted(set(places)):
        raise ScheduleError("Give two or more loops of one body, in the order in which they run.")
    ends = tree.place(first).ends(first.start, first.extent)
    for loop in loops:
        is_alike = ends and tree.place(loop).ends(loop.start, loop.extent) == ends
        if not is_alike or loop.kind != "serial" or loop.var.dtype != first.var.dtype:
            message = f"`{loop.var}` is not a serial loop over the same range as `{first.var}`."
            raise ScheduleError(message, loop.span)
    span = body[places[0] : places[-1] + 1]
    for statement in (*all_statements(span), *tree.every(View)):
        if type(statement) in BARRIERS:
            message = f"The loops cannot pass {BARRIERS[type(statement)]}."
            raise ScheduleError(message, statement.span)
    return span


def _shared(a: Statement, b: Statement) -> list[Buffer]:
    """The buffers that both statements use, and at least one of them writes."""
    (a_writes, a_reads), (b_writes, b_reads) = _footprint(a), _footprint(b)
    return [x for x in a_writes if x in b_writes + b_reads] + [x for x in b_writes if x in a_reads]


@lru_cache(maxsize=64)
def _footprint(outer: Statement) -> tuple[list[Buffer], list[Buffer]]:
    inside = list(all_statements((outer,)))
    written = [statement.buffer for statement in inside if isinstance(statement, Store)]
    return written, [buffer for statement in inside for buffer in buffers_read(statement)]
