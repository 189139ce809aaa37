"""For writing goals, which say whether a transformation really happened."""

from collections.abc import Callable
from typing import Any, NamedTuple

from explorer.api import explore
from explorer.diagnostics.wording import counted
from explorer.ir.graph import Binding, Call
from explorer.ir.loops import For
from explorer.ir.module import Module, Program, as_module
from explorer.ir.scalar import Literal
from explorer.ir.walk import all_bindings
from explorer.ops import Operator
from explorer.schedule import Schedule
from explorer.script.printer.modules import text_of


def bindings(program: Program) -> list[Binding]:
    """Every binding of every graph function, those in branches and local functions included."""
    return [b for graph in as_module(program).graphs.values() for b in all_bindings(graph.body)]


def calls(program: Program, op: str | None = None) -> list[Binding]:
    """The bindings whose value is a call; with `op`, a call of that operator, as "nn.relu"."""
    return [
        binding
        for binding in bindings(program)
        if isinstance(call := binding.value, Call)
        and (op is None or (isinstance(call.callee, Operator) and call.callee.name == op))
    ]


def as_good_as(reference: Any, op: str | None = None) -> Callable[[Module, Module], str | None]:
    """The goal of leaving no more calls (of `op`) than a pass does, or a list of passes."""

    def goal(before: Module, after: Module) -> str | None:
        best, left = len(calls(explore(before, reference).last.after, op)), len(calls(after, op))
        if left <= best:
            return None
        what = counted(left, "call") + (f" of `{op}`" if op else "")
        return f"It leaves {what}, where {best or 'none'} would do."

    return goal


class Loop(NamedTuple):
    """`kind` is "serial", "parallel", "vectorized", "unrolled", or a tag such as "threadIdx.x"."""

    extent: int | str
    kind: str


def loops(schedule: Schedule, block: Any) -> list[Loop]:
    """The loops around a block, outermost first. An extent that is not a number is text."""
    own = schedule.copy()  # looking things up is recorded
    return [_described(own.get(loop)) for loop in own.get_loops(block)]


def _described(loop: For) -> Loop:
    extent = int(loop.extent.value) if isinstance(loop.extent, Literal) else text_of(loop.extent)
    return Loop(extent, loop.thread or ("unrolled" if loop.kind == "unroll" else loop.kind))
