"""Into dataflow blocks: mark the stretches of a program that are a pure graph.

    a = R.exp(x)              with R.dataflow():
    b = R.add(a, a)     =>        a = R.exp(x)
    R.print(b)                    b = R.add(a, a)
                                  R.output(b)
                              R.print(b)

An `if` or an impure call ends a stretch. Fusion and other passes work only inside such blocks.
Linear time.
"""

import itertools

from explorer.analysis.purity import is_impure_call
from explorer.analysis.variables import values_in
from explorer.diagnostics import PassError
from explorer.ir.graph import Binding, Function, If
from explorer.ir.identity import NodeId
from explorer.ir.walk import bodies_of
from explorer.passes.simplify.canonicalize_bindings import canonicalize
from explorer.rewrite import Reason, Rewriter, builtin_pass

PURE_RUN = Reason("pure run", "It is one of {count} pure bindings in a row, now a dataflow block.")
JOINS_BLOCK = Reason("joins block", "It is pure and next to a dataflow block, which takes it in.")
TOO_SHORT = Reason("too short", "It is pure, but a new block needs {min_size} bindings in a row.")
IMPURE = Reason("impure", "It is an impure call, which no dataflow block may hold.")
BRANCH = Reason("branch", "It is an `if`, which no dataflow block may hold.")


@builtin_pass("Conversion to dataflow", label="ToDataflow")
def ConvertToDataflow(rw: Rewriter, min_size: int = 2) -> None:
    """Wraps each run of at least `min_size` pure bindings in a dataflow block."""
    if not isinstance(min_size, int) or min_size < 0:
        raise PassError(f"`min_size` must be a number of bindings, but is {min_size!r}.")
    runs = {id: run for f in rw.module.graphs.values() for id, run in pure_runs(f).items()}

    for binding in rw.bindings():
        if rw.in_dataflow:
            continue
        if why := obstacle(binding):
            rw.keep(binding, why)
            continue
        count, has_block = runs[binding.id]
        if has_block or count >= min_size:
            rw.set_dataflow(binding, True, JOINS_BLOCK if has_block else PURE_RUN(count=count))
        else:
            rw.keep(binding, TOO_SHORT(min_size=min_size))
    canonicalize(rw)


def obstacle(binding: Binding) -> Reason | None:
    if isinstance(binding.value, If):
        return BRANCH
    return IMPURE if is_impure_call(binding.value) else None


def pure_runs(function: Function) -> dict[NodeId, tuple[int, bool]]:
    """For each binding, the length of its run, and whether the run holds a dataflow block."""
    runs = {}
    for body in (body for value in values_in(function) for body in bodies_of(value)):
        placed = ((b, block.is_dataflow) for block in body.blocks for b in block.bindings)
        for _, group in itertools.groupby(placed, key=lambda entry: obstacle(entry[0])):
            bindings, in_dataflow = zip(*group, strict=True)
            runs.update(dict.fromkeys((b.id for b in bindings), (len(bindings), any(in_dataflow))))
    return runs
