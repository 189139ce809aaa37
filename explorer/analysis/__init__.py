"""Questions about a program that change nothing in it."""

from explorer.analysis.purity import contains_impure_call, find_impure_call
from explorer.analysis.variables import all_global_vars, all_vars, bound_vars, free_vars
from explorer.analysis.well_formed import well_formed

__all__ = [
    "all_global_vars",
    "all_vars",
    "bound_vars",
    "contains_impure_call",
    "find_impure_call",
    "free_vars",
    "well_formed",
]
