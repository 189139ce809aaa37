"""Reasoning about indices: how far they range, and what can be proved of them.

Everything here errs on the safe side. A bound may be loose, and "not proved" means only that.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from explorer.symbolic import (
    OPERATIONS,
    Apply,
    Compound,
    Dim,
    Interval,
    Symbol,
    TooComplexError,
    bounds,
    terms_of,
)
from explorer.symbolic.dim import (
    Atom,
    atoms_of,
    complexity,
    exact_quotient,
    from_atom,
    from_terms,
    in_lowest_terms,
    lone_apply,
)
from explorer.symbolic.substitute import map_atoms

Ends: TypeAlias = tuple[Dim, Dim]  # the first and the last value

_PROOF_STEPS = 200


def mentions(part: Dim | Apply, symbols: Collection[Symbol]) -> bool:
    if isinstance(part, Compound):
        return _uses(atoms_of(part), symbols)
    return not part.symbols.isdisjoint(symbols) if isinstance(part, Apply) else part in symbols


def _uses(atoms: Iterable[Atom], symbols: Collection[Symbol]) -> bool:
    for atom in atoms:
        if atom in symbols if isinstance(atom, Symbol) else not atom.symbols.isdisjoint(symbols):
            return True
    return False


def _linear_atoms(dim: Dim, *ops: str) -> Iterator[tuple[Apply, int, Dim]]:
    """Each way to read `dim` as `weight * atom + rest`, for an atom that is one of `ops`."""
    for product, weight in dim.terms if isinstance(dim, Compound) else ():
        if len(product) == 1 and isinstance(atom := product[0], Apply) and atom.op in ops:
            yield atom, weight, dim - from_atom(atom) * weight


@dataclass(eq=False)
class Ranges:
    """What is known at one place in a kernel.

    `loops` has the ends of each loop around it, outermost first, or None where memory decides
    them. Each of `facts` is at least zero: they come from guards and assertions.
    """

    loops: Mapping[Symbol, Ends | None] = field(default_factory=dict)
    facts: tuple[Dim, ...] = ()

    def __post_init__(self) -> None:
        self._extremes: dict[Hashable, Dim | None] = {}
        self._verdicts: dict[Dim, bool] = {}

    def with_loop(self, var: Symbol, ends: Ends | None) -> Ranges:
        return Ranges({**self.loops, var: ends}, self.facts)

    def with_facts(self, facts: Collection[Dim]) -> Ranges:
        return Ranges(self.loops, (*self.facts, *facts)) if facts else self

    @cached_property
    def _intervals(self) -> dict[Symbol, Interval]:
        found: dict[Symbol, Interval] = {}
        for var, ends in self.loops.items():
            found[var] = Interval(-math.inf, math.inf)
            if ends:
                found[var] = Interval(bounds(ends[0], found).low, bounds(ends[1], found).high)
        return found

    def ceiling(self, dim: Dim) -> int | None:
        """A number that `dim` never exceeds."""
        high = bounds(dim, self._intervals).high
        return int(high) if math.isfinite(high) else None

    def _may_be_negative(self, dim: Dim) -> bool:
        return bounds(dim, self._intervals).low < 0 and dim not in self.facts

    # Ends

    def ends(self, dim: Dim, varying: Collection[Symbol]) -> Ends | None:
        """The least and greatest values of `dim`, as the `varying` loops run and others rest."""
        if box := self._ends_in_box(dim, varying):
            return box
        low, high = (self.extreme(dim, varying, upper) for upper in (False, True))
        return None if low is None or high is None else (low, high)

    def _ends_in_box(self, dim: Dim, varying: Collection[Symbol]) -> Ends | None:
        """The usual case: `i * 4 + j`, where the loops have constant ends and there is no guard."""
        rest, low, high = {}, 0, 0
        for product, weight in terms_of(dim).items():
            if not _uses(product, varying):
                rest[product] = weight
                continue
            is_plain = len(product) == 1 and isinstance(product[0], Symbol) and not self.facts
            first, last = (is_plain and self.loops.get(product[0])) or (None, None)  # type: ignore[arg-type]
            if not (isinstance(first, int) and isinstance(last, int)):
                return None
            low += weight * (first if weight > 0 else last)
            high += weight * (last if weight > 0 else first)
        fixed = from_terms(rest)
        return fixed + low, fixed + high

    def extreme(self, dim: Dim, varying: Collection[Symbol], upper: bool) -> Dim | None:
        if not mentions(dim, varying):
            return dim
        if (key := (dim, frozenset(varying), upper)) not in self._extremes:
            try:
                self._extremes[key] = self._extreme(dim, varying, upper)
            except TooComplexError:
                self._extremes[key] = None
        return self._extremes[key]

    def _extreme(self, dim: Dim, varying: Collection[Symbol], upper: bool) -> Dim | None:
        # A guard such as `a * 4 + b < 6` says more of that sum than the loops of `a` and `b` do.
        for fact in sorted(self.facts, key=lambda fact: len(terms_of(fact))):
            moving = {p: w for p, w in terms_of(fact).items() if _uses(p, self.loops)}
            resting = [var for var in self.loops if var not in varying]
            if moving and not mentions(fact, resting):
                terms, (product, weight) = terms_of(dim), next(iter(moving.items()))
                times = -terms.get(product, 0) // weight
                cancels = all(terms.get(p, 0) == -times * w for p, w in moving.items())
                if cancels and times and (times > 0) == upper:
                    dim += fact * times
        result: Dim | None = dim
        for var in reversed(list(self.loops)):
            if result is not None and not isinstance(result, int) and var in varying:
                result = self._eliminate(result, var, upper)
        return result

    def _eliminate(self, dim: Dim, var: Symbol, upper: bool) -> Dim | None:
        if not mentions(dim, (var,)):
            return dim
        if dim is var:
            return self._atom_extreme(var, var, upper)
        terms = terms_of(dim)
        moved = {p: w for p, w in terms.items() if _uses(p, (var,))}
        total = from_terms({p: w for p, w in terms.items() if p not in moved})
        if len(moved) == 1 and (weight := moved.get((var,))):
            end = self._atom_extreme(var, var, upper == (weight > 0))
            return None if end is None else total + end * weight
        # In `i * (n - 2)` the terms pull opposite ways, yet their sum may be known to be a size.
        if (ends := self.loops[var]) and self.facts and sum(var in p for p in terms) > 1:
            step = exact_quotient(dim - total, var)
            if step is not None and step in self.facts and not mentions(step, (var,)):
                return total + ends[upper] * step
        for product, weight in moved.items():
            if moving := [atom for atom in product if mentions(atom, (var,))]:
                factor = from_terms({tuple(atom for atom in product if atom not in moving): 1})
                if len(moving) > 1 or (factor != 1 and bounds(factor, self._intervals).low < 0):
                    return None
                end = self._atom_extreme(moving[0], var, upper == (weight > 0))
                if end is None:
                    return None
                total += end * factor * weight
        return total

    def _atom_extreme(self, atom: Atom, var: Symbol, upper: bool) -> Dim | None:
        if isinstance(atom, Symbol):
            ends = self.loops[var]
            return ends[upper] if ends else None
        if atom.op in ("//", "%"):
            value, divisor = atom.operands
            if mentions(divisor, (var,)) or self._may_be_negative(divisor):
                return None
            if atom.op == "%":
                return divisor - 1 if upper else 0
            end = self._eliminate(value, var, upper)
            return None if end is None else end // divisor
        operands = [self._eliminate(operand, var, upper) for operand in atom.operands]
        if atom.op == "bcast" or None in operands:
            return None
        return OPERATIONS[atom.op](*operands)

    # Proofs

    def proves(self, goal: Dim) -> bool:
        """Whether `goal >= 0` is sure to hold here."""
        if isinstance(goal, int):
            return goal >= 0
        if goal not in self._verdicts:
            try:
                self._verdicts[goal] = self._proves(goal, self.facts, iter(range(_PROOF_STEPS)))
            except TooComplexError:  # a proof that outgrows the algebra has only failed
                self._verdicts[goal] = False
        return self._verdicts[goal]

    def is_multiple(self, dim: Dim, of: int) -> bool:
        """Whether a test such as `n % 64 == 0` has shown that `of` divides `dim`."""
        for fact in self.facts:
            match lone_apply(-fact):  # a fact is at least 0, so this remainder is at most 0
                case Apply("%", (value, int(n))) if value == dim and n > 0 and n % of == 0:
                    return True
        return False

    def _proves(self, goal: Dim, facts: tuple[Dim, ...], steps: Iterator[int]) -> bool:
        low, high = bounds(goal, self._intervals)
        if low >= 0 or high < 0 or next(steps, None) is None:
            return low >= 0
        goal = in_lowest_terms(goal)

        for atom, weight, rest in _linear_atoms(goal, "min", "max"):
            combine = all if (atom.op == "min") == (weight > 0) else any
            if combine(self._proves(rest + x * weight, facts, steps) for x in atom.operands):
                return True
            break

        terms = terms_of(goal)
        for fact in facts:
            others = tuple(other for other in facts if other is not fact)
            times = next((terms[p] // w for p, w in terms_of(fact).items() if p and p in terms), 0)
            if times > 0 and self._proves(goal - fact * times, others, steps):
                return True

        for var in reversed(list(self.loops)):
            if mentions(goal, (var,)):
                least = self._eliminate(goal, var, upper=False)
                return least is not None and self._proves(least, facts, steps)

        return any(self._proves(x, facts, steps) for x in self._without_division(goal))

    def _without_division(self, goal: Dim) -> Iterator[Dim]:
        """Goals that each imply this one, and have one division fewer."""
        for atom, weight, rest in _linear_atoms(goal, "//"):
            value, divisor = atom.operands
            if self._may_be_negative(divisor):
                continue
            if weight == 1:
                yield value + rest * divisor
            elif weight == -1:
                yield (rest + 1) * divisor - 1 - value
            else:
                yield rest * divisor + (value - divisor + 1 if weight > 0 else value) * weight

    def simplify(self, dim: Dim) -> Dim:
        """`dim` without a `min` or `max` whose winner is known; a sum moves inside a last one."""
        choices = list(_linear_atoms(dim, "min", "max"))
        for atom, weight, rest in choices:
            sign = 1 if atom.op == "max" else -1
            for winner in atom.operands:
                if all(self.proves((winner - other) * sign) for other in atom.operands):
                    return self.simplify(rest + winner * weight)
        match choices:
            case [(atom, 1, rest)]:
                return OPERATIONS[atom.op](*(self.simplify(x + rest) for x in atom.operands))
        return dim


def rejoined(dim: Dim) -> Dim:
    """`dim` with `p` in place of each `p // n * n + p % n`, which a flattened axis leaves."""
    for remainder in [atom for atom in atoms_of(dim) if isinstance(atom, Apply) and atom.op == "%"]:
        value, divisor = remainder.operands
        whole = value - value // divisor * divisor
        joined = map_atoms(dim, lambda x: whole if x == remainder else from_atom(x))  # noqa: B023
        if complexity(joined) < complexity(dim) - remainder.atom_count:
            return rejoined(joined)
    return dim


def unclamped(dim: Dim, loops: Collection[Symbol]) -> Dim:
    """The `i` of `min(i, n - 1)`, as padding writes it. Any other index comes back as it is."""
    match lone_apply(dim):
        case Apply("min", operands):
            moving = [operand for operand in operands if mentions(operand, loops)]
            return moving[0] if len(moving) == 1 else dim
    return dim
