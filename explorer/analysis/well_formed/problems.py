"""What `well_formed` finds."""

from dataclasses import dataclass

from explorer.diagnostics import Span
from explorer.diagnostics.surrogates import escaping


@dataclass(frozen=True)
class Problem:
    message: str
    span: Span | None = None
    hint: str | None = None


@dataclass(frozen=True, repr=False)
class Report:
    """True when there are no problems."""

    problems: tuple[Problem, ...] = ()

    @property
    def reasons(self) -> list[str]:
        return [problem.message for problem in self.problems]

    def __bool__(self) -> bool:
        return not self.problems

    @escaping
    def __repr__(self) -> str:
        lines = (f"{p.span.place}: {p.message}" if p.span else p.message for p in self.problems)
        return "\n".join(["Not well formed.", *lines]) if self.problems else "Well formed."
