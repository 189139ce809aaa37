"""Going through a trace, and giving each step its verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from explorer.diagnostics import ExplorerError
from explorer.diagnostics.progress import progress
from explorer.interpreter.machine import check_runnable
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.pipeline.step import Step
from explorer.pipeline.verify.blame import first_difference, source_span
from explorer.pipeline.verify.engines import Compiler, compiled_form
from explorer.pipeline.verify.fuel import TooCostlyError
from explorer.pipeline.verify.hazards import HazardError, hazard_in
from explorer.pipeline.verify.observe import Case, Kernels, Observer
from explorer.pipeline.verify.reference import Difference, Reference
from explorer.pipeline.verify.report import Finding, Report, Verdict
from explorer.pipeline.verify.shrink import shrink
from explorer.pipeline.verify.signatures import effectful_functions, entries_of, signature_change
from explorer.pipeline.verify.suite import Suite

if TYPE_CHECKING:
    from explorer.pipeline.trace import Trace

_FUEL = 500  # statements of kernels to interpret for each step; native code runs the other cases
_SECOND_OPINIONS = 4  # the cases that both engines run
_SHRINKING_WORK = 4e9
_UNREGISTERED = "No function is registered"


class NotCheckedError(Exception):
    pass


@dataclass(frozen=True)
class _Engine:
    name: str
    module: Module
    native: Kernels | None = None

    def observer(self, reference: Reference, fuel: float = math.inf) -> Observer:
        return Observer(self.module, reference.effectful, reference.script, self.native, fuel)


@dataclass
class Verifier:
    trace: "Trace"
    arrays: Sequence[Any]
    entry: str | None
    seed: int
    sizes: Mapping[str, int]
    effort: float

    def __post_init__(self) -> None:
        self._compiler = Compiler()
        self._suites: list[Suite] = []
        self._watched: dict[Kernel, HazardError | None] = {}
        self._given = self.arrays
        self._cases: list[str] = []
        self._culprit: Step | None = None  # the step since which all have been wrong
        self._notes: dict[str, None] = {}
        self._last_read: Module | None = None  # the latest program that could be read
        self._last_right: tuple[Module, list[Suite]] | None = None

    def report(self) -> Report:
        with progress("Verifying", len(self.trace) + 1) as begin:
            begin("the reference")
            verdicts = [self._begin_with(self.trace.source, lambda: self.trace.source.after)]
            for step in self.trace:
                begin(step.name)
                verdicts.append(self._verdict(step, verdicts[-1]))
        return Report(verdicts[0], tuple(verdicts[1:]), tuple(self._cases), tuple(self._notes))

    def _begin_with(self, step: Step, read: Callable[[], Module]) -> Verdict:
        """Take a program as the source that the following steps must agree with."""
        self._last_read = self._culprit = None
        try:
            check_runnable(source := read())
        except ExplorerError as error:
            return Verdict(step, "not checked", error.message)
        is_first = step is self.trace.source
        names_one = is_first and (self.entry is not None or self.arrays)
        entries = [source.entry(self.entry)] if names_one else entries_of(source)
        effectful = effectful_functions([source, *(s.after for s in self.trace if s.readable)])
        native = self._compiler.kernels_of(source)
        self._given = self.arrays if is_first else ()
        self._suites = [self._filled(Suite(source, source, e, effectful, native)) for e in entries]
        self._last_read, self._last_right = source, (source, self._suites)
        if finding := self._hazard(_Engine("interpreted", source, native)):
            self._culprit = step
            return Verdict(step, "wrong", finding=finding)
        if reason := self._lack_of_evidence():
            return Verdict(step, "not checked", reason)
        return Verdict(step, "reference")

    def _filled(self, suite: Suite) -> Suite:
        if self._given:
            suite.add_given(self._given)
        else:
            suite.add_seeded(self.seed, self.sizes, self.effort)
        self._cases += [_story(reference.case) for reference in suite.references]
        if suite.too_costly:
            left_out = f"{suite.too_costly} further inputs of `{suite.entry}` were left out"
            self._notes[f"{left_out} to save time. A larger `effort` tries them."] = None
        if any(reference.native for reference in suite.references):
            note = "Where the source's loops were too long for the interpreter, they ran compiled."
            self._notes[note] = None
        return suite

    def _verdict(self, step: Step, previous: Verdict) -> Verdict:
        try:
            module, before = step.after, step.before
        except ExplorerError as error:
            return Verdict(step, "not checked", error.message)
        if before is not self._last_read:  # as when TVM turns from the graph to its kernels
            previous = self._begin_with(step, lambda: before)
            self._notes[f"From {step.name} on, the reference is the program it was given."] = None
            if self._last_read is None or previous.finding:
                self._culprit = None
                reason = previous.finding.message if previous.finding else previous.reason
                return Verdict(step, "not checked", f"What it was given is unfit to run. {reason}")
        self._last_read, culprit = module, self._culprit
        if not step.changed and not step.fixed:
            if previous.status == "not checked":
                return Verdict(step, "not checked", previous.reason)
            return _inherited(step, culprit) if culprit else Verdict(step, "unchanged")
        try:
            verdict = self._judged(step, before, culprit)
        except NotCheckedError as reason:
            return Verdict(step, "not checked", str(reason))
        except ExplorerError as error:
            return Verdict(step, "not checked", f"It cannot be run. {error.message}")
        self._culprit = None if verdict.ok else culprit or step
        if verdict.ok:
            self._last_right = module, self._suites
        elif verdict.finding and previous.status == "not checked":
            reason = "The fault may lie in the steps just before, which were not checked."
            return replace(verdict, reason=reason)
        return verdict

    def _judged(self, step: Step, before: Module, culprit: Step | None) -> Verdict:
        for suite in self._suites:
            if suite.entry not in before or signature_change(suite.narrowed, before, suite.entry):
                raise NotCheckedError("An earlier step changed the signature.")
            if words := signature_change(before, step.after, suite.entry, step.fixed):
                span = getattr(before[suite.entry], "span", None)
                return Verdict(
                    step, "wrong", finding=Finding("signature", words, suite.entry, None, span)
                )
        self._suites = [self._narrowed(suite, step) for suite in self._suites]
        check_runnable(step.after)
        references = [(suite, r) for suite in self._suites for r in suite.references]

        engines = [_Engine("interpreted", step.after)]
        if compiled := compiled_form(step, max((r.work for _, r in references), default=0)):
            engines.append(_Engine("compiled", compiled, self._compiler.kernels_of(compiled)))
        if step.after.kernels:
            native = self._compiler.kernels_of(step.after)
            if finding := self._hazard(_Engine("compiled", step.after, native)):
                return _inherited(step, culprit) if culprit else Verdict(step, "wrong", "", finding)

        errors: list[tuple[Reference, float]] = []
        used: list[str] = []
        for engine in engines:
            fuel = _FUEL * self.effort
            # Operators are quickest in the interpreter, and loops in native code.
            is_main = engine is engines[-1 if step.after.kernels else 0]
            for suite, reference in references[: None if is_main else _SECOND_OPINIONS]:
                machine = engine.observer(reference, fuel)
                try:
                    seen = machine.observe(suite.for_step(reference.case))
                except TooCostlyError:
                    break
                fuel = machine.fuel.left
                if seen.error and seen.error.message.startswith(_UNREGISTERED):
                    raise NotCheckedError(seen.error.message)
                if found := reference.difference(seen):
                    if culprit:
                        return _inherited(step, culprit)
                    finding = self._finding(step, engine, suite, reference, found)
                    return Verdict(step, "wrong", "", finding, engines=(engine.name,))
                used.append(engine.name)
                if (error := reference.error(seen)) is not None:
                    errors.append((reference, error))
        if reason := self._lack_of_evidence():
            raise NotCheckedError(reason)
        worst = max((e for r, e in errors if r is references[0][1]), default=0.0)
        status: Any = "matches" if errors else "identical"
        return Verdict(step, status, "", None, worst, tuple(dict.fromkeys(used)), len(used))

    def _narrowed(self, suite: Suite, step: Step) -> Suite:
        narrowed = suite.after(step)
        return suite if narrowed is suite else self._filled(narrowed)

    def _lack_of_evidence(self) -> str | None:
        for suite in self._suites:
            if not any(reference.is_telling for reference in suite.references):
                if any(reference.seen.error is None for reference in suite.references):
                    return "On these inputs, rounding alone could change every result."
                return suite.obstacle or "It takes too long to run. Try a larger `effort`."
        return None

    def _hazard(self, engine: _Engine) -> Finding | None:
        """Watch each kernel's first call on the first case."""
        kernels = engine.module.kernels
        for suite in self._suites if any(k not in self._watched for k in kernels.values()) else ():
            for reference in suite.references[:1]:
                machine, case = engine.observer(reference), suite.for_step(reference.case)
                if engine.module is suite.source:
                    machine.native = reference.native

                def watch(name: str, args: Sequence[Any], unwritten: Any) -> None:
                    if kernels[name] not in self._watched:
                        self._watched[kernels[name]] = hazard_in(kernels, name, args, unwritten)

                machine.on_kernel = watch
                machine.observe(case)
        for hazard in filter(None, map(self._watched.get, kernels.values())):
            suite = self._suites[0]
            return Finding("hazard", hazard.words, suite.entry, hazard.subject, hazard.span)
        return None

    def _finding(
        self, step: Step, engine: _Engine, suite: Suite, reference: Reference, found: Difference
    ) -> Finding:
        work = 2 * reference.work + 1e8

        def shows(case: Case) -> bool:
            nonlocal reference, found
            try:
                smaller = suite.reference(case, work, tame=reference.native is not None)
                seen = engine.observer(smaller, 12 * _FUEL).observe(suite.for_step(case))
            except TooCostlyError:
                return False
            difference = None if smaller.is_undefined else smaller.difference(seen)
            if difference is None or difference.kind != found.kind:
                return False
            reference, found = smaller, difference
            return True

        attempts = min(80, int(self.effort * _SHRINKING_WORK / (25 * reference.work + 1)))
        case = shrink(suite, reference.case, shows, attempts)

        assert self._last_right
        right, suites = self._last_right
        earlier_case = next(s for s in suites if s.entry == suite.entry).for_step(case)
        native = self._compiler.kernels_of(right)
        earlier = Reference(right, earlier_case, suite.effectful, native, script=reference.script)
        later = engine.observer(reference)
        place = first_difference(earlier, later, suite.for_step(case), found)

        words = found.words
        if engine.native and compiled_form(step, 0) is not step.after:
            words += " Only compiled code shows this, so the fault may lie in the back end."
        finding = Finding(found.kind, words, suite.entry, inputs=case.inputs, sizes=case.sizes)
        if place is None:
            return finding
        node = place.binding.id if place.binding else None
        detail = "" if place.words.partition(" ")[2] in words else place.words
        return replace(
            finding,
            binding=place.name,
            span=source_span(place, suite.source),
            detail=detail,
            node=node,
        )


def _inherited(step: Step, culprit: Step) -> Verdict:
    return Verdict(step, "still wrong", f"since {culprit.name}")


def _story(case: Case) -> str:
    sizes = ", ".join(f"{name} = {size}" for name, size in case.sizes.items())
    return f"{case.entry}: {case.story}{sizes and f'; {sizes}'}"
