"""The rules that every module obeys, before and after each pass."""

from dataclasses import dataclass

from explorer.diagnostics import Span


@dataclass(frozen=True)
class Problem:
    message: str
    span: Span | None = None
    hint: str | None = None


@dataclass(frozen=True)
class Report:
    """True when there are no problems."""

    problems: tuple[Problem, ...] = ()

    @property
    def reasons(self) -> list[str]:
        return [problem.message for problem in self.problems]

    def __bool__(self) -> bool:
        return not self.problems


def well_formed(program: object) -> Report:
    return Report()
