"""One run of a step on seeded inputs, beside the reference's run of the source."""

import contextlib
import copy
import io
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from explorer.analysis.kernel_access import written_params
from explorer.analysis.purity import contains_impure_call
from explorer.diagnostics import RunError
from explorer.interpreter import interpret
from explorer.ir.graph import Function
from explorer.ir.module import Module
from explorer.pipeline.inputs import default_sizes, seeded_inputs
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace

__all__ = ["Trial", "default_sizes", "run_trial"]

# The largest error allowed, as a share of the largest magnitude. A schedule may reorder a sum.
TOLERANCE = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-10}
_TIMING_BUDGET, _LONG_RUN = 0.05, 0.5  # seconds


@dataclass(frozen=True)
class Trial:
    """`outputs` are labelled values: the result or its fields, or the buffers a kernel wrote.

    `verdict` is "unchecked" if the source gives different results from one run to the next.
    `max_error` is relative to the largest magnitude in the reference's result.
    """

    inputs: dict[str, Any]
    outputs: dict[str, Any]
    printed: str
    seconds: float
    verdict: Literal["identical", "matches", "differs", "unchecked"]
    max_error: float


def run_trial(trace: Trace, step: Step, sizes: Mapping[str, int], seed: int = 0) -> Trial:
    """Raises an `ExplorerError` if the step cannot run."""
    source = trace.source.after
    # A pass may have fixed some parameters; then the last module with the new signature stands in.
    for earlier in trace.steps[: trace.steps.index(step) + 1] if step in trace.steps else ():
        if earlier.fixed:
            source = earlier.after
    entry = source.entry()
    inputs = seeded_inputs(source, sizes, seed)
    native = step.executable.compile_kernels()[entry]

    def observe(run: Any) -> tuple[dict[str, Any], str, float]:
        args = copy.deepcopy(list(inputs.values()))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            start = time.perf_counter()
            result = run(*args)
            seconds = time.perf_counter() - start
        return (
            _outputs(source, entry, result, dict(zip(inputs, args, strict=True))),
            printed.getvalue(),
            seconds,
        )

    def reference(*args: Any) -> Any:
        return interpret(source, *args, entry=entry)

    outputs, printed, seconds = observe(native)
    function = source[entry]
    has_effects = isinstance(function, Function) and contains_impure_call(function)
    deadline = time.perf_counter() + _TIMING_BUDGET
    while not has_effects and seconds < _LONG_RUN and time.perf_counter() < deadline:
        seconds = min(seconds, observe(native)[2])

    try:
        expected = observe(reference)[0]
    except RunError as error:
        error.message = f"This step ran, but the source does not: {error.message}"
        raise
    worst, verdict = _compare(outputs, expected)
    if verdict == "differs" and has_effects and _compare(observe(reference)[0], expected)[0]:
        return Trial(inputs, outputs, printed, seconds, "unchecked", worst)
    return Trial(inputs, outputs, printed, seconds, verdict, worst)


def _outputs(module: Module, entry: str, result: Any, args: dict[str, Any]) -> dict[str, Any]:
    if entry not in module.kernels:
        return dict(_labelled("result", result))
    written = written_params(module)[entry]
    buffers = {name: arg for i, (name, arg) in enumerate(args.items()) if i in written}
    return buffers if result is None else {**buffers, "result": result}


def _labelled(label: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) is tuple and value:
        for index, field in enumerate(value):
            yield from _labelled(f"{label}[{index}]", field)
    else:
        yield label, value


def _compare(
    outputs: dict[str, Any], expected: dict[str, Any]
) -> tuple[float, Literal["identical", "matches", "differs"]]:
    if outputs.keys() != expected.keys():
        return np.inf, "differs"
    errors = {label: _error(outputs[label], expected[label]) for label in expected}
    allowed = {label: TOLERANCE.get(np.asarray(v).dtype.name, 0) for label, v in expected.items()}
    worst = max(errors.values(), default=0.0)
    if any(errors[label] > allowed[label] for label in errors):
        return worst, "differs"
    return worst, "matches" if worst else "identical"


def _error(actual: Any, expected: Any) -> float:
    a, e = np.asarray(actual), np.asarray(expected)
    if a.shape != e.shape or a.dtype != e.dtype:
        return np.inf
    if e.dtype.kind != "f":
        return 0.0 if callable(expected) or np.array_equal(a, e) else np.inf
    finite = np.isfinite(e)
    if (
        not np.array_equal(a[~finite], e[~finite], equal_nan=True)
        or not np.isfinite(a[finite]).all()
    ):
        return np.inf
    a, e = a[finite].astype(float), e[finite].astype(float)
    return float(np.abs(a - e).max(initial=0) / (np.abs(e).max(initial=0) or 1.0))
