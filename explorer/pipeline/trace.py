"""A program's whole way through a list of passes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, overload

from explorer.diagnostics import ExplorerError, PassError, did_you_mean
from explorer.ir.module import Module
from explorer.pipeline.step import Step, apply, source_step
from explorer.schedule import Schedule, steps_of


class UnknownStepError(ExplorerError, KeyError, IndexError):
    """The trace has no such step."""


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One step for each pass. As the last line of a cell, it displays as the explorer."""

    source: Step
    steps: tuple[Step, ...]
    target: str = "cpu"
    is_schedule: bool = False  # its steps are the primitives of a schedule, rather than passes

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

    def widget(self) -> Any:
        """The explorer as an ipywidgets widget, with `step` and `selection` traits."""
        from explorer.widgets.explorer import Explorer

        return Explorer(self)

    def _ipython_display_(self) -> None:
        from explorer.widgets.explorer import display_trace

        display_trace(self)

    def __repr__(self) -> str:
        width = max((len(step.name) for step in self.steps), default=0)
        lines = (f"  {step.name:{width}}  {step.summary}" for step in self.steps)
        return "\n".join([f"Trace of {self.source.after.name}, {len(self)} steps", *lines])


def record_schedule(schedule: Schedule) -> Trace:
    """One step for each primitive that was applied to the schedule."""
    steps = (
        Step(s.name, s.name, s.text, s.purpose, "loops", s.before, s.after, parents={})
        for s in steps_of(schedule)
    )
    return Trace(source_step(schedule.initial), tuple(steps), is_schedule=True)


def record(module: Module, passes: Iterable[Callable[..., Any]], target: str = "cpu") -> Trace:
    """Apply `passes` in order. If one fails, its error's `trace` holds the steps before it."""
    source = source_step(module)
    steps: list[Step] = []
    for transform in passes:
        try:
            steps.append(apply(transform, steps[-1].after if steps else module))
        except PassError as error:
            error.trace = Trace(source, tuple(steps), target)
            raise
    return Trace(source, tuple(steps), target)
