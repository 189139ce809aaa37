"""The state of one analysis: records, facts, constraints, and the symbols that have a meaning."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from explorer.analysis.shapes.constraints import Constraint
from explorer.analysis.shapes.records import Record, map_dims
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Binding, Var
from explorer.symbolic import (
    Cause,
    ContradictionError,
    Dim,
    Facts,
    FreshSymbol,
    Relation,
    Symbol,
    TooComplexError,
    substitute,
)


@dataclass(frozen=True, slots=True)
class Origin:
    """What the rule for `binding` gave, before the facts known at time `when` simplified it."""

    binding: Binding
    raw: Record
    when: int
    minted: tuple[Symbol, ...]
    order: int


@dataclass(frozen=True, slots=True)
class Proved:
    """A requirement that needs no check, because of the facts known at time `when`."""

    statement: Relation
    cause: Cause
    when: int


class Ledger:
    """If `tolerant`, a contradiction is listed in `errors` instead of raised."""

    def __init__(self, taken: set[str], tolerant: bool) -> None:
        self.facts = Facts()
        self.records: dict[Var, Record] = {}
        self.origins: dict[Var, Origin] = {}
        self.constraints: list[Constraint] = []
        self.proved: dict[Var, list[Proved]] = {}
        self.errors: list[tuple[ShapeError, bool]] = []  # and whether every run must meet it
        self.definitions: dict[Symbol, Dim] = {}  # symbols that only name another size
        self.in_scope: dict[Symbol, None] = {}  # in the order of definition
        self.minted: list[Symbol] = []
        self.taken = taken
        self.binding: Binding | None = None
        self.depth = 0
        self._tolerant = tolerant
        self._numbers = itertools.count()

    def fresh(self, signed: bool = False) -> Symbol:
        """The next unused one of S0, S1, ..."""
        name = next(name for i in self._numbers if (name := f"S{i}") not in self.taken)
        self.taken.add(name)
        self.minted.append(symbol := FreshSymbol(name, signed=signed))
        self.in_scope[symbol] = None
        return symbol

    def forget_minted(self) -> None:
        self.taken.difference_update(symbol.name for symbol in self.minted)
        self.minted.clear()
        self._numbers = itertools.count()

    def simplify(self, dim: Dim) -> Dim:
        try:
            return self.facts.simplify(dim)
        except ShapeError:  # undefined, so in a branch that cannot run
            return dim

    def simplified(self, record: Record) -> Record:
        return map_dims(record, self.simplify)

    def require(self, statement: Relation, cause: Cause, checked: bool = False) -> None:
        """The current binding needs this, so from here on it is a fact."""
        var = self.binding.var if self.binding else None
        if statement.left == statement.right:
            return
        if self.proves(statement):
            if var is not None and not checked:
                self.proved.setdefault(var, []).append(Proved(statement, cause, self.facts.now))
            return
        stated = Relation(statement.left, statement.relation, statement.right)
        try:
            if (statement := stated.plainest()).relation != stated.relation:
                sides = f"{stated.left} and {stated.right}"
                cause = replace(cause, rule=f"{cause.rule}, and these are {sides}")
            self.facts.add(statement, cause)
        except ContradictionError as error:
            self.fail(error, is_certain=not checked)
        except TooComplexError:
            return
        id, name = (self.binding.id, self.binding.var.name) if self.binding else (None, None)
        self.constraints.append(Constraint(statement, cause, id, name, self.depth > 0, checked))

    def proves(self, statement: Relation) -> bool:
        try:
            return self.facts.proves(statement)
        except ShapeError:
            return False

    def define(self, symbol: Symbol, value: Dim, cause: Cause) -> None:
        """`symbol` is a new name for `value`."""
        self.in_scope[symbol] = None
        self.definitions[symbol] = self.in_first_terms(value)
        self.grant(Relation(symbol, "==", value), cause)

    def grant(self, statement: Relation, cause: Cause) -> None:
        """Something that is so, rather than needs to be."""
        try:
            self.facts.add(statement, cause)
        except ContradictionError as error:
            self.fail(error, is_certain=False)

    def in_first_terms(self, dim: Dim) -> Dim:
        """`dim` without the symbols that only name other sizes, if that is not too complex."""
        try:
            return substitute(dim, self.definitions)
        except ShapeError:
            return dim

    def fail(self, error: ShapeError, is_certain: bool) -> None:
        """A contradiction inside a branch only means that this branch cannot run."""
        if not self._tolerant and self.depth == 0:
            raise error
        self.errors.append((error, is_certain and self.depth == 0))

    @contextmanager
    def nested(self) -> Iterator[None]:
        """A branch or local function: its facts and symbols end with it."""
        outer, defined = self.binding, len(self.in_scope)
        self.depth += 1
        try:
            with self.facts.supposing():
                yield
        finally:
            self.depth -= 1
            self.binding = outer
            while len(self.in_scope) > defined:
                self.in_scope.popitem()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        listed, outer = len(self.constraints), self.binding
        try:
            with self.facts.all_or_nothing():
                yield
        except ShapeError:
            del self.constraints[listed:]
            raise
        finally:
            self.binding = outer
