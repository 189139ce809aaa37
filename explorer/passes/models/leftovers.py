"""A rewrite of several bindings gives the last a new value, and leaves the others unused."""

from explorer.passes.simplify.dead_code_elimination import remove_unused_bindings
from explorer.rewrite import Rewriter


def sweep_up(rw: Rewriter, kind: str) -> None:
    """Remove what the rewrites left. The summary counts only them: the remarks of this `kind`."""
    if count := sum(remark.kind == kind for remark in rw.remarks):
        rw.summary = f"{count} {kind}"
        remove_unused_bindings(rw)
