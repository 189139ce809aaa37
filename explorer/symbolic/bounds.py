"""Interval arithmetic: how small and how large a dimension can be."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from explorer.symbolic.dim import Apply, Atom, Dim, Symbol


class Interval(NamedTuple):
    """Both ends are included. An end is an integer or an infinity."""

    low: float
    high: float


EVERYTHING = Interval(-math.inf, math.inf)
_SIZES = Interval(0, math.inf)
_VAST = 2**400


def bounds(dim: Dim, ranges: Mapping[Symbol, Interval] = MappingProxyType({})) -> Interval:
    """An interval that holds `dim` whenever each symbol is within its range."""
    return bounds_given(dim, ranges.get)  # type: ignore[arg-type]


def bounds_given(dim: Dim, known: Callable[[Atom], Interval | None]) -> Interval:
    """Like `bounds`, where something may be known of any atom."""
    if isinstance(dim, int):
        return Interval(dim, dim)
    if isinstance(dim, Symbol):
        return _atom_bounds(dim, known)
    low: float = 0
    high: float = 0
    for product, weight in dim.terms:
        least: float = weight
        most: float = weight
        for atom in product:
            least, most = _times(least, most, *_atom_bounds(atom, known))
        low, high = low + least, high + most
    return Interval(low, high)


def _times(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The ends of `[a, b] * [c, d]`. Zero times infinity is zero here."""
    corners = (a and c and a * c, a and d and a * d, b and c and b * c, b and d and b * d)
    low, high = min(corners), max(corners)
    if low >= -_VAST and high <= _VAST:
        return low, high
    # Python cannot add a vast integer to an infinity, so an end is moved outward instead.
    return (
        -math.inf if low < -_VAST else min(low, _VAST),
        math.inf if high > _VAST else max(high, -_VAST),
    )


def _atom_bounds(atom: Atom, known: Callable[[Atom], Interval | None]) -> Interval:
    given = known(atom)
    if not isinstance(atom, Apply):
        return given or (EVERYTHING if atom.signed else _SIZES)
    own = _operation_bounds(atom.op, [bounds_given(x, known) for x in atom.operands])
    return Interval(max(own.low, given.low), min(own.high, given.high)) if given else own


def _operation_bounds(op: str, operands: list[Interval]) -> Interval:
    lows, highs = zip(*operands, strict=True)
    match op, operands:
        case "min", _:
            return Interval(min(lows), min(highs))
        case "max", _:
            return Interval(max(lows), max(highs))
        case "bcast", _:
            # The result is one of the operands, and an operand above 1 always wins.
            return Interval(max(lows) if max(lows) > 1 else min(lows), max(highs))
        case "//", [a, b] if b.low >= 0:
            divisors = (max(b.low, 1), max(b.high, 1))  # a divisor is never zero
            corners = [_floor(x, y) for x in a for y in divisors]
            return Interval(min(corners), max(corners))
        case "%", [a, b] if b.low >= 0:
            largest = max(b.high, 1) - 1
            return Interval(0, min(largest, a.high) if a.low >= 0 else largest)
    return EVERYTHING


def _floor(x: float, y: float) -> float:
    if abs(x) == math.inf:
        return x
    return (-1 if x < 0 else 0) if y == math.inf else x // y
