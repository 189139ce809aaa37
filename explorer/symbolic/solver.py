"""Learning a relation: entering it, and all that plainly follows, in the tables of `Knowledge`.

A relation is entered in its simplest form, and that depends on what else is known. So each
relation watches its symbols, and is learned again when there is news of one. That is why the
order in which facts arrive does not matter.
"""

import itertools
import math
from collections import Counter, OrderedDict
from contextlib import suppress

from explorer.diagnostics import ShapeError
from explorer.symbolic.bounds import EVERYTHING, Interval, bounds, bounds_given
from explorer.symbolic.dim import (
    Apply,
    Dim,
    FreshSymbol,
    Product,
    Symbol,
    TooComplexError,
    atoms_of,
    common_factor,
    divide_exactly,
    from_atom,
    from_terms,
    lone_apply,
    symbols_in,
    terms_of,
)
from explorer.symbolic.extremes import bcast, minimum
from explorer.symbolic.knowledge import Knowledge, bcast_operands
from explorer.symbolic.relation import (
    Comparison,
    Relation,
    as_remainder,
    linear_parts,
)

# Consequences may never end (a < b < 2 * a - b). Each relation earns some steps, to spend now or
# later, which keeps the total linear. Stopping early loses proofs but never makes a wrong one.
_FIRST_STEPS = 1000
_STEPS_EARNED = 12
_MAX_RAISES = 3  # of one floor, in learning one relation


class _ImpossibleError(Exception):
    """No integers satisfy what has been learned."""


class Solver(Knowledge):
    def __init__(self) -> None:
        super().__init__()
        self._watchers: dict[Symbol, list[Relation]] = {}
        self._solved_for: dict[Dim, Dim] = {}
        self._watching: dict[tuple[Symbol, Relation], bool] = {}
        self._agenda: OrderedDict[Relation, None] = OrderedDict()  # a queue without repeats
        self._raised: Counter[Dim] = Counter()
        self._steps = _FIRST_STEPS

    def learn(self, relation: Relation) -> bool:
        """False if it contradicts what is known, and then nothing changes."""
        mark = len(self._undo)
        self._steps += _STEPS_EARNED
        self._agenda = OrderedDict({relation: None})
        self._raised.clear()
        try:
            while self._agenda and self._steps > 0:
                self._steps -= 1
                with suppress(TooComplexError):
                    self._enter(self._agenda.popitem(last=False)[0])
        except (_ImpossibleError, ShapeError):  # a division by zero, or bcast(3, 4)
            self._take_back(mark)
            return False
        return True

    def _follows(self, left: Dim, relation: Comparison, right: Dim) -> None:
        self._agenda[Relation(left, relation, right)] = None

    def _enter(self, relation: Relation) -> None:
        a, b = self.simplify(relation.left), self.simplify(relation.right)
        if relation.relation == "broadcasts with":
            self._pair(a, b)
        elif relation.relation == "==":
            self._equate(a, b)
        else:
            for margin in dict.fromkeys((a - b, self._expand(a - b))):
                self._bound(margin)

    def _watch(self, relation: Relation) -> None:
        for symbol in relation.symbols():
            if (symbol, relation) not in self._watching:
                self._set(self._watching, (symbol, relation), True)
                self._append(self._watchers, symbol, relation)

    def _wake(self, dim: Dim, inequalities: bool = True) -> None:
        for symbol in dict.fromkeys(symbols_in(dim)):
            room = max(self._steps - len(self._agenda), 0)
            watchers = itertools.islice(reversed(self._watchers.get(symbol, ())), room)
            self._agenda.update({x: None for x in watchers if inequalities or x.relation != ">="})

    # Equalities

    def _equate(self, a: Dim, b: Dim) -> None:
        difference = a - b
        if isinstance(difference, int):
            _require(difference == 0)
            return
        if (remainder := as_remainder(difference)) is not None and not isinstance(remainder, int):
            difference = remainder
        for atom in atoms_of(common_factor(difference)):  # n * m == n * k, where n >= 1
            if self._at_least(from_atom(atom), 1) and len(terms_of(difference)) > 1:
                return self._follows(divide_exactly(difference, from_atom(atom)), "==", 0)

        scale, form, constant = linear_parts(difference, positive=True)
        _require(constant % scale == 0)
        value = -constant // scale
        _require(not self._at_least(form, value + 1) and not self._at_least(value - 1, form))

        sides = [from_terms({product: 1}) for product in terms_of(form)]
        if isinstance(form, Symbol):
            return self._replace(form, value)
        if value == 0 and len(sides) == 2 and form == sides[0] - sides[1]:
            new, old = sorted(sides, key=_priority)
            if isinstance(new, Symbol) and isinstance(old, Symbol):
                return self._replace(old, new)
            if isinstance(new, Symbol) and len(bcast_operands(old)) > 1:
                self._watch(Relation(old, "==", new))
                return self._name_bcast(old, new)
        self._watch(Relation(form, "==", value).plainest())
        if len(bcast_operands(form)) > 1:
            return self._name_bcast(form, value)
        self._solve(form, value)

    def _replace(self, old: Symbol, new: Dim) -> None:
        low, high = bounds_given(old, self._intervals.get)
        self._set(self._replaced, old, new)
        if low > bounds(new).low:
            self._follows(new, ">=", int(low))
        if high < math.inf:
            self._follows(int(high), ">=", new)
        self._wake(old)

    def _name_bcast(self, old: Dim, new: Dim) -> None:
        """Each operand is `new` or 1."""
        operands = bcast_operands(old)
        self._set(self._replaced, old, new)
        self._wake(old)
        for operand in operands:
            if new == 1:
                self._follows(operand, "==", 1)
            elif operand != new:
                self._follows(operand, "broadcasts with", new)
                if new not in operands and not isinstance(new, int):
                    self._follows(bcast(operand, new), "==", new)

    def _solve(self, form: Dim, value: int) -> None:
        """Enter `form == value`, which replaces no symbol."""
        rest = self._expand(form - value)
        if isinstance(rest, int):
            _require(rest == 0)
        elif rest != form - value and as_remainder(rest) is None:
            self._follows(rest, "==", 0)
        elif (pivot := _pivot(rest)) is not None:
            term = from_terms({pivot: 1})
            self._set(self._solved, pivot, solution := term - rest * terms_of(rest)[pivot])
            if solution in self._solved_for:  # from k == m + n and j == m + n
                self._follows(term, "==", self._solved_for[solution])
            self._set(self._solved_for, solution, term)
            if (low := bounds_given(term, self._intervals.get).low) > -math.inf:
                self._follows(solution, ">=", int(low))
            self._wake(term)
        if form not in self._replaced:
            self._bound(form - value, tight=True)
            self._bound(value - form, tight=True)
            self._set(self._replaced, form, value)
            if len(terms_of(form)) == 1:
                self._wake(form)

    # Inequalities

    def _bound(self, margin: Dim, tight: bool = False) -> None:
        """Enter `margin >= 0`. It is `tight` if already known to be zero."""
        if isinstance(margin, int):
            return _require(margin >= 0)
        # Most bounds are on a symbol that nothing else relates to, and need no search.
        atoms = [*map(from_atom, atoms_of(margin))]
        is_plain = all(isinstance(x, Symbol) for x in atoms) and any(map(self._is_loose, atoms))
        high = bounds_given(margin, self._intervals.get).high
        _require(high >= 0 and (is_plain or not self._at_least(-1, margin)))
        scale, form, constant = linear_parts(margin)
        floor, terms = -(constant // scale), terms_of(form)
        is_symbol = isinstance(form, Symbol) or isinstance(-form, Symbol)

        if not tight and (high < scale or (not is_plain and self._at_least(floor, form))):
            return self._follows(form, "==", floor)
        if bounds_given(form, self._intervals.get).low >= floor:
            return
        if not is_symbol:
            self._watch(Relation(form, ">=", floor))
        if self._floors.get(form, -math.inf) < floor:
            self._raised[form] += 1
            if self._raised[form] > _MAX_RAISES:
                return
            self._set_floor(form, floor)
        if len(terms) == 1:
            return self._bound_operands(form, floor)
        for product, weight in terms.items():  # from n <= m and m <= 8 follows n <= 8
            term = from_terms({product: weight})
            others = bounds_given(form - term, self._intervals.get).high
            if floor - others > bounds_given(term, self._intervals.get).low:
                self._follows(term, ">=", floor - int(others))

    def _set_floor(self, form: Dim, floor: int) -> None:
        is_new = form not in self._floors
        self._set(self._floors, form, floor)
        match [*terms_of(form).items()]:
            case [((atom,), weight)]:
                low, high = self._intervals.get(atom) or (
                    EVERYTHING if isinstance(atom, Apply) else bounds(atom)
                )
                interval = Interval(floor, high) if weight > 0 else Interval(low, -floor)
                self._set(self._intervals, atom, interval)
            case terms if is_new:
                for product, weight in terms:
                    self._append(self._forms_with, (product, weight > 0), form)
        self._wake(form, inequalities=len(terms_of(form)) == 1)  # they hand on only intervals

    def _bound_operands(self, form: Dim, floor: int) -> None:
        """What `form >= floor` says of the parts of `form`, which is a single term."""
        ((product, weight),) = terms_of(form).items()
        match product, weight > 0:
            case ((Apply("min", operands),), True) | ((Apply("max", operands),), False):
                for operand in operands:
                    self._follows(operand * weight, ">=", floor)
            case (Apply("min" | "max", operands),), _:  # one of them has to reach the bound
                able = [x for x in operands if not self._at_least(floor - 1, x * weight)]
                if len(able) == 1:
                    self._follows(able[0] * weight, ">=", floor)
            case (Apply("//", (a, int(b))),), _:
                self._follows(a * weight, ">=", floor * b if weight > 0 else floor * b - b + 1)
            case (_, _, *_), True if floor >= 1:
                for factor in map(from_atom, product):
                    if self._at_least(factor, 0):
                        self._follows(factor, ">=", 1)

    # Broadcasting

    def _pair(self, a: Dim, b: Dim) -> None:
        if a == b or 1 in (a, b):
            return
        key = frozenset((a, b))
        if key not in self._pairs:
            self._set(self._pairs, key, True)
            self._watch(Relation(a, "broadcasts with", b))
            pairs = list(itertools.product(bcast_operands(a), bcast_operands(b)))
            for x, y in pairs if len(pairs) > 1 else ():
                self._follows(x, "broadcasts with", y)

        # One of three things holds. If two cannot, the third does.
        ways = [(x, y) for x, y in ((a, 1), (b, 1), (a, b)) if not self._differ(x, y)]
        _require(bool(ways))
        if len(ways) == 1:
            self._follows(ways[0][0], "==", ways[0][1])
        for x, y in ((a, b), (b, a)):
            atom = lone_apply(y)
            if atom and atom.op == "min" and x in atom.operands:
                limit = minimum(*(operand for operand in atom.operands if operand != x))
                if self._at_least(limit, 2):  # beyond the limit, they would differ and exceed 1
                    self._follows(limit, ">=", x)
            elif isinstance(y, int) and not isinstance(x, int):
                self._follows(max(y, 1), ">=", x)
                self._follows(x, ">=", min(y, 1))

    def _differ(self, a: Dim, b: Dim) -> bool:
        if self._is_loose(a) and self._is_loose(b):
            x, y = (bounds_given(dim, self._intervals.get) for dim in (a, b))
            return x.low > y.high or y.low > x.high
        difference = a - b
        if isinstance(difference, int):
            return difference != 0
        scale, _, constant = linear_parts(difference)
        if constant % scale:
            return True
        return self._at_least(difference, 1) or self._at_least(-1, difference)


def _require(possible: bool) -> None:
    if not possible:
        raise _ImpossibleError


def _priority(dim: Dim) -> tuple[int, int, str, int]:
    """Of equal sizes, the least by this order stands for the others."""
    if isinstance(dim, FreshSymbol):
        return 1, len(dim.name), dim.name, dim.serial  # S2 before S10
    return (0, 0, "", dim.serial) if isinstance(dim, Symbol) else (2, 0, "", 0)


def _pivot(difference: Dim) -> Product | None:
    """The term to solve `difference == 0` for: one with weight 1 or -1 that no other contains."""
    candidates = []
    for product, weight in terms_of(difference).items():
        term = from_terms({product: 1})
        if product and abs(weight) == 1:
            own, others = set(symbols_in(term)), set(symbols_in(difference - term * weight))
            if not own <= others:
                rank = isinstance(term, Symbol), max(map(_priority, own))
                candidates.append((rank, product))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
