"""The four passes that make loops fast. Each applies one rule of `schedule/rules` to each kernel.

A rule uses only the primitives of `Schedule`, which prove each change legal. So these passes are
safe on any kernel at any stage, and what they cannot improve compiles as it was written. The cost
is linear in the number of kernels, and grows with the square of one kernel's blocks.
"""

from collections.abc import Mapping
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Block
from explorer.ir.module import Module
from explorer.passes.loops.pack_weights import constant_parameters
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.schedule import Schedule, rules
from explorer.schedule.rules import Rule, Target
from explorer.schedule.rules.base import CONSTANTS
from explorer.symbolic import TooComplexError

MARKED = Reason("already scheduled", "It is marked `is_scheduled`, so it compiles as written.")
NO_BLOCKS = Reason("no blocks", "It has no blocks to schedule, so it compiles as written.")
TOO_LARGE = Reason("too large", "It has more than {limit} blocks, so it compiles as written.")
TOO_COMPLEX = Reason("too complex", "Its indices are too long to study, so it compiles as written.")
GAVE_UP = Reason(
    "rule refused", "It compiles as written, as a step of the rule was refused. {reason}"
)

MOST_BLOCKS = 256  # each primitive looks at the whole kernel, so the time grows with the square


@builtin_pass("Stage inlining", label="Inline", level="loops")
def InlineStages(rw: Rewriter) -> None:
    """Computes elementwise values where they are read, so that their loops and buffers vanish.

    For example:

        for i in range(n): B[i] = A[i] + 1    =>    for i in range(n): C[i] = (A[i] + 1) * 2
        for i in range(n): C[i] = B[i] * 2
    """
    apply_rule(rw, rules.inline_stages, None)


@builtin_pass("Tiling", label="Tile", level="loops")
def Tile(rw: Rewriter, target: Target | None = None) -> None:
    """Splits and reorders loops, so that values are reused while in registers and caches.

    `target` is the `schedule.Target` to fit; by default, this processor. For example:

        for i, j, k in grid(m, n, p):           for io, jo, k in grid(m // 6, n // 16, p):
            C[i, j] += A[i, k] * B[k, j]   =>       for ii, ji in grid(6, 16):
                                                        C[io * 6 + ii, jo * 16 + ji] += ...
    """
    apply_rule(rw, rules.tile, target, constant_parameters(rw.module))


@builtin_pass("Vectorisation", label="Vectorize", level="loops")
def Vectorize(rw: Rewriter, target: Target | None = None) -> None:
    """Runs the iterations of each innermost loop together, in the lanes of a vector.

    `target` is the `schedule.Target` to fit; by default, this processor. For example:

        for i in range(n):               for io in range(n // 8):
            B[i] = A[i] + 1        =>        for ii in T.vectorized(8):
                                                 B[io * 8 + ii] = A[io * 8 + ii] + 1
    """
    apply_rule(rw, rules.vectorize, target)


@builtin_pass("Parallelisation", label="Parallelize", level="loops")
def Parallelize(rw: Rewriter) -> None:
    """Shares the iterations of outer loops among threads.

    For example:

        for i in range(m):         =>    for i in T.parallel(m):
            for j in range(n): ...           for j in range(n): ...
    """
    apply_rule(rw, rules.parallelize, None)


def apply_rule(
    rw: Rewriter,
    rule: Rule,
    target: Target | None,
    constants: Mapping[str, set[int]] | None = None,
    needs_blocks: bool = True,
) -> None:
    if not isinstance(target, Target | None):
        raise ScheduleError(f"The target must be a schedule.Target, not {target!r}.")
    for name, kernel in rw.module.kernels.items():
        if kernel.attrs.get("tirx.is_scheduled") or kernel.attrs.get("tir.is_scheduled"):
            rw.remark("kept", name, MARKED)
            continue
        blocks = sum(isinstance(statement, Block) for statement in all_statements(kernel.body))
        if not needs_blocks <= blocks <= MOST_BLOCKS:
            rw.remark("kept", name, TOO_LARGE(limit=MOST_BLOCKS) if blocks else NO_BLOCKS)
            continue
        attrs = kernel.attrs
        if constants and constants.get(name):  # a rule sees only the kernel, and not its calls
            attrs = {**attrs, CONSTANTS: tuple(sorted(constants[name]))}
        sch = Schedule(Module({name: replace(kernel, attrs=attrs)}))
        try:
            decisions = list(rule(sch, target or Target.host()))
            scheduled = sch.mod.kernels[name]
        except ScheduleError as error:
            rw.remark("kept", name, GAVE_UP(reason=error.message))
            continue
        except TooComplexError:
            rw.remark("kept", name, TOO_COMPLEX)
            continue

        if scheduled is not sch.initial[name]:
            rw.replace_function(name, replace(scheduled, attrs=kernel.attrs), why=None)
        rw.parents.update(sch.origins)
        for decision in decisions:
            node = decision.node
            subject = node.name if isinstance(node, Block) else node.var.name
            rw.remark(decision.kind, name, decision.why, subject=subject, node=node)
            rw.summary = rw.summary or decision.summary
