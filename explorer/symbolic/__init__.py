"""Integers that are not known until the program runs."""

from explorer.symbolic.bounds import Interval, bounds
from explorer.symbolic.dim import Apply, Compound, Dim, Symbol, is_dim, symbols_in, terms_of
from explorer.symbolic.extremes import bcast, maximum, minimum
from explorer.symbolic.spelling import outermost, respell
from explorer.symbolic.substitute import OPERATIONS, evaluate, spelled, substitute

__all__ = [
    "OPERATIONS",
    "Apply",
    "Compound",
    "Dim",
    "Interval",
    "Symbol",
    "bcast",
    "bounds",
    "evaluate",
    "is_dim",
    "maximum",
    "minimum",
    "outermost",
    "respell",
    "spelled",
    "substitute",
    "symbols_in",
    "terms_of",
]
