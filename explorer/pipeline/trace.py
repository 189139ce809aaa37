"""A program's whole way through a list of passes."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from explorer.diagnostics import ExplorerError, PassError, did_you_mean
from explorer.diagnostics.progress import progress
from explorer.diagnostics.surrogates import escaping
from explorer.ir.module import Module
from explorer.pipeline.step import Step, name_of, source_step, step_after
from explorer.schedule import Schedule, steps_of

if TYPE_CHECKING:
    from explorer.codegen.llvm_passes import LLVMPass
    from explorer.pipeline.lineage.history import History
    from explorer.pipeline.verify import Report


class UnknownStepError(ExplorerError, KeyError, IndexError):
    """The trace has no such step."""


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One step for each pass. As the last line of a cell, it displays as the explorer."""

    source: Step
    steps: tuple[Step, ...]
    target: str = "cpu"
    is_schedule: bool = False  # its steps are the primitives of a schedule, rather than passes
    passes: tuple[Callable[..., Any], ...] | None = None  # None if they cannot be run again
    failure: PassError | None = None  # of the pass after the last step

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace, (self.source, self.steps, self.target, self.is_schedule)  # passes are code

    @property
    def last(self) -> Step:
        """The last step, or the source if there were no passes."""
        return self.steps[-1] if self.steps else self.source

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @overload
    def __getitem__(self, key: int | str) -> Step: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[Step, ...]: ...
    def __getitem__(self, key: int | str | slice) -> Step | tuple[Step, ...]:
        """A step by position, or the first run of the pass with this name."""
        if isinstance(key, str):
            for step in (*self.steps, self.source):
                if key in (step.name, step.label):
                    return step
            hint = did_you_mean(key, (step.name for step in self.steps))
            raise UnknownStepError(f"No step is called `{key}`.", hint=hint)
        if not isinstance(key, slice) and key not in range(-len(self), len(self)):
            raise UnknownStepError(f"There is no step {key!r} in a trace of {len(self)} steps.")
        return self.steps[key]

    def history(self, value: str | int, step: int | str | None = None) -> "History":
        """What each pass did to a variable, or to the value on a source line.

        With `step`, it is the value as it stands after that step, with all that merged into it.
        """
        from explorer.pipeline.lineage.history import history_of
        from explorer.pipeline.lineage.threads import lineage_of

        stop = 0 if step is None else (self.source, *self.steps).index(self[step])
        return history_of(lineage_of(self), value, stop)

    def assembly(self, machine: str | None = None, kernel: str | None = None) -> str:
        """The assembly for "avx2", "avx512", "aarch64" or "riscv"; by default, this processor."""
        from explorer.pipeline.native import native_code

        return native_code(self, machine).assembly(kernel)

    def llvm_passes(
        self, machine: str | None = None, kernel: str | None = None
    ) -> "list[LLVMPass]":
        """The passes that LLVM runs on a kernel; by default, on the one with the deepest loops."""
        from explorer.pipeline.native import native_code

        return [*native_code(self, machine).kernel(kernel).passes]

    def verify(
        self,
        *arrays: Any,
        entry: str | None = None,
        seed: int = 0,
        sizes: Mapping[str, int] | None = None,
        effort: float = 1,
    ) -> "Report":
        """Check every step against the reference interpreter's run of the source.

        Without `arrays`, it makes up inputs of several sizes, special values among them.
        `sizes` pins some sizes, and `effort` scales the time that it may take.
        """
        from explorer.pipeline.verify import verify

        return verify(self, arrays, entry=entry, seed=seed, sizes=sizes, effort=effort)

    def widget(self, inputs: Any = None) -> Any:
        """The explorer as an ipywidgets widget, with `step`, `selection` and `inputs` traits."""
        from explorer.widgets.explorer import Explorer

        widget = Explorer(self)
        widget.inputs = inputs
        return widget

    def pane(self, name: str, step: int | str | None = None) -> Any:
        """One pane: "diff", "graph", "shapes", "run", "loops", "threads", "memory", "code"."""
        from explorer.widgets.panes import pane_of

        return pane_of(self, name, step)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the explorer as one read-only HTML file, which needs no kernel and no network."""
        from explorer.widgets.page import save

        save(self, path)

    def _ipython_display_(self) -> None:
        from explorer.widgets.explorer import display_trace

        display_trace(self)

    @escaping
    def __repr__(self) -> str:
        width = max((len(step.name) for step in self.steps), default=0)
        lines = (f"  {step.name:{width}}  {step.summary}" for step in self.steps)
        stop = [f"  stopped: {self.failure.message}"] if self.failure else []
        program = self.source.after.name if self.source.readable else "a program"
        return "\n".join([f"Trace of {program}, {len(self)} steps", *lines, *stop])


def record_schedule(schedule: Schedule) -> Trace:
    """One step for each primitive that was applied to the schedule."""
    steps = (
        Step(s.name, s.name, s.text, s.purpose, "loops", s.before, s.after, parents={})
        for s in steps_of(schedule)
    )
    return Trace(source_step(schedule.initial), tuple(steps), is_schedule=True)


def record(
    program: Module | Step, passes: Iterable[Callable[..., Any]], target: str = "cpu"
) -> Trace:
    """Apply `passes` in order. If one fails, its error's `trace` holds the steps before it."""
    source = program if isinstance(program, Step) else source_step(program)
    return resume(Trace(source, (), target), passes)


def resume(start: Trace, passes: Iterable[Callable[..., Any]]) -> Trace:
    """Like `record`, where `start` already has the steps of the first of `passes`."""
    wanted, steps = tuple(passes), [start.source, *start.steps]

    def so_far(failure: PassError | None = None) -> Trace:
        return Trace(start.source, tuple(steps[1:]), start.target, passes=wanted, failure=failure)

    with progress("Running passes", len(wanted) - len(start)) as begin:
        for transform in wanted[len(start) :]:
            begin(name_of(transform))
            try:
                steps.append(step_after(steps[-1], transform))
            except PassError as error:
                error.trace = so_far(error)
                raise
    return so_far()
