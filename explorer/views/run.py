"""One run of a step: its values as heat maps, its times, and how it compares with the reference."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from explorer.diagnostics import ExplorerError
from explorer.ir.graph import Call, Constant, Function, GlobalVar, Var
from explorer.ir.walk import leaves
from explorer.pipeline.running.trial import Trial, run_trial, source_of
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.pipeline.verify import latest_report
from explorer.pipeline.verify.engines import AS_THREADS
from explorer.pipeline.verify.observe import labelled
from explorer.pipeline.verify.signatures import entries_of
from explorer.views import Json
from explorer.views.heat import SMALL, heat_view, places_of
from explorer.views.keys import Keys, keys_of
from explorer.views.moves import moving_call, origins_of
from explorer.views.remarks import prose
from explorer.views.shapes.sizes import run_sizes
from explorer.views.verdicts import error_text

PAGE = 18  # small heat maps at a time
KERNELS = 40
_FEW = 64  # elements; a larger constant is a weight, and is drawn only when it is asked for


@dataclass(frozen=True)
class _Shown:
    name: str
    key: str | None
    role: str
    value: Any
    move: tuple[Call, Keys] | None = None  # if it only moves data: how, and its operands' keys


# The last run of each trace, in which the user is now looking around.
_LAST: WeakKeyDictionary[Trace, tuple[Any, Any, Trial, list[_Shown]]] = WeakKeyDictionary()


def run_view(trace: Trace, step: Step, **choices: Any) -> Json:
    """`choices` are those of `_run`, and name the same run in later requests."""
    _LAST.pop(trace, None)
    trial, shown = _run(trace, step, **choices)
    slowest = sorted(trial.kernels.items(), key=lambda item: -item[1].seconds)
    results = [index for index, item in enumerate(shown) if item.role == "result"]
    return {
        "entry": trial.entry,
        "entries": entries_of(source_of(trace, step)[0]),
        "verdict": trial.verdict,
        "remark": prose(trial.remark),
        "error": error_text(trial.max_error),
        "engine": AS_THREADS if step.executable.library.interprets else "compiled",
        "seconds": trial.seconds,
        "reference_seconds": trial.reference_seconds,
        "printed": trial.printed[:10_000],
        "kernels": [{"name": name, **vars(time)} for name, time in slowest[:KERNELS]],
        "other_kernels": max(len(slowest) - KERNELS, 0),
        "keys": [item.key for item in shown],
        "result": results[0] if results else len(shown) - 1,
        "values": _page(shown, 0),
    }


def values_view(trace: Trace, step: Step, start: int, **choices: Any) -> list[Json]:
    return _page(_run(trace, step, **choices)[1], start)


def tensor_view(
    trace: Trace,
    step: Step,
    index: int,
    plane: Sequence[int] = (),
    zoom: Sequence[int] | None = None,
    **choices: Any,
) -> Json:
    trial, shown = _run(trace, step, **choices)
    item = shown[index]
    view = _named(item, index) | heat_view(item.value, plane=plane, zoom=zoom)
    if item.move and "cells" in view:
        call, keys = item.move
        whole = {(other.key, other.name): other.value for other in shown}
        names = ((var, (key, var.name)) for var, key in keys.variables.items())
        values = {var: whole[name] for var, name in names if name in whole}
        view["origins"] = origins_of(call, values, trial.sizes, item.value, places_of(view))
    return view


def _run(
    trace: Trace,
    step: Step,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
    entry: str | None = None,
    given: Mapping[str, Any] | None = None,
    from_finding: bool = False,
) -> tuple[Trial, list[_Shown]]:
    chosen = dict(sizes or {})
    report = latest_report(trace) if from_finding else None
    if report is not None and report.finding:
        given, entry = report.finding.inputs, report.finding.entry
    given = given or None
    key, last = (step, chosen, seed, entry), _LAST.get(trace)
    if last is None or last[0] != key or last[1] is not given:
        with suppress(ExplorerError):  # a module of kernels alone has no one entry
            chosen = run_sizes(trace, step, chosen)
        trial = run_trial(trace, step, chosen, seed, given, entry)
        modules = step.after, source_of(trace, step)[0]
        keys = [keys_of(module, trial.entry) for module in modules]
        shown = [_with_move(item, keys) for item in _values(trial, step)]
        last = _LAST[trace] = key, given, trial, shown
    return last[2], last[3]


def _with_move(item: _Shown, programs: Sequence[Keys]) -> _Shown:
    """Once an operator has become a kernel, the source still says what it does."""
    for keys in programs:
        if call := moving_call(keys.parts.get(item.key or "")):
            return replace(item, move=(call, keys))
    return item


def _values(trial: Trial, step: Step) -> Iterator[_Shown]:
    """The inputs, each binding, and those outputs that are not simply a binding's value."""
    module, function = step.after, step.after[trial.entry]
    is_graph = isinstance(function, Function)
    own = keys_of(module, trial.entry).variables
    params = {p.name: own.get(p) for p in getattr(function, "params", ())}
    for name, value in trial.inputs.items():
        if is_graph or f"`{name}` after the call" not in trial.outputs:
            yield from _parts(name, params[name], "input", value)

    keys = {id: key for name in module.graphs for id, key in keys_of(module, name).nodes.items()}
    result = function.body.result if isinstance(function, Function) else None
    returned = {own.get(x) for x in leaves(result) if isinstance(x, Var)} if result else set()
    constants: set[object] = set()
    has_result = False
    for binding, value in trial.values.items():
        operands = [x for x in leaves(binding.value) if not isinstance(x, GlobalVar)]
        tensors = [x for x in operands if isinstance(x, Var | Constant)]
        if tensors and all(isinstance(x, Constant) or x in constants for x in tensors):
            constants.add(binding.var)
        if (key := keys.get(binding.id)) is not None:
            role = "result" if key in returned else "weight" if binding.var in constants else ""
            has_result |= role == "result"
            yield from _parts(binding.var.name, key, role, value)
    for label, value in trial.outputs.items():
        if label.startswith("`"):
            name = label.split("`")[1]
            yield from _parts(name, params[name], "result", value)
        elif not has_result:
            yield from _parts(label, None, "result", value)


def _parts(name: str, key: str | None, role: str, value: Any) -> Iterator[_Shown]:
    for label, part in labelled(name, value):
        if not callable(part) and not (type(part) is tuple or part is None):
            is_few = role == "weight" and np.size(part) <= _FEW
            yield _Shown(label, key, "" if is_few else role, part)


def _page(shown: list[_Shown], start: int) -> list[Json]:
    def small(item: _Shown) -> Json:
        if item.role == "weight":
            return {"shape": [*item.value.shape], "text": "constant"}
        return heat_view(item.value, SMALL)

    chosen = enumerate(shown[start : start + PAGE], start)
    return [_named(item, index) | small(item) for index, item in chosen]


def _named(item: _Shown, index: int) -> Json:
    named = {"index": index, "name": item.name, "key": item.key, "role": item.role}
    return named | {"moved": item.move is not None}
