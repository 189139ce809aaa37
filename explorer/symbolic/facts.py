"""Facts about sizes, each with its cause, and which of them a conclusion rests on.

The solver keeps no proofs. To explain a conclusion we replay the facts near it into an empty
solver until it follows, and then drop those that it can do without. So reasoning stays simple
and quick, and an explanation names only what is needed.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from explorer.diagnostics import ShapeError, Span
from explorer.diagnostics.surrogates import escaping
from explorer.symbolic.dim import Symbol
from explorer.symbolic.relation import Cause, Relation
from explorer.symbolic.solver import Solver

_MAX_REPLAYED = 2000
_MAX_MINIMISED = 40  # dropping needless facts takes a replay for each
_MAX_SHOWN = 6


@dataclass(eq=False)
class Fact:
    """A relation as it was stated. It is in force from `since` until its branch ends."""

    statement: Relation
    cause: Cause
    since: int
    until: float = math.inf

    @escaping
    def __repr__(self) -> str:
        return f"{self.statement}    {self.cause}"


class ContradictionError(ShapeError):
    """Sizes cannot satisfy all of `reasons`, the last of which is the one that was refused."""

    def __init__(self, reasons: Sequence[Fact]) -> None:
        *earlier, last = self.reasons = tuple(reasons)
        verdict = "contradicts what is already required" if earlier else "can never hold"
        notes: list[tuple[str, Span | None]] = [
            (f"It conflicts with `{fact.statement}`: {fact.cause}.", fact.cause.span)
            for fact in earlier[-_MAX_SHOWN:]
        ]
        super().__init__(
            f"`{last.statement}` {verdict}: {last.cause}.", last.cause.span, notes=notes
        )


class Facts(Solver):
    def __init__(self) -> None:
        super().__init__()
        self.in_force: list[Fact] = []
        self.now = 0  # counts the facts ever added; lets a question be asked of an earlier time
        self._mentions: dict[Symbol, list[Fact]] = {}

    def add(self, statement: Relation, cause: Cause) -> Fact:
        """Raises `ContradictionError`, and changes nothing, if it cannot hold."""
        fact = Fact(statement, cause, since=self.now + 1)
        if not self.learn(statement):
            earlier = self._needed_for(lambda solver: not solver.learn(statement), statement)
            raise ContradictionError([*earlier, fact])
        self.now += 1
        self.in_force.append(fact)
        self._undo.append(self._expire)
        for symbol in dict.fromkeys(statement.symbols()):
            self._mentions.setdefault(symbol, []).append(fact)
        return fact

    def _expire(self) -> None:
        self.now += 1
        self.in_force.pop().until = self.now

    def reasons(
        self, claim: Relation, when: int | None = None, limit: int = _MAX_REPLAYED
    ) -> list[Fact]:
        """The facts that prove `claim`, as they arrived; the nearest `limit` if it takes more."""
        return self._needed_for(lambda solver: solver.proves(claim), claim, when, limit)

    def related(self, symbols: Iterable[Symbol], when: int | None = None) -> Iterator[Fact]:
        """The facts in force that bear on these symbols: nearest first, from the rarest one."""
        when = self.now if when is None else when
        pending = deque(
            sorted(dict.fromkeys(symbols), key=lambda x: len(self._mentions.get(x, ())))
        )
        seen: set[Symbol | Fact] = set(pending)
        while pending:
            for fact in self._mentions.get(pending.popleft(), ()):
                if fact.since > when:
                    break
                if fact not in seen and when < fact.until:
                    seen.add(fact)
                    yield fact
                    pending.extend(new := [x for x in fact.statement.symbols() if x not in seen])
                    seen.update(new)

    def _needed_for(
        self,
        follows: Callable[[Solver], bool],
        about: Relation,
        when: int | None = None,
        limit: int = _MAX_REPLAYED,
    ) -> list[Fact]:
        def holds(solver: Solver) -> bool:
            with solver.supposing(), suppress(ShapeError):
                return follows(solver)
            return False

        solver, used = Solver(), []
        nearby = itertools.islice(self.related(about.symbols(), when), limit)
        while not holds(solver) and (fact := next(nearby, None)):
            solver.learn(fact.statement)
            used.append(fact)
        for fact in used[-2::-1] if len(used) < min(limit, _MAX_MINIMISED) else ():
            solver = Solver()
            for other in used:
                if other is not fact:
                    solver.learn(other.statement)
            if holds(solver):
                used.remove(fact)
        return sorted(used, key=lambda fact: fact.since)
