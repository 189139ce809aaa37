"""Symbolic shapes that explain themselves.

sa = explorer.shapes.of(program)
sa.shape("y")           # (m + n, 16)
sa.explain("y", 0)      # where that size came from
"""

from explorer.analysis.shapes.analysis import Analysis, of
from explorer.analysis.shapes.constraints import Constraint
from explorer.analysis.shapes.explanation import Explanation
from explorer.analysis.shapes.naming import checked_dim, symbols
from explorer.analysis.shapes.records import NULL, ListRecord, TensorArrayRecord, TensorRecord
from explorer.analysis.shapes.rules import DimSpec, rule
from explorer.diagnostics import ShapeError
from explorer.symbolic import Dim, Facts, bounds, extremes, respell

__all__ = [
    "NULL",
    "Analysis",
    "Constraint",
    "DimSpec",
    "Explanation",
    "ListRecord",
    "TensorArrayRecord",
    "TensorRecord",
    "bcast",
    "maximum",
    "minimum",
    "of",
    "rule",
    "simplify",
    "symbols",
]


def minimum(*dims: Dim) -> Dim:
    """The least of `dims`: `minimum(n, n + 1)` is `n`."""
    return extremes.minimum(*map(checked_dim, dims))


def maximum(*dims: Dim) -> Dim:
    """The greatest of `dims`: `maximum(n, 2, 5)` is `max(n, 5)`."""
    return extremes.maximum(*map(checked_dim, dims))


def bcast(*dims: Dim) -> Dim:
    """The size that `dims` broadcast to. Each must equal that size or be 1."""
    sizes = [checked_dim(dim) for dim in dims]
    for size in sizes:
        if bounds(size).high < 0:
            raise ShapeError(f"`{size}` is negative, so it cannot be broadcast.")
    return extremes.bcast(*sizes)


def simplify(dim: Dim) -> Dim:
    """The normal form of `dim`. Arithmetic on sizes keeps that form, so this seldom changes one."""
    return respell(Facts().simplify(checked_dim(dim)), None)
