"""Proving that an expression is never negative.

Intervals alone cannot see that `n - min(n, 512)` is, for they forget that both `n`s are one
number. So where intervals fail, we replace an atom by something that can only make the whole
smaller, and try again: `min(n, 512)` by `n` here, which leaves 0.
"""

from collections.abc import Callable, Iterable, Iterator

from explorer.symbolic.bounds import Interval, bounds_given
from explorer.symbolic.dim import Apply, Atom, Dim, from_terms, terms_of

_MAX_ATTEMPTS = 12


def is_nonnegative(
    dim: Dim,
    known: Callable[[Atom], Interval | None] = lambda atom: None,
    smaller: Callable[[Dim], Iterable[Dim]] = lambda dim: (),
) -> bool:
    """Whether `dim >= 0` could be proved.

    `known` narrows the intervals of atoms. `smaller` offers further expressions that are not
    negative only if the given one is not.
    """
    if isinstance(dim, int):
        return dim >= 0
    attempts = _MAX_ATTEMPTS
    tried: dict[Dim, bool] = {}

    def prove(goal: Dim) -> bool:
        nonlocal attempts
        if goal in tried:
            return tried[goal]
        low, high = bounds_given(goal, known)
        if low >= 0 or high < 0 or attempts <= 0:
            return low >= 0
        attempts -= 1
        tried[goal] = False
        tried[goal] = any(all(map(prove, cases)) for cases in _eliminations(goal, known)) or any(
            map(prove, smaller(goal))
        )
        return tried[goal]

    return prove(dim)


def _eliminations(goal: Dim, known: Callable[[Atom], Interval | None]) -> Iterator[list[Dim]]:
    """Ways to do without one operation in `goal`. Each lists the cases that must all hold."""
    for product, weight in terms_of(goal).items():
        if len(product) != 1 or not isinstance(atom := product[0], Apply):
            continue
        rest = goal - from_terms({product: weight})
        match atom.op, atom.operands:
            case "min" | "max" | "bcast", operands:
                cases = [rest + weight * operand for operand in operands]
                if atom.op == ("max" if weight > 0 else "min"):
                    yield from ([case] for case in cases)
                else:
                    yield cases  # the result is one of the operands
            case "//", (a, int(b)):  # a - b + 1 <= b * (a // b) <= a
                # The goal is an integer, so it is enough that it exceeds -1.
                yield [b * rest + weight * (a - b + 1 if weight > 0 else a) + b - 1]
            case "//" | "%", (a, b) if weight < 0 and bounds_given(b, known).low >= 0:
                if atom.op == "%":
                    yield [rest + weight * (b - 1)]
                yield [a, rest + weight * a]
        return  # the others' turn comes in the cases
