"""What the source does on one case, and whether another run does the same."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.diagnostics import Span
from explorer.interpreter.fuel import TooCostlyError
from explorer.ir.graph import Binding
from explorer.ir.module import Module
from explorer.pipeline.verify.observe import (
    GIVEN,
    Case,
    Effect,
    Kernels,
    Observation,
    Observer,
    OnKernel,
)
from explorer.pipeline.verify.rounding import NudgedObserver, Nudger
from explorer.pipeline.verify.tolerance import Tolerance

SAMPLES = 24  # nudged runs before anything is called wrong; most checks need two or none
_FUEL = 6000


@dataclass(frozen=True)
class Difference:
    """`kind` is "value", "effect", "error" or "aliasing". `label` names the value."""

    kind: str
    words: str
    label: str = ""
    binding: Binding | None = None
    span: Span | None = None


class Reference:
    """The interpreter's run of `module`. Kernels too long for it are taken from `native`."""

    def __init__(
        self,
        module: Module,
        case: Case,
        effectful: Collection[str],
        native: Kernels | None,
        work: float = math.inf,
        script: list[Effect] | None = None,
        *,
        is_long: bool = False,  # known to be too long for the interpreter
        on_kernel: OnKernel | None = None,
    ) -> None:
        self.module, self.case, self.effectful = module, case, effectful
        self.native: Kernels | None = None
        fuel = 5 * _FUEL if native is None else 0 if is_long else _FUEL
        machine = Observer(module, effectful, script, fuel=fuel, work=work)
        machine.on_kernel = on_kernel
        try:
            self.seen = machine.observe(case)
        except TooCostlyError:
            if native is None or machine.fuel.left >= 0:
                raise
            self.native = native
            machine = Observer(module, effectful, script, native, work=work)
            machine.on_kernel = on_kernel
            self.seen = machine.observe(case)
        self.work, self.allocates = machine.work.used, machine.allocations > 0
        self.script = self.seen.effects if script is None else script
        self.tolerances = {label: Tolerance(value) for label, value in self.seen.values.items()}
        self.only_failure_counts = False  # a check of sizes may move ahead of effects
        self._samples = 0
        self._path_varies = False

    @property
    def is_undefined(self) -> bool:
        """A failure that the program did not ask for may be optimised away with its binding."""
        return self.seen.error is not None and not self.seen.deliberate

    @property
    def is_blank(self) -> bool:
        """Made-up inputs gave nothing but NaN or empty tensors, as most wrong programs would."""
        outputs = [value for label, value in self.seen.values.items() if self.is_output(label)]
        blank = (isinstance(x, np.ndarray) and bool(np.all(x != x)) for x in outputs)
        return bool(outputs and self.case.inputs) and self.case.story != GIVEN and all(blank)

    @property
    def is_telling(self) -> bool:
        """Whether agreeing with this run is evidence that the results are right."""
        outputs = [t for label, t in self.tolerances.items() if self.is_output(label)]
        is_open = bool(outputs) and all(t.is_open for t in outputs)
        return not (self.seen.error or self.is_blank or self._path_varies or is_open)

    def nudged(self, sample: int) -> Observer:
        work = 4 * self.work + 1e8
        machine = NudgedObserver(self.module, self.effectful, self.script, self.native, work=work)
        machine.nudger = Nudger(sample)
        return machine

    def difference(self, actual: Observation) -> Difference | None:
        """What is wrong with `actual`, beyond all that rounding can explain."""
        if self.only_failure_counts and actual.error:
            return None
        while found := self._difference(actual):
            if self._path_varies and found.kind != "value":
                return None
            if self._samples >= SAMPLES:
                return found
            for _ in range(max(2, self._samples // 2)):
                self._sample()
        return None

    def error(self, actual: Observation) -> float | None:
        """The largest relative error in any value, or None if all are identical."""
        shared = self.tolerances.keys() & actual.values.keys()
        errors = (self.tolerances[label].error(actual.values[label]) for label in shared)
        return max((error for error in errors if error is not None), default=None)

    def is_output(self, label: str) -> bool:
        return not label.startswith("`") or label.split("`")[1] in self.case.written

    def _sample(self) -> None:
        self._samples += 1
        try:
            sample = self.nudged(self._samples - 1).observe(self.case)
        except TooCostlyError:
            return
        if _path_difference(sample, self.seen):
            self._path_varies = True  # a branch or an assertion hangs on a rounding
        for label in self.tolerances.keys() & sample.values.keys():
            self.tolerances[label].widen(sample.values[label])

    def _difference(self, actual: Observation) -> Difference | None:
        if found := _path_difference(actual, self.seen):
            return found
        for label, tolerance in sorted(self.tolerances.items(), key=_effects_first):
            if label not in actual.values:
                if label.startswith("`"):  # a parameter that is now a constant
                    continue
                return Difference("value", f"There is no {label}.", label)
            if mismatch := tolerance.mismatch(actual.values[label]):
                return self._wrong_value(label, mismatch.words, actual)
        for label in actual.values:
            if label not in self.tolerances:
                return Difference("value", f"The source has no {label}.", label)
        for a, b in _overlaps(actual) - _overlaps(self.seen):
            words = f"{a} and {b} share memory, so that writing to one changes the other."
            return Difference("aliasing", words, b)
        return None

    def _wrong_value(self, label: str, words: str, actual: Observation) -> Difference:
        if label.startswith("the operands of effect "):
            effect = actual.effects[int(label.split()[-1].split("[")[0]) - 1]
            words = f"An operand of {_called(effect)} {words}."
            return Difference("value", words, label, effect.binding)
        return Difference("value", f"{'The ' if label == 'result' else ''}{label} {words}.", label)


def _effects_first(item: tuple[str, Any]) -> bool:
    return not item[0].startswith("the operands")


def _called(effect: Effect) -> str:
    return effect.name if effect.name == "R.print" else f'"{effect.name}"'


def _path_difference(actual: Observation, expected: Observation) -> Difference | None:
    """A difference in which effects happen, or in whether the run ends well."""
    for got, due in itertools.zip_longest(actual.effects, expected.effects):
        if got and due and _identity(got) != _identity(due):
            words = f"It calls {_quoted(got)} where the source calls {_quoted(due)}."
            return Difference("effect", words, binding=due.binding)
        if got and not due and not expected.error:
            words = f"It calls {_quoted(got)} once more than the source does."
            return Difference("effect", words, binding=got.binding)
        if got and not due:
            break
        if due and not got and (expected.error or not actual.error):
            words = f"The source calls {_quoted(due)}, and this step leaves that out."
            return Difference("effect", words, binding=due.binding)
    if actual.error and not expected.error:
        words = f"It fails where the source runs: {actual.error.message}"
        return Difference("error", words, binding=actual.failed_at, span=actual.error.span)
    if expected.error and (not actual.error or len(actual.effects) > len(expected.effects)):
        words = f"It runs on where the source fails: {expected.error.message}"
        return Difference("error", words, binding=expected.failed_at, span=expected.error.span)
    return None


def _identity(effect: Effect) -> tuple[Any, ...]:
    return effect.name, len(effect.args), effect.args[0] if effect.name == "R.print" else None


def _quoted(effect: Effect) -> str:
    has_format = effect.name == "R.print" and effect.args[0]
    return f"R.print({effect.args[0]!r})" if has_format else _called(effect)


def _overlaps(seen: Observation) -> set[tuple[str, str]]:
    def owner(array: Any) -> int:
        return id(array if array.base is None else array.base)

    groups: dict[int, list[tuple[str, Any]]] = {}
    for label, value in seen.values.items():
        if label.startswith("result") and isinstance(value, np.ndarray):
            groups.setdefault(owner(value), []).append((label, value))
    pairs = (pair for group in groups.values() for pair in itertools.combinations(group, 2))
    return {(a, b) for (a, x), (b, y) in pairs if np.may_share_memory(x, y)}
