"""Out of dataflow blocks: make room for effects.

    with R.dataflow():
        a = R.exp(x)          =>    a = R.exp(x)
        R.output(a)

Lowering turns pure calls into allocations and writes, which no dataflow block may hold. The order
of the bindings stays as it is. Linear time.
"""

from explorer.rewrite import Reason, Rewriter, builtin_pass

ORDINARY = Reason("ordinary", "Its dataflow block is gone, so it is now an ordinary binding.")


@builtin_pass("Removal of dataflow blocks", label="NonDataflow")
def ToNonDataflow(rw: Rewriter) -> None:
    """Turns each dataflow block into ordinary bindings, in the same order."""
    for binding in rw.bindings():
        if rw.in_dataflow:
            rw.set_dataflow(binding, False, ORDINARY)
