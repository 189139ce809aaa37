"""The clean-up with which several passes end."""

from explorer.passes.canonicalize_bindings import canonicalize
from explorer.passes.dead_code_elimination import (
    remove_unreachable_functions,
    remove_unused_bindings,
)
from explorer.rewrite import Rewriter


def tidy(rw: Rewriter) -> None:
    """CanonicalizeBindings, then DeadCodeElimination."""
    canonicalize(rw)
    remove_unused_bindings(rw, explain_kept=False)
    remove_unreachable_functions(rw)
