"""Putting values in place of symbols."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from explorer.diagnostics import ShapeError
from explorer.symbolic.dim import (
    Apply,
    Atom,
    Dim,
    Product,
    Symbol,
    floor_divide,
    floor_modulo,
    from_terms,
    lone_apply,
    symbols_in,
    terms_of,
)
from explorer.symbolic.extremes import bcast, maximum, minimum
from explorer.symbolic.spelling import respell

OPERATIONS: Mapping[str, Callable[..., Dim]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": floor_divide,
    "%": floor_modulo,
    "min": minimum,
    "max": maximum,
    "bcast": bcast,
}
_ON_INTEGERS: Mapping[str, Callable[..., Any]] = {**OPERATIONS, "min": min, "max": max}


def spelled(op: str, left: Dim, right: Dim) -> Dim:
    """`left op right`, remembering that this is how it was written."""
    if right == (0 if op in "+-" else 1) and op in ("+", "-", "*", "//"):
        return left
    return respell(OPERATIONS[op](left, right), (op, left, right))


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    """`dim` with each symbol in `values` replaced, simplified."""
    if isinstance(dim, int):
        return dim
    if isinstance(dim, Symbol):
        return values.get(dim, dim)
    replacements = [values[symbol] for symbol in symbols_in(dim) if symbol in values]
    if not replacements:
        return dim
    if dim.spelling and all(isinstance(value, Symbol) for value in replacements):
        op, left, right = dim.spelling
        return spelled(op, substitute(left, values), substitute(right, values))

    def value_of(atom: Atom) -> Dim:
        if isinstance(atom, Apply):
            return OPERATIONS[atom.op](*(substitute(x, values) for x in atom.operands))
        return values.get(atom, atom)

    return map_atoms(dim, value_of)


def map_atoms(dim: Dim, change: Callable[[Atom], Dim]) -> Dim:
    """The polynomial `dim` with `change(atom)` in place of each of its atoms."""
    total: dict[Product, int] = {}
    for product, weight in terms_of(dim).items():
        for new, part in terms_of(math.prod(map(change, product), start=weight)).items():
            total[new] = total.get(new, 0) + part
    return from_terms(total)


def evaluate(dim: Dim, values: Mapping[Symbol, int]) -> int:
    """The integer that `dim` stands for. Every symbol in it needs a value."""
    if isinstance(dim, int):
        return dim

    def value_of(atom: Atom) -> int:
        if isinstance(atom, Apply):
            return int(_ON_INTEGERS[atom.op](*(evaluate(x, values) for x in atom.operands)))
        if atom not in values:
            raise ShapeError(f"The size `{atom}` has no value.")
        return values[atom]

    if isinstance(dim, Symbol):
        return value_of(dim)
    return sum(math.prod(map(value_of, product), start=weight) for product, weight in dim.terms)


def written_bcast(a: Dim, b: Dim, is_size: bool) -> Dim | None:
    """The `bcast` that prints as `T.Select(b == 1, a, b)`, if there is one.

    Any other such selection is a choice between arbitrary integers, which need not broadcast.
    """
    if isinstance(a, int) or isinstance(b, int):
        return None
    if not is_size and any(symbol.signed for symbol in (*symbols_in(a), *symbols_in(b))):
        return None
    size = bcast(a, b)
    atom = lone_apply(size)
    return respell(size, ("bcast", a, b)) if atom and size not in (a, b) else None
