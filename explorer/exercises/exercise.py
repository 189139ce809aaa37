"""What every kind of exercise shares: blanks, accidents, goals and strict mode."""

import dis
import inspect
import os
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from explorer.api import explore
from explorer.diagnostics import ExplorerError
from explorer.diagnostics.progress import progress
from explorer.exercises import patience
from explorer.exercises.verdict import Verdict
from explorer.ir.module import Module
from explorer.pipeline.blame import where_raised
from explorer.rewrite import Pass

BLANK = Verdict("not attempted", "Write your answer, then run the cell again.")


class ExerciseError(ExplorerError, AssertionError):
    """In strict mode, an answer is wrong or missing. `verdict` says why."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(str(verdict))
        self.verdict = verdict

    def __reduce__(self) -> tuple[Any, ...]:
        return ExerciseError, (self.verdict,)

    def _render_traceback_(self) -> list[str]:
        return self.message.split("\n")


@dataclass(frozen=True, eq=False, repr=False)
class Exercise:
    """A task, and the means to check an answer to it."""

    title: str
    judge: Callable[[Any], Verdict]
    hint: str = ""
    explain: str = ""
    source: Any = None

    @cached_property
    def program(self) -> Module | None:
        """The program that the exercise is about, if it has one."""
        return None if self.source is None else read(self.source)

    def check(self, answer: Any, strict: bool | None = None) -> Verdict:
        """Judge an answer. As a cell's last line, this shows the verdict.

        If `strict`, which defaults to whether EXPLORER_STRICT is set and not 0, anything but a
        correct answer raises an `ExerciseError`.
        """
        with progress("Checking your answer"):
            verdict = replace(self._verdict(answer), title=self.title)
        if verdict.ok:
            return replace(verdict, message=f"{verdict.message} {self.explain}".strip())
        verdict = replace(verdict, hint=self.hint)
        if strict is None:
            strict = os.environ.get("EXPLORER_STRICT", "") not in ("", "0")
        if strict:
            raise ExerciseError(verdict)
        return verdict

    def _verdict(self, answer: Any) -> Verdict:
        try:
            return BLANK if is_blank(answer) else self.judge(answer)
        except (Exception, SystemExit, patience.TooLong) as error:
            return accident(error)

    def __repr__(self) -> str:
        return f"<Exercise: {self.title}>"


def read(program: Any) -> Module:
    return explore(program, []).source.after


def function_of(answer: Any) -> Any:
    """What the student wrote, whether or not it has been made into a pass."""
    return answer.rewrite if isinstance(answer, Pass) else answer


def is_blank(answer: Any) -> bool:
    """`...`, alone, as an item or at the end of a line of text; or an empty function."""
    if isinstance(answer, dict | list | tuple | set):
        items = answer.values() if isinstance(answer, dict) else answer
        return any(item is ... for item in items)
    if isinstance(answer, str):
        return bool(re.search(r"^[^#\n]*\.\.\.[ \t]*(#.*)?$", answer, re.MULTILINE))
    if inspect.isfunction(function := function_of(answer)):
        return _instructions(function) in map(_instructions, (lambda: None, lambda: ...))
    return answer is ...


def _instructions(function: Callable[..., Any]) -> list[tuple[str, Any]]:
    return [(i.opname, i.argval) for i in dis.get_instructions(function) if i.opname != "NOP"]


def accident(error: BaseException) -> Verdict:
    """The verdict on an answer that raised `error`."""
    if isinstance(error, NotImplementedError) or isinstance(error.__cause__, NotImplementedError):
        return BLANK
    if isinstance(error, ExplorerError):
        return Verdict("wrong", error.message, str(error).removeprefix(error.message).strip("\n"))
    place = where_raised(error)
    detail = f" --> {place}\n{place.excerpt()}" if place else ""
    if isinstance(error, patience.TooLong):
        words = f"It was still running after {patience.SECONDS:g} seconds, so it was stopped."
        return Verdict("wrong", f"{words} Look for a loop that never ends.", detail)
    said = "".join(traceback.format_exception_only(error)).strip()
    return Verdict("wrong", f"Checking your answer raised {said}", detail)


def untouched(verdict: Verdict, what: str) -> Verdict:
    """The verdict on something to be mended that is still as it was handed out."""
    message = f"This is still the {what} that you were given. {verdict.message}"
    return replace(verdict, status="not attempted", message=message)


def shortfall(goal: Callable[..., Any], *args: Any) -> str | None:
    """None if the goal is met, and otherwise what to tell the student."""
    try:
        outcome = patience.patiently(lambda: goal(*args))
    except AssertionError as error:
        outcome = str(error)
        if not outcome:
            return "It does not do all that the exercise asks."
    if isinstance(outcome, str):
        return outcome or None
    return None if outcome is None or outcome else "It does not do all that the exercise asks."


def require_goal(goal: Any) -> None:
    if not callable(goal):
        hint = "Give a function that returns None if all is well, and otherwise a sentence."
        raise ExplorerError(f"A goal is a function, but this is {goal!r}.", hint=hint)
