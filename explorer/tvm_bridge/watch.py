"""Recording the passes that TVM runs by itself, through a pass instrument."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from tvm.ir.instrument import pass_instrument
from tvm.ir.transform import PassContext

from explorer.diagnostics import ExplorerError
from explorer.pipeline.trace import Trace
from explorer.tvm_bridge.modules import Constants, Stage
from explorer.tvm_bridge.steps import TvmStep, maker_of, source_of, stage_after


@dataclass
class Run:
    """One run of a pass, and the runs inside it. `after` is None if it did not finish."""

    name: str
    before: Stage
    after: Stage | None = None
    inner: list["Run"] = field(default_factory=list)


class Recorder:
    """The instrument. TVM tells it of each pass, those that other passes run included."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._open: list[Run] = []
        self._latest: Stage | None = None
        self._constants = Constants()

    def run_before_pass(self, module: Any, info: Any) -> None:
        candidates = (self._latest, *(run.before for run in reversed(self._open)))
        known = next((stage for stage in candidates if stage and stage.holds(module)), None)
        before = known or Stage(module, f"TVM's module before {info.name}", self._constants)
        run = Run(str(info.name), before)
        (self._open[-1].inner if self._open else self.runs).append(run)
        self._open.append(run)
        self._latest = before

    def run_after_pass(self, module: Any, info: Any) -> None:
        while (run := self._open.pop()).name != info.name:
            pass  # an inner pass raised an error, which this one caught
        is_latest = self._latest is not None and self._latest.holds(module)
        run.after = self._latest if is_latest else stage_after(run.name, run.before, module)
        if run.after and run.after is not run.before and maker_of(run.name):
            run.after.name = f"TVM's module after {run.name}"  # and not after a pass inside it
        self._latest = run.after


def steps_of(run: Run) -> Iterator[TvmStep]:
    """One of TVM's own passes is one step. A pipeline is the steps of the passes in it."""
    names = {var.name_hint for var in run.before.theirs.get_global_vars()}
    inner = [] if maker_of(run.name) else run.inner
    current, opened = run.before, False
    for part in inner:
        given = {var.name_hint for var in part.before.theirs.get_global_vars()}
        if part.before is not current and not given & names:
            continue  # it worked on a module of its own, on the side
        if part.before is not current:  # what the pipeline did by itself, between two passes
            yield TvmStep(run.name, current, part.before)
        yield from steps_of(part)
        if part.after is None:
            return
        current, opened = part.after, True
    if run.after and (run.after is not current or not opened):
        yield TvmStep(run.name, current, run.after)


class Recording(Trace):
    """A trace that gets its steps when the `with` block ends."""

    def __init__(self) -> None:
        pass

    def finish(self, runs: list[Run]) -> None:
        # TVM tidies the empty module of every new block builder with a pass.
        runs = [run for run in runs if run.before.theirs.functions]
        if runs:
            steps = tuple(step for run in runs for step in steps_of(run))
            Trace.__init__(self, source_of(runs[0].before), steps)

    def __getattr__(self, name: str) -> Any:
        if name not in ("source", "steps"):
            raise AttributeError(name)
        raise ExplorerError(
            "No pass of TVM's has been recorded.",
            hint="Run the passes inside the `with` block, and use the trace after it.",
        )


@contextmanager
def watch() -> Iterator[Trace]:
    recorder, trace = Recorder(), Recording()
    try:
        with _in_every_context(_instrument_for(recorder)):
            yield trace
    finally:
        trace.finish(recorder.runs)


def _instrument_for(recorder: Recorder) -> Any:
    thread = threading.get_ident()

    def in_this_thread(hook: Callable[[Any, Any], None]) -> Callable[..., None]:
        return lambda _, *args: hook(*args) if threading.get_ident() == thread else None

    hooks = (recorder.run_before_pass, recorder.run_after_pass)
    return pass_instrument(type("Watcher", (), {f.__name__: in_this_thread(f) for f in hooks}))()


@contextmanager
def _in_every_context(instrument: Any) -> Iterator[None]:
    """Instruments belong to a PassContext, and a pipeline may open its own, as for an opt_level.

    So ours joins each context that is entered. TVM's own way, `override_instruments`, would
    restart the instruments that are there, and a timer would lose its figures.
    """
    enter, override = PassContext.__enter__, PassContext.override_instruments
    joined = set()

    def others(context: Any) -> list[Any]:
        return [other for other in context.instruments if not other.same_as(instrument)]

    def join(context: Any) -> Any:
        PassContext.instruments.set(context, [*others(context), instrument])
        joined.add(context)
        return context

    def override_and_join(context: Any, instruments: Any) -> None:
        override(context, instruments)
        join(context)

    def join_and_enter(context: Any) -> Any:
        return enter(join(context))

    try:
        join(PassContext.current())
        with patch.multiple(
            PassContext, __enter__=join_and_enter, override_instruments=override_and_join
        ):
            yield
    finally:
        for context in joined:
            PassContext.instruments.set(context, others(context))
