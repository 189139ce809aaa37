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
from explorer.symbolic import Dim, Facts, bcast, maximum, minimum, respell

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


def simplify(dim: Dim) -> Dim:
    """The normal form of `dim`. Arithmetic on sizes keeps that form, so this seldom changes one."""
    return respell(Facts().simplify(checked_dim(dim)), None)
