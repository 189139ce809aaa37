"""Describe a piece of graph, and say what should replace it.

x = wildcard()
twice_negated = is_op("negative")(is_op("negative")(x))
simpler = rewrite_call(twice_negated, lambda call, matches: matches[x], module)
"""

from explorer.patterns.matching import (
    Pattern,
    is_call_tir,
    is_const,
    is_op,
    is_tuple,
    is_tuple_get_item,
    is_var,
    wildcard,
)
from explorer.patterns.rewriting import pattern_pass, rewrite_call

__all__ = [
    "Pattern",
    "is_call_tir",
    "is_const",
    "is_op",
    "is_tuple",
    "is_tuple_get_item",
    "is_var",
    "pattern_pass",
    "rewrite_call",
    "wildcard",
]
