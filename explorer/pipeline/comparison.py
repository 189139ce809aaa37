"""Two traces, side by side."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

from explorer.diagnostics import ExplorerError
from explorer.diagnostics.surrogates import escaping
from explorer.ir.fingerprint import structural_equal
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """As the last line of a cell, it displays both rails, and a diff between any two steps."""

    a: Trace
    b: Trace

    @cached_property
    def parting(self) -> tuple[Step | None, Step | None] | None:
        """The first step of each that makes a program that the other does not make next.

        A side is None if it changes nothing more. All is None if they never part.
        """
        changes = ([t.source, *(step for step in t if step.changed)] for t in (self.a, self.b))
        pairs = zip_longest(*changes)
        return next(((a, b) for a, b in pairs if not (a and b and are_alike(a, b))), None)

    @cached_property
    def same_result(self) -> bool:
        """Whether both end in the same program, but for names."""
        return are_alike(self.a.last, self.b.last)

    def step(self, a: int | str = -1, b: int | str = -1) -> Step:
        """A step from one program of `a` to one of `b`, with a `.diff` and a `.graph`."""
        sides = ((self.a, a), (self.b, b))
        return between(*(trace.last if key == -1 else trace[key] for trace, key in sides))

    def widget(self) -> Any:
        """An ipywidgets widget, whose `step` and `step_b` traits are places on the two rails."""
        from explorer.widgets.comparer import Comparer

        return Comparer(self)

    def _ipython_display_(self) -> None:
        self.widget()._ipython_display_()

    @escaping
    def __repr__(self) -> str:
        from explorer.views.pipelines import comparison_text

        return comparison_text(self)


def compare(trace_a: Trace, trace_b: Trace) -> Comparison:
    """Two pipelines side by side: where they part, and any step of one against any of the other."""
    for trace in (trace_a, trace_b):
        if not isinstance(trace, Trace):
            hint = "Write explorer.compare(explorer.explore(a), explorer.explore(b))."
            raise ExplorerError(f"Expected a trace, but got {type(trace).__name__}.", hint=hint)
    return Comparison(trace_a, trace_b)


def are_alike(a: Step, b: Step) -> bool:
    return a is b or (a.readable and b.readable and structural_equal(a.after, b.after))


def between(a: Step, b: Step) -> Step:
    """Functions that are equal but for names become one object, and so count as unchanged."""
    ours = a.after.functions
    functions = {
        name: ours[name] if name in ours and structural_equal(ours[name], theirs) else theirs
        for name, theirs in b.after.functions.items()
    }
    name = f"{a.label} against {b.label}"
    return Step(name, name, name, "", b.level, a.after, b.after.with_functions(functions))
