"""Trying an answer on many programs, and cutting down one on which it fails."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Protocol

from explorer.analysis import well_formed
from explorer.diagnostics import ExplorerError
from explorer.diagnostics.printing import captured_output
from explorer.exercises.exercise import BLANK, read
from explorer.exercises.outline import Body
from explorer.exercises.programs import Programs
from explorer.exercises.verdict import Verdict
from explorer.ir.module import Module
from explorer.script import parse

_SHRINKING_ATTEMPTS = 120


class Fault(NamedTuple):
    """The answer raised, hung, gave a wrong result, or only left work undone."""

    kind: Literal["raised", "hung", "wrong", "undone"]
    verdict: Verdict


class Trial(Protocol):
    def __call__(self, module: Module, seed: int, only: str | None, is_last: bool) -> Fault | None:
        """It need look for `only` one kind of fault, and may take longer over the last program."""


class Search:
    def __init__(self, programs: Programs | None, examples: Iterable[Any]) -> None:
        self.programs = programs
        self.examples = [examples] if isinstance(examples, str) else [*examples]
        if programs is None and not self.examples:
            raise ExplorerError(
                "An answer must be tried on something: give `programs` or `examples`."
            )
        if not isinstance(programs, Programs | None):
            hint = "Give programs of your own as examples=[...]."
            raise ExplorerError(f"`programs` must be a Programs, but is {programs!r}.", hint=hint)
        if programs:
            for plant in programs.plant:  # a slip in one must not be blamed on a student
                kind: dict[str, Any] = {"shape": programs.shape, "dtype": programs.dtype}
                parse(*Programs(plant=plant, size=1, count=1, **kind))

    @property
    def extent(self) -> str:
        count = len(self.examples) + len(self.programs or ())
        return f"all {count} programs" if count > 1 else "the program"

    def objection(self, trial: Trial) -> Verdict | None:
        """Work left undone is reported only if nothing worse is found."""
        programs = self.programs
        cases: list[tuple[Any, Body | None]] = [(example, None) for example in self.examples]
        cases += [(programs._text(o), o) for o in programs._outlines()] if programs else []
        worst: tuple[Fault, Module, Body | None, int] | None = None
        with captured_output():
            for seed, (source, outline) in enumerate(cases):
                fault = trial(module := read(source), seed, None, False)
                if fault and (worst is None or fault.kind != "undone"):
                    worst = fault, module, outline, seed
                    if fault.kind != "undone":
                        break
            if worst is None:
                return None
            fault, module, outline, seed = worst
            if fault.kind == "hung" or fault.verdict is BLANK:
                return fault.verdict
            if programs and outline:
                module = _shrunk(programs, outline, trial, fault.kind, seed) or module
        # Once more, to find the plainest inputs, and so that what the answer prints is seen once.
        return (trial(module, seed, None, True) or fault).verdict


def _shrunk(programs: Programs, outline: Body, trial: Trial, kind: str, seed: int) -> Module | None:
    """Take any simpler program with the same kind of fault, until there is none."""
    smallest, tried = None, {programs._text(outline)}
    candidates = programs._simpler(outline)
    while len(tried) < _SHRINKING_ATTEMPTS and (candidate := next(candidates, None)):
        if (text := programs._text(candidate)) in tried:
            continue
        tried.add(text)
        if (module := _if_well_formed(text)) is None:
            continue
        fault = trial(module, seed, kind, False)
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
