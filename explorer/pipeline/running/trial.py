"""One run of a step in native code, with every value kept, beside the reference's run."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.machine import Frame, check_runnable
from explorer.interpreter.values import Sizes
from explorer.ir.graph import Binding, Call, GlobalVar, Var
from explorer.ir.module import Module
from explorer.pipeline.inputs import default_sizes
from explorer.pipeline.running.timing import fastest
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.pipeline.verify.cases import Recipe
from explorer.pipeline.verify.engines import Compiler
from explorer.pipeline.verify.observe import Observer, copied
from explorer.pipeline.verify.reference import Reference
from explorer.pipeline.verify.signatures import (
    effectful_functions,
    entries_of,
    outside_functions,
    signature_change,
)
from explorer.pipeline.verify.suite import Suite

__all__ = ["Trial", "default_sizes", "run_trial", "source_of"]

_TIMING_BUDGET, _LONG_RUN = 0.05, 0.5  # seconds
_KEPT_BYTES = 1 << 29

# The last reference of each trace, which can serve all its steps.
_REFERENCES: WeakKeyDictionary[Trace, tuple[Any, Reference]] = WeakKeyDictionary()


@dataclass
class KernelTime:
    calls: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Trial:
    """`outputs` are labelled values: the result or its fields, and the inputs that it wrote to.

    `values` has each binding's first value. `max_error` is relative to the largest magnitude in
    the reference's result, and `remark` says what differs or why nothing can be said.
    """

    entry: str
    inputs: Mapping[str, Any]
    values: Mapping[Binding, Any]
    sizes: Sizes
    outputs: Mapping[str, Any]
    printed: str
    verdict: Literal["identical", "matches", "differs", "unchecked"]
    remark: str = ""
    max_error: float = 0.0
    seconds: float | None = None
    reference_seconds: float | None = None
    kernels: Mapping[str, KernelTime] = field(default_factory=dict)


def source_of(trace: Trace, step: Step) -> tuple[Module, list[Step]]:
    """The program that `step` must agree with, and the steps that lead from it to `step`."""
    steps = [step]
    earlier = trace.steps[: trace.steps.index(step)] if step in trace.steps else ()
    for other in reversed(earlier):
        if not other.readable or other.after is not steps[0].before:
            break
        steps.insert(0, other)
    return steps[0].before, steps


def run_trial(
    trace: Trace,
    step: Step,
    sizes: Mapping[str, int],
    seed: int = 0,
    given: Mapping[str, Any] | None = None,
    entry: str | None = None,
) -> Trial:
    """Inputs that are not `given` are seeded. Raises an `ExplorerError` if the source fails."""
    source, steps = source_of(trace, step)
    check_runnable(source)
    entry = entry or entries_of(source)[0]
    effectful = effectful_functions([source, *(s.after for s in steps)])
    suite = Suite(source, source, entry, effectful, Compiler().kernels_of(source))
    for earlier in steps:
        if change := signature_change(earlier.before, earlier.after, entry, earlier.fixed):
            raise RunError(f"{earlier.name} cannot be given the source's inputs. {change}")
        suite = suite.after(earlier)

    key = suite.narrowed, entry, dict(sizes), seed
    known = _REFERENCES.get(trace)
    if known and known[0] == key and not given:
        reference = known[1]
    else:
        reference = suite.seeded(Recipe(sizes, "ordinary", seed, ~seed), given=given)
        if not given and not outside_functions([source]):  # which the user may change meanwhile
            _REFERENCES[trace] = key, reference
    if reference.seen.error:
        raise reference.seen.error
    return _beside(reference, step, suite)


def _beside(reference: Reference, step: Step, suite: Suite) -> Trial:
    executable, case = step.executable.compile_kernels(), suite.for_step(reference.case)

    def timed_run(watch: Callable[[Binding, Any, Frame], None] | None = None) -> Any:
        times: dict[str, KernelTime] = {}

        def native(name: str) -> Callable[..., Any]:
            def call(*args: Any) -> Any:
                kernel, start = executable.library[name], time.perf_counter()
                result = kernel(*args)
                took = time.perf_counter() - start
                entry = times.setdefault(name, KernelTime())
                entry.calls, entry.seconds = entry.calls + 1, entry.seconds + took
                return result

            return call

        machine = Observer(executable.module, suite.effectful, reference.script, native)
        machine.on_binding = watch
        return machine.observe(case), times

    keeper = _Keeper()
    seen, kernels = timed_run(keeper.keep)
    outputs = {k: v for k, v in seen.values.items() if reference.is_output(k) and "effect" not in k}
    shown = case.entry, case.inputs, keeper.values, keeper.sizes, outputs, seen.printed
    found, error = reference.difference(seen), reference.error(seen)
    if seen.error:
        return Trial(*shown, "differs" if found else "unchecked", str(seen.error))

    seconds = seen.seconds
    if seconds < _LONG_RUN:  # the first run had cold caches
        for _ in range(3 if seconds < _TIMING_BUDGET else 1):
            for name, again in timed_run()[1].items():
                kernels[name].seconds = min(kernels[name].seconds, again.seconds)
        if not suite.effectful:
            args = tuple(case.inputs.values())
            fresh = (lambda: copied(args)) if case.written else (lambda: args)
            seconds = fastest(executable[case.entry], fresh, _TIMING_BUDGET, least=2)
    times = error or 0.0, seconds, reference.seen.seconds, kernels
    if found:
        return Trial(*shown, "differs", found.words, *times)
    if reference.is_blank:
        return Trial(*shown, "unchecked", "Every result is NaN or empty.", *times)
    if error is not None and not reference.is_telling:
        return Trial(*shown, "unchecked", "Rounding alone could change every result.", *times)
    return Trial(*shown, "identical" if error is None else "matches", "", *times)


class _Keeper:
    """Copies each value as it is made, since planned memory is soon used again."""

    def __init__(self) -> None:
        self.values: dict[Binding, Any] = {}
        self.sizes: Sizes = {}
        self._empty: dict[Var, Binding] = {}
        self._bytes = 0

    def keep(self, binding: Binding, value: Any, frame: Frame) -> None:
        call = binding.value
        self.sizes.update(frame.sizes)
        if isinstance(call, Call) and getattr(call.callee, "allocates", False):
            self._empty[binding.var] = binding  # it has its value once a kernel has filled it
            return
        if isinstance(call, Call) and isinstance(call.callee, GlobalVar):
            for arg in (arg for arg in call.args if isinstance(arg, Var) and arg in self._empty):
                self._add(self._empty.pop(arg), frame[arg])
        self._add(binding, value)

    def _add(self, binding: Binding, value: Any) -> None:
        if binding not in self.values and self._bytes < _KEPT_BYTES:
            self.values[binding] = kept = copied(value)
            self._bytes += kept.nbytes if isinstance(kept, np.ndarray) and kept is not value else 0
