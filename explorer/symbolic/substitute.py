"""Putting values in place of symbols."""

import math
import operator
from collections.abc import Callable, Mapping

from explorer.diagnostics import ShapeError
from explorer.symbolic.dim import Apply, Atom, Dim, Symbol, floor_divide, floor_modulo, symbols_in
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

    total: Dim = 0
    for product, weight in dim.terms:
        total += math.prod(map(value_of, product), start=weight)
    return total


def evaluate(dim: Dim, values: Mapping[Symbol, int]) -> int:
    """The integer that `dim` stands for. Every symbol in it needs a value."""
    value = substitute(dim, values)
    if not isinstance(value, int):
        raise ShapeError(f"The size `{next(symbols_in(value))}` has no value.")
    return value
