"""Reasoning about indices: how far they range, and what can be proved of them.

Everything here errs on the safe side. A bound may be loose, and "not proved" means only that.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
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
    if isinstance(part, (int, Symbol)):
        return part in symbols
    return not _symbols(part).isdisjoint(symbols)


@lru_cache(maxsize=1024)
def _symbols(part: Compound | Apply) -> frozenset[Symbol]:
    inner = part.operands if isinstance(part, Apply) else atoms_of(part)
    found = ({x} if isinstance(x, Symbol) else _symbols(x) for x in inner if not isinstance(x, int))
    return frozenset().union(*found)


def _linear_atoms(dim: Dim, *ops: str) -> Iterator[tuple[Apply, int, Dim]]:
    """Each way to read `dim` as `weight * atom + rest`, for an atom that is one of `ops`."""
    for product, weight in terms_of(dim).items():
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
        low, high = (self.extreme(dim, varying, upper) for upper in (False, True))
        return None if low is None or high is None else (low, high)

    def extreme(self, dim: Dim, varying: Collection[Symbol], upper: bool) -> Dim | None:
        if not mentions(dim, varying):
            return dim
        if (key := (dim, frozenset(varying), upper)) not in self._extremes:
            self._extremes[key] = self._extreme(dim, varying, upper)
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
        total = from_terms({p: w for p, w in terms.items() if not _uses(p, (var,))})
        # In `i * (n - 2)` the terms pull opposite ways, yet their sum may be known to be a size.
        if (ends := self.loops[var]) and self.facts and sum(var in p for p in terms) > 1:
            step = exact_quotient(dim - total, var)
            if step is not None and step in self.facts and not mentions(step, (var,)):
                return total + ends[upper] * step
        for product, weight in terms.items():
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
        for atom, weight, rest in _linear_atoms(dim, "min", "max"):
            sign = 1 if atom.op == "max" else -1
            for winner in atom.operands:
                if all(self.proves((winner - other) * sign) for other in atom.operands):
                    return self.simplify(rest + winner * weight)
        match list(_linear_atoms(dim, "min", "max")):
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


def _uses(product: tuple[Atom, ...], symbols: Collection[Symbol]) -> bool:
    return any(mentions(atom, symbols) for atom in product)
