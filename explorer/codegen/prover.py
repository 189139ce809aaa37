"""Proving that an index stays in bounds, so that it needs no check at run time.

Everything is put in one form: "this polynomial is not negative". To prove such a goal, take the
innermost variable in it, cancel that variable against a known fact, and go on with what is left.

    goal    n - 1 - (8*io + ii)
    fact    7 - ii                  leaves   n - 8 - 8*io
    fact    n // 8 - 1 - io         leaves   n - 8 * (n // 8)
    fact    n - 8 * (n // 8)        leaves   0

This is Fourier-Motzkin elimination, searched depth first. It may miss a proof; it never errs.
The integers here are unbounded, and divisors are positive. `integers` deals with the rest.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

from explorer.codegen.scopes import Changes
from explorer.symbolic import Apply, Compound, Dim, Interval, Symbol, bounds, terms_of
from explorer.symbolic.dim import (
    Atom,
    TooComplexError,
    atoms_of,
    exact_quotient,
    from_atom,
    from_terms,
    in_lowest_terms,
    lone_apply,
)

_STEPS_PER_PROOF = 120


class Prover:
    def __init__(self, changes: Changes | None = None) -> None:
        self._changes = changes or Changes()
        self._ranges: dict[Symbol, Interval] = {}
        self._bounds: dict[Dim, Interval] = {}
        self._facts: dict[Atom, list[Dim]] = {}  # filed under their innermost atoms
        self.latest: Symbol | None = None
        self._steps_left = 0

    def symbol(self, low: float, high: float) -> Symbol:
        """A new unknown, inner to all the earlier ones."""
        symbol = self.latest = Symbol("", signed=low < 0)
        self._ranges[symbol] = Interval(low, high)
        return symbol

    def bounds(self, dim: Dim) -> Interval:
        if (found := self._bounds.get(dim)) is None:
            found = self._bounds[dim] = bounds(dim, self._ranges)
        return found

    def scope(self) -> Changes:
        """Facts that are learned inside are forgotten after."""
        return self._changes.scope()

    def learn(self, fact: Dim) -> None:
        """Take it as known that `fact >= 0`."""
        if isinstance(fact, int) or self.bounds(fact).low >= 0:
            return
        fact = in_lowest_terms(fact)
        atom = innermost(fact)
        if fact in self._facts.setdefault(atom, []):
            return
        self._facts[atom].append(fact)
        self._changes.undo.append(self._facts[atom].pop)
        for consequence in self._consequences(fact, atom):
            self.learn(consequence)

    def _consequences(self, fact: Dim, atom: Atom) -> Iterator[Dim]:
        """What `fact` says about the parts of `atom`, for goals that mention only those."""
        factor, rest = split(fact, atom)
        match atom, factor:
            case Apply("min" | "max" as op, operands), int() if (op == "min") == (factor > 0):
                yield from (factor * operand + rest for operand in operands)
            case Apply("//", (a, int(b))), int():
                yield factor * (a if factor > 0 else a - b + 1) + b * rest
            case _ if isinstance(rest, int) and rest < 0 and not isinstance(factor, int):
                # A positive product of sizes has no zero among them.
                if self.bounds(factor).low >= 0 and self.bounds(from_atom(atom)).low >= 0:
                    yield from (factor - 1, from_atom(atom) - 1)

    def proves(self, goal: Dim) -> bool:
        """Whether `goal >= 0` follows from the facts."""
        if isinstance(goal, int):
            return goal >= 0
        self._steps_left = _STEPS_PER_PROOF
        try:
            return self._search(goal)
        except TooComplexError:
            return False

    def _search(self, goal: Dim) -> bool:
        if isinstance(goal, int):
            return goal >= 0
        low, high = self.bounds(goal)
        self._steps_left -= 1
        if low >= 0 or high < 0 or self._steps_left < 0:
            return low >= 0

        goal = in_lowest_terms(goal)
        atom = innermost(goal)
        if (joined := _without_remainder(goal, atom)) is not None and self._search(joined):
            return True
        factor, rest = split(goal, atom)
        if atom in atoms_in(factor):
            return False
        if self._search(factor):
            sign = 1
        elif self._search(-factor):
            sign = -1
        else:
            return False

        match atom, factor:
            case Apply("//", (a, b)), int() if factor < 0 and not isinstance(b, int):
                # `a // b` is at most `q` if `a < (q + 1) * b`.
                if self._search((rest // -factor + 1) * b - 1 - a):
                    return True

        for fact in self._about(atom):
            weight, _ = split(fact, atom)
            if isinstance(weight, int) and weight * sign > 0:
                # For integers, `goal >= 0` is the same as `w * goal + w - 1 >= 0`.
                w = abs(weight)
                if self._search(w * goal + w - 1 - sign * factor * fact):
                    return True
            elif weight == factor and self._search(goal - fact):
                return True
        if isinstance(atom, Apply) and atom.op == ("min" if sign > 0 else "max"):
            return all(self._search(factor * operand + rest) for operand in atom.operands)
        return False

    def _about(self, atom: Atom) -> Iterator[Dim]:
        """Facts that bound `atom` in terms of outer atoms."""
        x = from_atom(atom)
        yield from reversed(self._facts.get(atom, ()))
        match atom:
            case Apply("min", operands):
                yield from (operand - x for operand in operands)
            case Apply("max", operands):
                yield from (x - operand for operand in operands)
            case Apply("//", (a, int(b))):
                yield from (a - b * x, b * x + b - 1 - a)
            case Apply("//", (a, b)) if not isinstance(a, int):
                for fact in self._about(innermost(a)):  # if a < p * b, then a // b < p
                    if (p := exact_quotient(fact + a + 1, b)) is not None and _is_outer(p, atom):
                        yield p - 1 - x
            case Apply("%", (_, b)):
                yield b - 1 - x
        if isinstance(atom, Apply) and atom.op in ("//", "%") and self._search(atom.operands[0]):
            yield from (x, atom.operands[0] - x)
        low, high = self.bounds(x)
        if low > -math.inf:
            yield x - int(low)
        if high < math.inf:
            yield int(high) - x


def _without_remainder(goal: Dim, atom: Atom) -> Dim | None:
    """If `goal` has `a // b` and `a % b`, and one is `atom`: the same with the quotient alone.

    Cancelled one by one, they would seem to be able to peak together.
    """
    match atom:
        case Apply("//" | "%", (a, int(b))):
            quotient, remainder = (lone_apply(x) for x in (a // b, a % b))
            if remainder and {quotient, remainder} <= atoms_in(goal):
                factor, rest = split(goal, remainder)
                return factor * (a - b * (a // b)) + rest
    return None


def atoms_in(dim: Dim) -> set[Atom]:
    return set(atoms_of(dim))


@lru_cache(maxsize=4096)
def nesting(atom: Atom) -> tuple[int, int, object]:
    """A sort key: later symbols are further in, and an operation is inside its operands."""
    if isinstance(atom, Symbol):
        return atom.serial, 0, ()
    serial, depth, _ = max(nesting(part) for x in atom.operands for part in atoms_in(x))
    return serial, depth + 1, atom.order


def innermost(dim: Dim) -> Atom:
    return max(atoms_in(dim), key=nesting)


def _is_outer(dim: Dim, atom: Atom) -> bool:
    return all(nesting(other) < nesting(atom) for other in atoms_in(dim))


def split(dim: Dim, atom: Atom) -> tuple[Dim, Dim]:
    """`(factor, rest)` such that `dim == factor * atom + rest`."""
    if not isinstance(dim, Compound):
        return (1, 0) if dim is atom else (0, dim)
    factor, rest = {}, {}
    for product, weight in terms_of(dim).items():
        if atom in product:
            at = product.index(atom)
            factor[product[:at] + product[at + 1 :]] = weight
        else:
            rest[product] = weight
    return (from_terms(factor), from_terms(rest)) if factor else (0, dim)
