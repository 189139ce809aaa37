"""Exercises about passes: write one, mend one, or find what breaks one."""

import inspect
import io
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any, Literal, NamedTuple

from explorer.analysis import well_formed
from explorer.api import explore
from explorer.diagnostics import ExplorerError, PassError
from explorer.exercises.exercise import (
    BLANK,
    Exercise,
    accident,
    function_of,
    read,
    require_goal,
    shortfall,
)
from explorer.exercises.meaning import objection, verified
from explorer.exercises.outline import Body
from explorer.exercises.patience import TooLong, patiently
from explorer.exercises.programs import Programs
from explorer.exercises.verdict import Verdict
from explorer.ir.module import Module
from explorer.pipeline.verify import Report
from explorer.pipeline.verify.suite import accepted, param_names
from explorer.script import parse

_PLAIN = Programs()
_GLANCE = 0.03  # the effort for each of many programs: about ten inputs
_SHRINKING_ATTEMPTS = 120


def write_pass(
    title: str,
    goal: Callable[[Module, Module], Any],
    programs: Programs | None = _PLAIN,
    *,
    examples: Iterable[Any] = (),
    starter: Any = None,
    hint: str = "",
    explain: str = "",
) -> Exercise:
    """Write a pass, or mend the `starter`. The answer is a pass or a list of them.

    On the `examples` and then the random `programs`, it must keep the meaning and meet
    `goal(before, after)`. A random program on which it fails is made as small as it can be, so
    the goal must be one that a right pass meets on any program.
    """
    require_goal(goal)
    texts = [examples] if isinstance(examples, str) else [*examples]
    if programs is None and not texts:
        raise ExplorerError("A pass must be tried on something: give `programs` or `examples`.")
    if not isinstance(programs, Programs | None):
        hint = "Give programs of your own as examples=[...]."
        raise ExplorerError(f"`programs` must be a Programs, but is {programs!r}.", hint=hint)
    for plant in programs.plant if programs else ():
        assert programs
        parse(*Programs(plant=plant, shape=programs.shape, dtype=programs.dtype, size=1, count=1))

    def judge(answer: Any) -> Verdict:
        if answer is None:  # which `explore` would take for the default pipeline
            return BLANK
        verdict = _Examination(answer, goal).verdict(texts, programs)
        if verdict.status == "wrong" and _same_code(answer, starter):
            message = f"This is still the pass that you were given. {verdict.message}"
            return replace(verdict, status="not attempted", message=message)
        return verdict

    return Exercise(title, judge, hint, explain)


class _Fault(NamedTuple):
    """The pass raised, hung, changed the meaning, or left work undone."""

    kind: Literal["raised", "hung", "meaning", "goal"]
    verdict: Verdict


@dataclass
class _Examination:
    answer: Any
    goal: Callable[[Module, Module], Any]
    has_changed_any: bool = False

    def verdict(self, examples: list[Any], programs: Programs | None) -> Verdict:
        """A wrong result matters more than work left undone, so it is looked for first."""
        cases: list[tuple[Any, Body | None]] = [(example, None) for example in examples]
        cases += [(programs._text(o), o) for o in programs._outlines()] if programs else []
        worst: tuple[_Fault, Module, Body | None, int] | None = None
        with redirect_stdout(io.StringIO()):
            for seed, (source, outline) in enumerate(cases):
                fault = self.fault_on(module := read(source), seed)
                if fault and (worst is None or fault.kind != "goal"):
                    worst = fault, module, outline, seed
                    if fault.kind != "goal":
                        break
            if worst is None and not self.has_changed_any:
                return Verdict("wrong", f"Your pass changed none of {len(cases)} programs.")
            if worst is None:
                tried = f"all {len(cases)} programs" if len(cases) > 1 else "the program"
                return Verdict("correct", f"Your pass does its job on {tried}, and breaks none.")
            fault, module, outline, seed = worst
            if fault.kind == "hung" or fault.verdict is BLANK:
                return fault.verdict
            if programs and outline:
                module = self.shrunk(programs, outline, fault.kind, seed) or module
        # Once more, to find the plainest inputs, and so that what the pass prints is seen once.
        return (self.fault_on(module, seed, effort=1) or fault).verdict

    def fault_on(
        self, module: Module, seed: int, effort: float = _GLANCE, only: str | None = None
    ) -> _Fault | None:
        try:
            trace = patiently(lambda: explore(module, self.answer))
        except TooLong as error:
            return _Fault("hung", replace(accident(error), trace=explore(module, [])))
        except PassError as error:
            if (verdict := accident(error)) is not BLANK:
                message = f"Your pass fails on the program below. {verdict.message}"
                verdict = replace(verdict, message=message, trace=explore(module, []))
            return _Fault("raised", verdict)
        if any(step.changed for step in trace):
            self.has_changed_any = True
            lead = "Your pass changes what the program below does."
            if (
                only in (None, "meaning")
                and (found := objection(trace, verified(trace, effort=effort, seed=seed), lead))
                is not None
            ):
                return _Fault("meaning", found)
        if only in (None, "goal") and (words := shortfall(self.goal, module, trace.last.after)):
            message = f"Your pass leaves work undone in the program below. {words}"
            return _Fault("goal", Verdict("wrong", message, trace=trace))
        return None

    def shrunk(self, programs: Programs, outline: Body, kind: str, seed: int) -> Module | None:
        """Take any simpler program with the same kind of fault, until there is none."""
        smallest, tried = None, {programs._text(outline)}
        candidates = programs._simpler(outline)
        while len(tried) < _SHRINKING_ATTEMPTS and (candidate := next(candidates, None)):
            if (text := programs._text(candidate)) in tried:
                continue
            tried.add(text)
            if (module := _if_well_formed(text)) is None:
                continue
            fault = self.fault_on(module, seed, only=kind)
            if fault and fault.kind == "hung":
                break
            if fault and fault.kind == kind:
                smallest, candidates = module, programs._simpler(candidate)
        return smallest


def _if_well_formed(text: str) -> Module | None:
    try:
        module = parse(text)
    except ExplorerError:
        return None
    return module if well_formed(module) else None


def _same_code(answer: Any, starter: Any) -> bool:
    """Whether two passes were written alike, wherever they were written."""

    def essence(part: Any) -> Any:
        if isinstance(part, CodeType):
            return part.co_code, part.co_names, [*map(essence, part.co_consts)]
        if inspect.isfunction(part):  # a pattern's pass holds the student's function in a cell
            cells = [cell.cell_contents for cell in part.__closure__ or ()]
            inner = [essence(cell.__code__) for cell in cells if inspect.isfunction(cell)]
            return essence(part.__code__), inner
        return repr(part)

    return starter is not None and essence(function_of(answer)) == essence(function_of(starter))


def break_pass(
    title: str, wrong_pass: Any, program: Any = None, *, hint: str = "", explain: str = ""
) -> Exercise:
    """Find what shows that a pass is wrong.

    With a `program`, the answer is its inputs: an array, a tuple of them, or a dict by name.
    Without one, the answer is a program that the pass gets wrong, or on which it fails.
    """
    lead = "That breaks it."

    def judge_inputs(answer: Any) -> Verdict:
        trace = explore(program, wrong_pass)
        source = trace.source.after
        entry = source.entry()
        names = param_names(source, entry)
        is_several = isinstance(answer, Mapping | tuple) or (
            isinstance(answer, list) and len(names) > 1
        )
        inputs, _ = accepted(source, entry, answer if is_several else [answer])
        if missing := [name for name in names if name not in inputs]:
            return Verdict("wrong", f"`{entry}` also needs a value for `{missing[0]}`.")
        report = verified(trace, [inputs[name] for name in names])
        if report.finding and not report.source.finding:
            return Verdict("correct", f"{lead} {report.finding.message}", "", trace, inputs)
        if not report.ok:
            return _unfit(report)
        words = "On these inputs the program does the same before the pass and after it."
        return Verdict("wrong", words, trace=trace, inputs=inputs)

    def judge_program(answer: Any) -> Verdict:
        if not (form := well_formed(module := read(answer))):
            return Verdict("wrong", f"Your program is not well formed. {form.problems[0].message}")
        try:
            trace = explore(module, wrong_pass)
        except PassError as error:
            return Verdict("correct", f"{lead} {error.message}", trace=explore(module, []))
        if not any(step.changed for step in trace):
            return Verdict("wrong", "The pass leaves your program as it is.", trace=trace)
        report = verified(trace)
        if report.ok:
            words = (
                "The pass changes your program, but it still does the same on every input tried."
            )
            return Verdict("wrong", words, trace=trace)
        if report.source.finding or not report.finding:
            return _unfit(report)
        found = objection(trace, report, lead)
        assert found is not None
        return replace(found, status="correct")

    judge = judge_program if program is None else judge_inputs
    return Exercise(title, judge, hint, explain, program)


def _unfit(report: Report) -> Verdict:
    first = next(verdict for verdict in (report.source, *report) if not verdict.ok)
    reason = first.finding.message if first.finding else first.reason
    return Verdict("wrong", f"That shows nothing about the pass. {reason}")
