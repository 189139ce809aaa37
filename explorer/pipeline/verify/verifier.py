"""Going through a trace, and giving each step its verdict."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from explorer.diagnostics import ExplorerError
from explorer.diagnostics.progress import progress
from explorer.interpreter.fuel import TooCostlyError
from explorer.interpreter.machine import check_runnable
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.pipeline.step import Step
from explorer.pipeline.verify.engines import Compiler, Engine, NotCompiledError, compiled_form
from explorer.pipeline.verify.findings import Fault, explained
from explorer.pipeline.verify.hazards import HazardError, gap_that_shows, hazard_in, shadowed_call
from explorer.pipeline.verify.observe import Case
from explorer.pipeline.verify.reference import Reference
from explorer.pipeline.verify.report import Finding, Report, Status, Verdict
from explorer.pipeline.verify.signatures import effectful_functions, entries_of, signature_change
from explorer.pipeline.verify.suite import Suite

if TYPE_CHECKING:
    from explorer.pipeline.trace import Trace

_FUEL = 500  # statements of kernels to interpret for each step; native code runs the other cases
_SECOND_OPINIONS = 4  # the cases that both engines run
_TOO_LONG = "It takes too long to run. Try a larger `effort`."
_UNREGISTERED = "No function is registered"


class NotCheckedError(Exception):
    pass


@dataclass
class Verifier:
    trace: "Trace"
    arrays: Sequence[Any]
    entry: str | None
    seed: int
    sizes: Mapping[str, int]
    effort: float
    compiles: bool = True  # if not, the steps are only interpreted, which is quicker for tiny ones

    def __post_init__(self) -> None:
        self._compiler = Compiler()
        self._suites: list[Suite] = []
        self._watched: dict[Kernel, HazardError | None] = {}
        self._given = self.arrays
        self._cases: list[str] = []
        self._culprit: Step | None = None  # the step since which all have been wrong
        self._notes: dict[str, None] = {}
        self._last_read: Module | None = None  # the latest program that could be read
        self._is_unfit = False  # the source has a hazard, and so no meaning to compare with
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
        self._is_unfit = False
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
        self._suites = [Suite(source, source, entry, effectful, native) for entry in entries]
        if not entries:
            return Verdict(step, "not checked", "There is no function to run.")
        self._last_read, self._last_right = source, (source, self._suites)
        finding = (
            self._fill_warily(source)
            or self._hazard(Engine(source, native), source.kernels.values())
            or self._gap()
        )
        if finding:
            self._culprit, self._is_unfit = step, True
            return Verdict(step, "wrong", finding=finding)
        for suite in self._suites:
            if not any(map(_has_results, suite.references)):
                return Verdict(step, "not checked", _why_unchecked(suite, ran=False))
        return Verdict(step, "reference")

    def _fill_warily(self, source: Module) -> Finding | None:
        """Look at each kernel before it first runs. A hazard may make that run fail, or last."""
        kernels = source.kernels
        unseen = set(kernels)

        def look(name: str, args: Sequence[Any], unwritten: Collection[int]) -> None:
            if name in unseen:
                unseen.remove(name)
                if hazard := hazard_in(kernels, name, args, unwritten):
                    raise hazard

        for suite in self._suites:
            suite.on_kernel = look
            try:
                self._filled(suite)
            except HazardError as hazard:
                return _finding(hazard, suite)
            finally:
                suite.on_kernel = None
        return None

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
                self._culprit, self._is_unfit = None, False
                self._last_read = None  # so that the next step starts afresh
                reason = previous.finding.message if previous.finding else previous.reason
                return Verdict(step, "not checked", f"What it was given is unfit to run. {reason}")
        self._last_read, culprit = module, self._culprit
        if culprit and self._is_unfit:
            return _inherited(step, culprit)
        if not step.changed and not step.fixed:
            if previous.status == "not checked":
                return Verdict(step, "not checked", previous.reason)
            return _inherited(step, culprit) if culprit else Verdict(step, "unchanged")
        try:
            verdict = self._judged(step, before, culprit)
        except NotCheckedError as obstacle:
            return Verdict(step, "not checked", str(obstacle))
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
        try:
            return self._run(step, culprit, self.compiles)
        except NotCompiledError as error:
            self._notes[f"Some steps were only interpreted. {error.message}"] = None
            return self._run(step, culprit, compiles=False)

    def _run(self, step: Step, culprit: Step | None, compiles: bool) -> Verdict:
        module, references = step.after, [(s, r) for s in self._suites for r in s.references]
        engines = [Engine(module)]
        work = max((reference.work for _, reference in references), default=0)
        if compiles and (compiled := compiled_form(step, work)):
            engines.append(Engine(compiled, self._compiler.kernels_of(compiled)))
            watched = Engine(module, self._compiler.kernels_of(module))
            if finding := self._hazard(watched, _written_by_user(step)):
                return _inherited(step, culprit) if culprit else Verdict(step, "wrong", "", finding)

        errors: dict[Reference, float | None] = {}
        used: list[str] = []
        for engine in engines:
            # Operators are quickest in the interpreter, and loops in native code.
            is_main = engine is engines[-1 if module.kernels else 0]
            fuel = _FUEL * self.effort * (100 if is_main else 1)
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
                    fault = Fault(suite, engine, reference, found)
                    finding = explained(fault, step, self._right(suite.entry), self.effort)
                    return Verdict(step, "wrong", "", finding, engines=(engine.name,))
                used.append(engine.name)
                both = errors.get(reference), reference.error(seen)
                errors[reference] = max((e for e in both if e is not None), default=None)

        for suite in self._suites:
            tried = [r for r in suite.references if r in errors and _has_results(r)]
            if not any(errors[r] is None or r.is_telling for r in tried):
                raise NotCheckedError(_why_unchecked(suite, bool(tried)))
        status: Status = "identical" if all(e is None for e in errors.values()) else "matches"
        ordinary = next(iter(errors.values())) or 0.0
        return Verdict(step, status, "", None, ordinary, tuple(dict.fromkeys(used)), len(used))

    def _right(self, entry: str) -> tuple[Engine, Suite]:
        """The latest program that was right, and how to give it inputs."""
        assert self._last_right
        module, suites = self._last_right
        engine = Engine(module, self._compiler.kernels_of(module))
        return engine, next(suite for suite in suites if suite.entry == entry)

    def _narrowed(self, suite: Suite, step: Step) -> Suite:
        narrowed = suite.after(step)
        return suite if narrowed is suite else self._filled(narrowed)

    def _hazard(self, engine: Engine, suspects: Iterable[Kernel]) -> Finding | None:
        """Watch each kernel's first call. The first two cases take opposite branches.

        The `suspects` are also followed in full, through the largest case.
        """
        kernels = engine.module.kernels
        pending = set(suspects if self.compiles else ())

        def watch(name: str, args: Sequence[Any], unwritten: Any) -> None:
            if kernels[name] not in self._watched:
                self._watched[kernels[name]] = hazard_in(kernels, name, args, unwritten)

        def follow(name: str, args: Sequence[Any], unwritten: Any) -> None:
            if (kernel := kernels[name]) in pending and not self._watched.get(kernel):
                pending.remove(kernel)
                self._watched[kernel] = shadowed_call(kernel, name, args, unwritten, self.effort)

        def run(suite: Suite, reference: Reference, on_kernel: Callable[..., None]) -> None:
            machine = engine.observer(reference)
            if engine.module is suite.source:
                machine.native = reference.native
            machine.on_kernel = on_kernel
            machine.observe(suite.for_step(reference.case))

        for suite, reference in ((s, r) for s in self._suites for r in s.references[:2]):
            if any(kernel not in self._watched for kernel in kernels.values()):
                run(suite, reference, watch)
        for suite in self._suites:
            if pending and (references := suite.references or suite.failed):
                run(suite, max(references, key=_extent), follow)
        for kernel in kernels.values():
            if hazard := self._watched.setdefault(kernel, None):
                return _finding(hazard, self._suites[0])
        return None

    def _gap(self) -> Finding | None:
        """Only the source is searched. A gap that a pass opens shows as a wrong value."""
        for suite in self._suites:
            for reference in (*suite.references, *suite.failed):
                if hazard := gap_that_shows(reference):
                    case = reference.case
                    return replace(_finding(hazard, suite), inputs=case.inputs, sizes=case.sizes)
        return None


def _finding(hazard: HazardError, suite: Suite) -> Finding:
    return Finding("hazard", hazard.words, suite.entry, hazard.subject, hazard.span)


def _written_by_user(step: Step) -> set[Kernel]:
    """The kernels that a pass of the user's own made or changed."""
    code = getattr(step.transform, "rewrite", step.transform)
    if code is None or str(getattr(code, "__module__", "")).startswith("explorer."):
        return set()
    return {*step.after.kernels.values()} - {*step.before.kernels.values()}


def _extent(reference: Reference) -> tuple[bool, int]:
    inputs = reference.case.inputs.values()
    return reference.seen.error is None, sum(getattr(value, "size", 0) for value in inputs)


def _why_unchecked(suite: Suite, ran: bool) -> str:
    if ran:
        return "On these inputs, rounding alone could change every result."
    if any(map(_has_results, suite.references)):
        return _TOO_LONG
    if any(reference.is_blank for reference in suite.references):
        return "The source gives only NaN or empty tensors on the inputs tried. Pass your own."
    return suite.obstacle or _TOO_LONG


def _has_results(reference: Reference) -> bool:
    return reference.seen.error is None and not reference.is_blank


def _inherited(step: Step, culprit: Step) -> Verdict:
    return Verdict(step, "still wrong", f"since {culprit.name}")


def _story(case: Case) -> str:
    sizes = ", ".join(f"{name} = {size}" for name, size in case.sizes.items())
    return f"{case.entry}: {case.story}{sizes and f'; {sizes}'}"
