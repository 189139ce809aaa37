"""Exercises about passes and analyses: write one, mend one, or find what breaks one."""

import dis
import inspect
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any

from explorer.analysis import well_formed
from explorer.api import explore
from explorer.diagnostics import PassError
from explorer.exercises.exercise import (
    BLANK,
    Exercise,
    accident,
    function_of,
    read,
    require_goal,
    shortfall,
    untouched,
)
from explorer.exercises.meaning import objection, verified
from explorer.exercises.patience import TooLong, patiently
from explorer.exercises.programs import Programs
from explorer.exercises.search import Fault, Search
from explorer.exercises.verdict import Verdict
from explorer.ir.module import Module
from explorer.pipeline.verify import Finding, Report
from explorer.pipeline.verify.suite import accepted, param_names

_PLAIN = Programs()
_GLANCE = 0.03  # the effort for each of many programs: about ten inputs
_INCIDENTAL = ("EXTENDED_ARG", "NOP", "PUSH_NULL")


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
    search = Search(programs, examples)

    def judge(answer: Any) -> Verdict:
        if answer is None:  # which `explore` would take for the default pipeline
            return BLANK
        verdict = search.objection(trial := _PassTrial(answer, goal))
        if verdict is None and trial.has_changed_any:
            return Verdict("correct", f"Your pass does its job on {search.extent}.")
        if verdict is None:
            verdict = Verdict("wrong", f"Your pass changes nothing in {search.extent} tried.")
        return untouched(verdict, "pass") if _same_code(answer, starter) else verdict

    return Exercise(title, judge, hint, explain)


@dataclass
class _PassTrial:
    answer: Any
    goal: Callable[[Module, Module], Any]
    has_changed_any: bool = False

    def __call__(self, module: Module, seed: int, only: str | None, is_last: bool) -> Fault | None:
        try:
            trace = patiently(lambda: explore(module, self.answer))
        except (PassError, TooLong) as error:
            return _stumbled("Your pass", error, module)
        if any(step.changed for step in trace):
            self.has_changed_any = True
            if only in (None, "wrong"):
                report = verified(trace, effort=1 if is_last else _GLANCE, seed=seed)
                found = objection(trace, report, "Your pass changes what the program below does.")
                if found is not None:
                    return Fault("wrong", found)
        if only in (None, "undone") and (words := shortfall(self.goal, module, trace.last.after)):
            message = f"Your pass falls short on the program below. {words}"
            return Fault("undone", Verdict("wrong", message, trace=trace))
        return None


def _stumbled(subject: str, error: BaseException, module: Module) -> Fault:
    if (verdict := accident(error)) is not BLANK:
        message = f"{subject} fails on the program below. {verdict.message}"
        verdict = replace(verdict, message=message, trace=explore(module, []))
    return Fault("hung" if isinstance(error, TooLong) else "raised", verdict)


def _same_code(answer: Any, starter: Any) -> bool:
    """Whether two passes were written alike. A cell and a file compile a little differently."""

    def essence(part: Any) -> Any:
        if isinstance(part, CodeType):
            steps = (i for i in dis.get_instructions(part) if i.opname not in _INCIDENTAL)
            return [
                (i.opname.replace("METHOD", "ATTR"), i.opcode in dis.hasjrel or essence(i.argval))
                for i in steps
            ]
        if inspect.isfunction(part):  # a pattern's pass holds the student's function in a cell
            cells = [cell.cell_contents for cell in part.__closure__ or ()]
            inner = [essence(cell.__code__) for cell in cells if inspect.isfunction(cell)]
            return essence(part.__code__), inner
        return repr(part)

    return starter is not None and essence(function_of(answer)) == essence(function_of(starter))


def write_analysis(
    title: str,
    reference: Callable[[Any], Any],
    programs: Programs | None = _PLAIN,
    *,
    examples: Iterable[Any] = (),
    hint: str = "",
    explain: str = "",
) -> Exercise:
    """Write a function of a program's `main` that returns what `reference` does."""
    require_goal(reference)
    search = Search(programs, examples)

    def judge(answer: Any) -> Verdict:
        def trial(module: Module, seed: int, only: str | None, is_last: bool) -> Fault | None:
            main = module[module.entry()]
            try:
                given = patiently(lambda: answer(main))
            except (Exception, TooLong) as error:
                return _stumbled("Your function", error, module)
            if given == (right := reference(main)):
                return None
            ours, due = _shown(given), _shown(right)
            words = f"For the program below it returns `{ours}`, and should return `{due}`."
            if ours == due:
                words += " They print alike, but are not of the same types."
            return Fault("wrong", Verdict("wrong", words, trace=explore(module, [])))

        if not callable(answer):
            return Verdict("wrong", f"The answer is a function, not a `{type(answer).__name__}`.")
        found = search.objection(trial)
        return Verdict("correct", f"It is right on {search.extent}.") if found is None else found

    return Exercise(title, judge, hint, explain)


def _shown(value: Any) -> str:
    is_set = isinstance(value, Set) and len(value) > 0
    return (f"{{{', '.join(sorted(map(repr, value)))}}}" if is_set else repr(value))[:400]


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
            return replace(_broken(lead, report.finding, inputs), trace=trace)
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


def _broken(lead: str, finding: Finding, given: Mapping[str, Any]) -> Verdict:
    """The verifier simplifies inputs, and its words are about those that it ended with."""
    if finding.input_lines == replace(finding, inputs=given).input_lines:
        return Verdict("correct", f"{lead} {finding.message}", inputs=given)
    words = f"{lead} So do the simpler inputs below, cut down from yours. {finding.message}"
    return Verdict("correct", words, "\n".join(finding.input_lines), inputs=given)


def _unfit(report: Report) -> Verdict:
    first = next(verdict for verdict in (report.source, *report) if not verdict.ok)
    reason = first.finding.message if first.finding else first.reason
    return Verdict("wrong", f"That shows nothing about the pass. {reason}")
