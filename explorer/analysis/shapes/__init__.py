"""Symbolic shape analysis: the shape of every value, and what the sizes must satisfy."""

from explorer.analysis.shapes.constraints import Constraint
from explorer.analysis.shapes.explanation import Explanation
from explorer.analysis.shapes.summary import Size, Summary, satisfying_sizes, summarize

__all__ = ["Constraint", "Explanation", "Size", "Summary", "satisfying_sizes", "summarize"]
