"""The first step of fusion: label each kernel with the kind of work that it does.

    out[i, j] = x[i, j] + b[j]        =>    T.func_attr({"op_pattern": 1})    # broadcast

The label comes from the loops, not from the operator, so hand-written kernels fuse too.
Linear time.
"""

from dataclasses import replace

from explorer.analysis.kernel_pattern import Pattern, pattern_of
from explorer.rewrite import Reason, Rewriter, builtin_pass

BECAUSE = {
    Pattern.ELEMENTWISE: Reason("elementwise", "Elementwise: each output reads the same position."),
    Pattern.BROADCAST: Reason("broadcast", "Broadcast: elementwise, but an input lacks some axes."),
    Pattern.INJECTIVE: Reason("injective", "Injective: it moves elements, and combines no axis."),
    Pattern.REDUCTION: Reason("reduction", "A reduction: it combines the elements along an axis."),
    Pattern.CONTRACTION: Reason(
        "contraction", "A contraction: it sums along an axis, and reads each input many times."
    ),
    Pattern.OPAQUE: Reason("opaque", "Opaque: its loops fit no simple pattern, so it stays apart."),
}
LABELLED = Reason("already labelled", "It already has the attribute `op_pattern`.")


@builtin_pass("Kernel patterns", label="Annotate", level="loops")
def AnnotateTIROpPattern(rw: Rewriter) -> None:
    """Labels each kernel as elementwise, injective, a reduction, a contraction or opaque."""
    for name, kernel in rw.module.kernels.items():
        if "op_pattern" in kernel.attrs:
            rw.remark("kept", name, LABELLED)
            continue
        pattern = pattern_of(kernel)
        labelled = replace(kernel, attrs={**kernel.attrs, "op_pattern": int(pattern)})
        rw.replace_function(name, labelled, BECAUSE[pattern], kind="labelled")
