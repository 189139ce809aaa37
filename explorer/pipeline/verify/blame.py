"""Finding where a wrong step first goes wrong, by running it beside the step before."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from explorer.diagnostics import Span
from explorer.interpreter.fuel import TooCostlyError
from explorer.interpreter.machine import Frame
from explorer.ir.graph import Binding, Call, Function, Operand, Tuple, Var
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Kernel, Store
from explorer.ir.module import Module
from explorer.ir.walk import all_bindings
from explorer.pipeline.verify.observe import Case, Observer, copied, labelled
from explorer.pipeline.verify.reference import Difference, Reference
from explorer.pipeline.verify.tolerance import Tolerance

_SAMPLES = 12


@dataclass(frozen=True)
class Place:
    """`binding` is None in a lone kernel, where `name` is a buffer's."""

    name: str
    span: Span | None
    binding: Binding | None = None
    words: str = ""


@dataclass(frozen=True)
class _Bound:
    binding: Binding
    at_first: Any
    at_last: Any  # the same storage, after whatever overwrote it


def first_difference(
    earlier: Reference, later: Observer, case: Case, found: Difference
) -> Place | None:
    """`earlier` is a run of the last program that was right, and `later` will run the step's."""
    if found.kind != "effect" and not (found.kind == "error" and earlier.seen.error):
        with suppress(TooCostlyError):
            if place := _first_wrong_value(earlier, later, case):
                return place
    if found.binding:
        return Place(found.binding.var.name, found.span or found.binding.span, found.binding)
    return _producer(earlier.module, case.entry, found.label)


def source_span(place: Place, source: Module) -> Span | None:
    """After a pass that printed the program and read it again, only the name leads back."""
    bindings = [b for graph in source.graphs.values() for b in all_bindings(graph.body) if b.span]
    if place.span and any(b.span and b.span.source is place.span.source for b in bindings):
        return place.span
    return next((b.span for b in bindings if b.var.name == place.name), place.span)


def _first_wrong_value(earlier: Reference, later: Observer, case: Case) -> Place | None:
    exact = Observer(earlier.module, earlier.effectful, earlier.script, earlier.native)
    old, new = _bound(exact, earlier.case), _bound(later, case)
    pairs = list(_paired(old, new))
    tolerances = {
        (index, when): {k: Tolerance(v) for k, v in labelled("", getattr(old[index], when))}
        for when in ("at_first", "at_last")
        for index, _ in pairs
    }
    for sample in range(_SAMPLES):
        nudged = _bound(earlier.nudged(sample), earlier.case)
        for (index, when), parts in tolerances.items():
            if index < len(nudged) and nudged[index].binding is old[index].binding:
                for label, value in labelled("", getattr(nudged[index], when)):
                    parts.get(label, Tolerance(value)).widen(value)

    # A pass may rightly give a binding a new shape, and rightly use its storage again.
    for when, needs_shape in (("at_first", True), ("at_last", True), ("at_first", False)):
        for index, bound in pairs:
            for label, value in labelled("", getattr(bound, when)):
                tolerance = tolerances[index, when].get(label)
                mismatch = tolerance and tolerance.mismatch(value)
                if mismatch and (mismatch.index is not None or not needs_shape):
                    binding, name = bound.binding, old[index].binding.var.name
                    since = "is overwritten later. It then " if when == "at_last" else ""
                    words = f"`{name}{label}` {since}{mismatch.words}."
                    return Place(name, old[index].binding.span or binding.span, binding, words)
    return None


def _bound(machine: Observer, case: Case) -> list[_Bound]:
    found: list[_Bound] = []

    def note(binding: Binding, value: Any, frame: Frame) -> None:
        call = binding.value
        if not (isinstance(call, Call) and getattr(call.callee, "allocates", False)):
            found.append(_Bound(binding, copied(value), value))

    machine.on_binding = note
    machine.observe(case)
    return found


def _paired(old: list[_Bound], new: list[_Bound]) -> Iterator[tuple[int, _Bound]]:
    """Each new value, with the position of the old one that it stands for.

    Bindings are known by their ids. A pass that made the program afresh leaves only their names.
    """
    ids = {bound.binding.id for bound in old} & {bound.binding.id for bound in new}

    def key(binding: Binding) -> Hashable:
        return binding.id if binding.id in ids else binding.var.name

    positions: dict[Hashable, list[int]] = {}
    for index, bound in enumerate(old):
        positions.setdefault(key(bound.binding), []).append(index)
    totals, so_far = Counter(key(bound.binding) for bound in new), Counter[Hashable]()
    for bound in new:
        own = key(bound.binding)
        if len(positions.get(own, ())) == totals[own]:
            yield positions[own][so_far[own]], bound
            so_far[own] += 1


def _producer(module: Module, entry: str, label: str) -> Place | None:
    """What gives the output of this label its value."""
    function = module[entry]
    name = label.split("`")[1] if label.startswith("`") else None
    if isinstance(function, Kernel):
        stores = [s for s in all_statements(function.body) if isinstance(s, Store)]
        spans = [store.span for store in stores if store.buffer.name == name]
        return Place(name or entry, spans[-1] if spans else function.span)
    if name or not isinstance(function, Function):
        return Place(name or entry, getattr(function, "span", None))
    by_var = {binding.var: binding for binding in function.bindings}
    value: Operand = function.body.result
    for position in label.replace("]", "").split("[")[1:]:
        fields = by_var[value].value if isinstance(value, Var) and value in by_var else value
        if isinstance(fields, Tuple) and int(position) < len(fields.fields):
            value = fields.fields[int(position)]
    binding = by_var.get(value) if isinstance(value, Var) else None
    return Place(binding.var.name, binding.span, binding) if binding else None
