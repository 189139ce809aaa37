"""Cases: a second copy of a kernel's loops, for sizes that call for another schedule.

    for i in range(m): ...    =>    if m <= 4:
                                        for i in range(m): ...
                                    else:
                                        for i in range(m): ...

Each copy is scheduled as a kernel of its own, and the first may rely on the test.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import binary
from explorer.ir.identity import NodeId
from explorer.ir.inline import can_inline, inlined_body
from explorer.ir.loop_walk import all_statements, loads_in, symbols_of
from explorer.ir.loops import Assert, For, IfElse, Kernel, Let, Statement, Statements
from explorer.schedule.accesses import divisions, index_expr, written_dim
from explorer.schedule.tree import Tree


@dataclass(frozen=True, eq=False)
class Case:
    """A copy of the kernel `general`, as it began. `sources` has the original of each statement."""

    general: str
    test: IfElse
    start: Tree
    sources: Mapping[NodeId, NodeId]

    @property
    def own_statements(self) -> list[Statement]:
        """Those that joining adds."""
        return [self.test]

    def joined(self, general: Kernel, special: Kernel) -> Kernel:
        """One kernel that chooses between the two. The checks that both start with run once."""
        checks = leading_checks(general)
        then, otherwise = (kernel.body[len(checks) :] for kernel in (special, general))
        return replace(general, body=(*checks, replace(self.test, then=then, otherwise=otherwise)))


def specialize(
    tree: Tree, function: str, loops: Sequence[For], at_most: int, multiple_of: int | None
) -> Case:
    """A copy for when these loops, taken together, have at most so many iterations."""
    if type(at_most) is not int or not 0 <= at_most < 2**31:
        raise ScheduleError(f"`at_most` must be a number of iterations, not {at_most!r}.")
    if multiple_of is not None and not (type(multiple_of) is int and 1 < multiple_of <= at_most):
        raise ScheduleError(f"`multiple_of` must be from 2 to `at_most`, not {multiple_of!r}.")
    if not can_inline(tree.kernel):
        raise ScheduleError("A kernel with a view, a call or a return cannot be copied.")
    inner = {s.var for s in tree.nodes.values() if isinstance(s, For | Let)}
    inner |= {axis.var for block in tree.blocks for axis in block.axes}
    extents = []
    for loop in loops:
        extent = written_dim(loop.extent)
        if extent is None or symbols_of(loop.extent) & inner or any(divisions(extent)):
            message = f"The extent of `{loop.var}` is not known when the kernel starts."
            raise ScheduleError(message, loop.span)
        extents.append(extent)
    if isinstance(count := math.prod(extents), int):
        raise ScheduleError(f"The loops always have {count} iterations.", loops[0].span)

    copy, sources = copied(tree, inlined_body(tree.kernel, {}, {}))
    iterations = index_expr(count, "int64")
    condition = binary("<=", iterations, at_most)
    if multiple_of:
        is_multiple = binary("==", binary("%", iterations, multiple_of), 0)
        is_within = binary("and", binary(">=", iterations, multiple_of), condition)
        condition = binary("and", is_within, is_multiple)
    test = IfElse(condition, (), span=loops[0].span)
    return Case(function, test, replace(copy, entry=copy.entry.assuming(test.condition)), sources)


def copied(tree: Tree, body: Statements) -> tuple[Tree, dict[NodeId, NodeId]]:
    """The tree of `body`, which is a copy of the kernel's, and the original of each statement."""
    sources = {new.id: old for new, old in zip(all_statements(body), tree.nodes, strict=True)}
    copy = replace(
        tree.with_body(body),
        stages=frozenset(new for new, old in sources.items() if old in tree.stages),
        caches=frozenset(new for new, old in sources.items() if old in tree.caches),
    )
    return copy, sources


def leading_checks(kernel: Kernel) -> Statements:
    return tuple(takewhile(lambda statement: isinstance(statement, Assert), kernel.body))


def cases_of(kernel: Kernel) -> list[Kernel]:
    """The two kernels that were `joined` to make this one; or else just itself."""
    match kernel.body:
        case [*checks, IfElse(condition, then, otherwise)] if (
            then
            and otherwise
            and not loads_in(condition)
            and all(isinstance(check, Assert) for check in checks)
        ):
            return [replace(kernel, body=(*checks, *branch)) for branch in (then, otherwise)]
    return [kernel]


def with_cases(kernel: Kernel, cases: list[Kernel]) -> Kernel:
    """Undoes `cases_of`, after the cases have been changed and given the same parameters."""
    *checks, test = kernel.body
    if len(cases) == 1 or not isinstance(test, IfElse):
        return cases[0]
    then, otherwise = (case.body[len(checks) :] for case in cases)
    return replace(cases[0], body=(*checks, replace(test, then=then, otherwise=otherwise)))
