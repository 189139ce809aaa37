"""Integers that are not known until the program runs."""

from explorer.symbolic.bounds import Interval, bounds
from explorer.symbolic.dim import (
    Apply,
    Compound,
    Dim,
    FreshSymbol,
    Symbol,
    TooComplexError,
    complexity,
    is_dim,
    symbols_in,
    terms_of,
)
from explorer.symbolic.extremes import bcast, maximum, minimum
from explorer.symbolic.facts import ContradictionError, Fact, Facts
from explorer.symbolic.relation import Cause, Relation, constant_difference
from explorer.symbolic.spelling import outermost, respell
from explorer.symbolic.substitute import OPERATIONS, evaluate, spelled, substitute, written_bcast

__all__ = [
    "OPERATIONS",
    "Apply",
    "Cause",
    "Compound",
    "ContradictionError",
    "Dim",
    "Fact",
    "Facts",
    "FreshSymbol",
    "Interval",
    "Relation",
    "Symbol",
    "TooComplexError",
    "bcast",
    "bounds",
    "complexity",
    "constant_difference",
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
    "written_bcast",
]
