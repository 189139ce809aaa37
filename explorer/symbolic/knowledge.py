"""What is known about sizes, and the questions that it answers. `facts.py` adds to it.

Knowledge is four tables:

    replaced    j -> k,  n * m -> 12     rewrites shapes: every expression has one representative
    solved      k -> m + n               answers questions, but leaves shapes as they were written
    floors      n -> 1,  m - n -> 0      lower bounds; an upper bound is a floor of the negation
    pairs       {n, m}                   sizes that broadcast

Every answer errs on one side only: True means proved, and False means not proved.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from explorer.symbolic.bounds import Interval, bounds_given
from explorer.symbolic.dim import (
    Apply,
    Atom,
    Compound,
    Dim,
    Product,
    Symbol,
    TooComplexError,
    atoms_of,
    exact_quotient,
    from_atom,
    from_terms,
    lone_apply,
    terms_of,
)
from explorer.symbolic.extremes import absorbs, bcast, pick
from explorer.symbolic.relation import Relation, linear_parts
from explorer.symbolic.signs import is_nonnegative
from explorer.symbolic.substitute import OPERATIONS, map_atoms

_ROUNDS = 4  # of substituting solved equations into each other
_NEIGHBOURS = 4  # the most recent inequalities on a term that a proof tries to chain with


class Knowledge:
    def __init__(self) -> None:
        self._replaced: dict[Dim, Dim] = {}
        self._solved: dict[Product, Dim] = {}
        self._floors: dict[Dim, int] = {}
        self._pairs: dict[frozenset[Dim], bool] = {}
        self._intervals: dict[Atom, Interval] = {}  # the floors of lone atoms, for quick access
        self._forms_with: dict[tuple[Product, bool], list[Dim]] = {}  # the other floors, by term
        self._simplified: dict[Dim, Dim] = {}  # answers, until the tables next change
        self._undo: list[Callable[[], object]] = []

    # Questions

    def simplify(self, dim: Dim) -> Dim:
        """The representative of `dim`; the same object if nothing applies."""
        if isinstance(dim, int):
            return dim
        if isinstance(dim, Symbol):
            return self._representative(dim)
        if (simpler := self._simplified.get(dim)) is None:
            simpler = self._simplified[dim] = self._simplify_compound(dim)
        return dim if simpler == dim else simpler

    def _simplify_compound(self, dim: Compound) -> Dim:
        try:
            simpler: Dim = dim
            if any(isinstance(x, Apply) or x in self._replaced for x in atoms_of(dim)):
                simpler = self._cancel_divisions(map_atoms(dim, self._simplify_atom))
            if self._replaced and isinstance(simpler, Compound):
                simpler = self._replace_whole(simpler)
        except TooComplexError:
            return dim
        return simpler

    def proves(self, claim: Relation) -> bool:
        try:
            a, b = self.simplify(claim.left), self.simplify(claim.right)
            if claim.relation == "==":
                return self._equal(a, b)
            return self._at_least(a, b) if claim.relation == ">=" else self._broadcastable(a, b)
        except TooComplexError:
            return False

    def solution(self, dim: Dim) -> Dim:
        """`dim` in terms of the sizes that no equation has been solved for."""
        return self._expand(self.simplify(dim))

    def interval(self, dim: Dim) -> Interval:
        """The least and greatest values that `dim` is known not to pass."""
        simple = self.simplify(dim)
        lows, highs = [], []
        for way in {simple, self._expand(simple)}:
            low, high = bounds_given(way, self._intervals.get)
            lows += [low, self._recorded_floor(way)]
            highs += [high, -self._recorded_floor(-way)]
        return Interval(max(lows), min(highs))

    # The same, for operands that are already simplified

    def _equal(self, a: Dim, b: Dim) -> bool:
        if a == b:
            return True
        if isinstance(a, Symbol | int) and isinstance(b, Symbol | int) and not self._solved:
            return False  # they would have had one representative
        difference = self._expand(a - b)
        if isinstance(difference, int):
            return difference == 0
        return self._at_least(a, b) and self._at_least(b, a)

    def _at_least(self, a: Dim, b: Dim) -> bool:
        if self._is_loose(a) and self._is_loose(b):
            low = bounds_given(a, self._intervals.get).low
            return a == b or low >= bounds_given(b, self._intervals.get).high
        prove = partial(is_nonnegative, known=self._intervals.get, smaller=self._less_known_excess)
        with suppress(TooComplexError):
            margin = a - b
            return prove(margin) or ((other := self._expand(margin)) != margin and prove(other))
        return False

    def _is_loose(self, dim: Dim) -> bool:
        """Whether it is a number, or a symbol of which nothing is known but its interval."""
        if not isinstance(dim, Symbol):
            return isinstance(dim, int)
        forms = (self._forms_with.get(((dim,), sign)) for sign in (True, False))
        return not any(forms) and (dim,) not in self._solved

    def _broadcastable(self, a: Dim, b: Dim) -> bool:
        if 1 in (a, b) or frozenset((a, b)) in self._pairs or self._equal(a, b):
            return True
        pairs = list(itertools.product(bcast_operands(a), bcast_operands(b)))
        if len(pairs) == 1:
            return False
        own = {frozenset(p) for x in (a, b) for p in itertools.combinations(bcast_operands(x), 2)}
        return all(frozenset(pair) in own or self._broadcastable(*pair) for pair in pairs)

    def _recorded_floor(self, dim: Dim) -> float:
        if isinstance(dim, int):
            return dim
        scale, form, constant = linear_parts(dim)
        return self._floors.get(form, -math.inf) * scale + constant

    def _less_known_excess(self, goal: Dim) -> Iterator[Dim]:
        """`goal` less something known not to be negative, chosen so that a term cancels."""
        if not self._forms_with:
            return
        if self._recorded_floor(goal) >= 0:
            yield 0
        for product, weight in terms_of(goal).items():
            for form in reversed(self._forms_with.get((product, weight > 0), [])[-_NEIGHBOURS:]):
                own = abs(terms_of(form)[product])
                yield goal * own - (form - self._floors[form]) * abs(weight)

    # Rewriting

    def _representative(self, dim: Dim) -> Dim:
        path = []
        while dim in self._replaced:
            path.append(dim)
            dim = self._replaced[dim]
        for passed in path[:-1]:
            self._set(self._replaced, passed, dim)
        return dim

    def _simplify_atom(self, atom: Atom) -> Dim:
        if not isinstance(atom, Apply):
            return self._representative(atom)
        operands = tuple(map(self.simplify, atom.operands))
        result = OPERATIONS[atom.op](*operands)
        match lone_apply(result):
            case Apply("min", operands):
                result = pick("min", operands, lambda a, b: self._at_least(b, a))
            case Apply("max", operands):
                result = pick("max", operands, self._at_least)
            case Apply("bcast", operands):
                result = pick("bcast", operands, self._absorbs)
            case Apply("//" | "%" as op, (a, b)) if self._floors and self._at_least(b, a + 1):
                result = (0 if op == "//" else a) if self._at_least(a, 0) else result
        return self._representative(result)

    def _absorbs(self, a: Dim, b: Dim) -> bool:
        if absorbs(a, b) or self._at_least(a, 2):
            return True
        if (
            frozenset((a, b)) in self._pairs
            and self._replaced
            and self._representative(bcast(a, b)) == a
        ):
            return True
        return self._equal(a, b) or (self._at_least(b, 1) and self._at_least(a, b))

    def _cancel_divisions(self, dim: Dim) -> Dim:
        """`a // b * b` is `a`, if `b` is known to divide `a`."""
        for product, weight in terms_of(dim).items() if self._replaced else ():
            for atom in product:
                if isinstance(atom, Apply) and atom.op == "//":
                    a, b = atom.operands
                    term = from_terms({product: weight})
                    others = exact_quotient(term, from_atom(atom) * b)
                    if others is not None and self.simplify(a % b) == 0:
                        return self._cancel_divisions(dim - term + others * a)
        return dim

    def _replace_whole(self, dim: Compound) -> Dim:
        """Use what is known of `n * m` or of `n + m`, in a multiple of it or beside a constant."""
        terms = terms_of(dim)
        for product in [product for product in terms if len(product) > 1]:
            if isinstance(value := self._replaced.get(from_terms({product: 1})), int):
                terms[()] = terms.get((), 0) + terms.pop(product) * value
        whole = from_terms(terms)
        scale, form, constant = linear_parts(whole, positive=True)
        value = self._replaced.get(form)
        return value * scale + constant if isinstance(value, int) else whole

    def _expand(self, dim: Dim) -> Dim:
        """`dim` in the terms that no equation has been solved for. Remainders are written out."""

        def expanded(atom: Atom) -> Dim:
            if not isinstance(atom, Apply):
                return self._solved.get((atom,), atom)
            operands = [self._expand(operand) for operand in atom.operands]
            if atom.op == "%":
                return operands[0] - operands[1] * (operands[0] // operands[1])
            return self._solved.get((atom,), OPERATIONS[atom.op](*operands))

        with suppress(TooComplexError):
            for _ in range(_ROUNDS):
                if not self._solved and not any(isinstance(x, Apply) for x in atoms_of(dim)):
                    break
                new = dim
                for product, weight in terms_of(dim).items():
                    if len(product) > 1 and product in self._solved:
                        new += (self._solved[product] - from_terms({product: 1})) * weight
                if (new := map_atoms(new, expanded)) == dim:
                    break
                dim = self.simplify(new)
        return dim

    # Taking back

    def _set(self, table: dict[Any, Any], key: object, value: object) -> None:
        self._simplified.clear()
        if key in table:
            self._undo.append(partial(table.__setitem__, key, table[key]))
        else:
            self._undo.append(partial(table.pop, key))
        table[key] = value

    def _append(self, table: dict[Any, list[Any]], key: object, item: object) -> None:
        table.setdefault(key, []).append(item)
        self._undo.append(table[key].pop)

    def _take_back(self, mark: int) -> None:
        self._simplified.clear()
        while len(self._undo) > mark:
            self._undo.pop()()

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """What is learned inside is forgotten at the end, as in a branch."""
        mark = len(self._undo)
        try:
            yield
        finally:
            self._take_back(mark)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """What is learned inside is forgotten if an exception leaves."""
        mark = len(self._undo)
        try:
            yield
        except BaseException:
            self._take_back(mark)
            raise


def bcast_operands(dim: Dim) -> tuple[Dim, ...]:
    atom = lone_apply(dim)
    return atom.operands if atom and atom.op == "bcast" else (dim,)
