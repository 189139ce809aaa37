"""Placing barriers: one goes wherever two threads could otherwise meet at an element.

    S[t] = A[t]                  S[t] = A[t]
    B[t] = S[63 - t]      =>     barrier
                                 B[t] = S[63 - t]

We walk each body with the accesses made since the last barrier. A statement that clashes with one
of them gets a barrier before it. The end of a loop's body is also compared with its beginning, as
a quick thread may start the next iteration while a slow one still reads. The cost grows with
the square of the accesses between two barriers.
"""

from dataclasses import dataclass, replace
from itertools import groupby, product

from explorer.diagnostics import ScheduleError
from explorer.ir.identity import new_id
from explorer.ir.loop_walk import all_statements, loads_in, rebuild
from explorer.ir.loops import (
    Alloc,
    Attribute,
    Barrier,
    Block,
    For,
    IfElse,
    Let,
    Statement,
    Statements,
)
from explorer.ir.threads import BARRIERS_PLACED, Launch, awaits_barriers, launch_of, tag_of
from explorer.passes.gpu.thread_clashes import Clashes, Spot, Touch
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass
from explorer.schedule.launches import launches
from explorer.schedule.tree import Tree, origins
from explorer.symbolic import Symbol

BETWEEN = Reason("clash", "A thread may {second} an element of `{buffer}` that another {first}s.")
NEXT_TURN = Reason(
    "next iteration",
    "In the next iteration of `{loop}`, a thread may {second} an element of `{buffer}` that "
    "another still {first}s.",
)
NONE_NEEDED = Reason(
    "no clash",
    "None of its threads has to wait, if those of a bound loop keep to their own global elements.",
)
HAS_OWN = Reason("own barriers", "Its barriers have been placed already.")

_APART = "Threads must wait for each other in here, but not all of a block's threads get here."
_GUARD_STORES = "Let all the threads run the same loops, and guard the stores instead."


@builtin_pass("Barrier placement", label="Barriers", level="loops")
def ThreadSync(rw: Rewriter) -> None:
    """Makes a block's threads wait for each other wherever one uses what another writes."""
    for name, kernel in rw.module.kernels.items():
        before = Tree(kernel)
        if not (nests := launches(before)):
            continue
        if not awaits_barriers(kernel):
            rw.remark("kept", name, HAS_OWN)
            continue
        found = [x for nest in nests if isinstance(x := launch_of(nest, kernel), Launch)]
        placers = [_Placer(launch) for launch in found]
        tree = before.edit({x.launch.nest: x.placed() for x in placers})
        attrs = {**kernel.attrs, BARRIERS_PLACED: True}
        rw.replace_function(name, replace(tree.kernel, attrs=attrs), why=None)
        rw.parents.update(origins(before, tree))
        reasons = [pair for placer in placers for pair in placer.reasons]
        for barrier, why in reasons:
            rw.remark("added", name, why, subject="barrier", node=barrier)
        if not reasons:
            rw.remark("kept", name, NONE_NEEDED)


@dataclass
class _Run:
    """Statements, with their accesses before the first barrier and after the last."""

    body: list[Statement]
    head: list[Touch]
    tail: list[Touch]
    always_waits: bool = False


class _Placer:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.clashes = launch, Clashes(launch)
        self.reasons: list[tuple[Barrier, Why]] = []

    def placed(self) -> list[Statement]:
        if not self.clashes.threads:
            return [self.launch.nest]
        body = self.statement(self.launch.nest, self.clashes.entry).body
        if len(body) > 1:  # the launch's own loop was cut
            raise ScheduleError(_APART, self.launch.nest.span, hint=_GUARD_STORES)
        return body

    def sequence(self, body: Statements, spot: Spot) -> _Run:
        run = _Run([], [], [])
        for statement in body:
            part = self.statement(statement, spot)
            if barrier := self.barrier(run.tail, part.head, spot, statement, across=None):
                run = _Run([*run.body, barrier], run.head, [], True)
            run.body += part.body
            run.head = run.head if run.always_waits else run.head + part.head
            run.tail = part.tail if part.always_waits else run.tail + part.tail
            run.always_waits |= part.always_waits
            if isinstance(statement, Let):
                spot = self.clashes.inside(statement, spot)
        return run

    def statement(self, node: Statement, spot: Spot) -> _Run:
        own = self.clashes.touches(node, spot)
        if not isinstance(node, For | Block | IfElse | Attribute):
            return _Run([node], own, own)
        inner = self.clashes.inside(node, spot)
        if isinstance(node, IfElse):
            run, other = self.sequence(node.then, inner), self.sequence(node.otherwise, inner)
            new: Statement = replace(node, then=tuple(run.body), otherwise=tuple(other.body))
            run = _Run([], run.head + other.head, run.tail + other.tail)
        else:
            run = self.sequence(node.body, inner)
            if isinstance(node, Block):
                init = [
                    x for s in all_statements(node.init) for x in self.clashes.touches(s, inner)
                ]
                run = _Run(run.body, init + run.head, init + run.tail, run.always_waits)
            elif isinstance(node, For) and self.clashes.repeats(node):
                end = self.barrier(run.tail, own + run.head, inner, node, across=node)
                run = _Run([*run.body, end], run.head, [], True) if end else run
            new = replace(node, body=tuple(run.body))
        always_waits = run.always_waits and self.clashes.always_runs(node, spot)
        is_cut = inner.splitters > spot.splitters and _has_barrier(new)
        return _Run(_cut(new) if is_cut else [new], own + run.head, own + run.tail, always_waits)

    def barrier(
        self,
        earlier: list[Touch],
        later: list[Touch],
        spot: Spot,
        at: Statement,
        across: For | None,
    ) -> Barrier | None:
        for first, second in product(earlier, later):
            if self.clashes.clash(first, second, spot, across):
                words = {
                    "first": first.verb,
                    "second": second.verb,
                    "buffer": first.access.buffer.name,
                }
                why = NEXT_TURN(loop=across.var.name, **words) if across else BETWEEN(**words)
                self.reasons.append((barrier := Barrier(span=at.span), why))
                return barrier
        return None


def _has_barrier(node: Statement) -> bool:
    return any(isinstance(statement, Barrier) for statement in all_statements((node,)))


def _cut(node: Statement) -> list[Statement]:
    """Only some threads enter `node`, and all must reach a barrier. So it ends before each."""
    body: Statements = ()
    if isinstance(node, IfElse) and not node.otherwise and not loads_in(node.condition):
        body = node.then
    elif isinstance(node, For) and tag_of(node):
        body = node.body
    others = [statement for statement in body if not isinstance(statement, Barrier)]
    if not body or any(isinstance(s, Let) or _has_barrier(s) for s in others):
        raise ScheduleError(_APART, node.span, hint=_GUARD_STORES)
    pieces: list[Statement] = [s for s in body if isinstance(s, Alloc)]
    if any(isinstance(s, Alloc) and s.buffer.scope == "global" for s in pieces):
        raise ScheduleError("Give the buffers that are allocated in here a scope.", node.span)
    rest = [statement for statement in body if not isinstance(statement, Alloc)]
    for is_barrier, group in groupby(rest, lambda s: isinstance(s, Barrier)):
        if is_barrier:
            pieces += group
        elif isinstance(node, For):
            var = Symbol(node.var.name, node.var.dtype, signed=True)
            piece = rebuild(replace(node, body=(*group,)), {node.var: var})
            pieces.append(replace(piece, id=new_id()))
        elif isinstance(node, IfElse):
            pieces.append(replace(node, then=(*group,), id=new_id()))
    return pieces
