"""Which iterations of a long kernel to play.

Its first few thousand steps would often not get past copying the first operand. So each long loop
stops early instead, and the recording visits every statement and several tiles.
"""

from collections.abc import Iterator, Mapping

from explorer.interpreter.extents import count_stores, typical_extents
from explorer.ir.loop_walk import all_statements, bodies_in, expressions_in, subexpressions
from explorer.ir.loops import For, Kernel, Statement, Statements, Store, View
from explorer.ir.scalar import Expr, Load, Select
from explorer.views.loops.recorder import runs_in_lanes

BUDGET = 2000  # stores
_LONGEST = 32  # iterations of an innermost loop, once any loop must be shortened


def loop_limits(kernel: Kernel, sizes: Mapping[str, int]) -> dict[For, int]:
    """How many iterations of each loop fit the budget. Inner loops get more than outer ones."""
    typical = typical_extents(kernel, sizes)
    extents = {loop: 1 if runs_in_lanes(loop) else n for loop, n in typical.items()}
    if count_stores(kernel.body, extents) <= BUDGET or steers_itself(kernel):
        return {}
    depths = {loop: _depth((loop,)) for loop in extents}
    for longest in range(_LONGEST, 0, -1):
        # Two iterations at least, to show a stride. An unrolled loop is the tile, so it stays.
        limits = {loop: max(longest // n, 2) if n else _LONGEST for loop, n in depths.items()}
        played = {loop: min(extent, limits[loop]) for loop, extent in extents.items()}
        if count_stores(kernel.body, played) <= BUDGET:
            break
    return limits


def steers_itself(kernel: Kernel) -> bool:
    """Whether what it stores may decide where it goes. If so, no iteration can be skipped."""
    statements = [*all_statements(kernel.body)]
    written = {s.buffer for s in statements if isinstance(s, Store | View)}
    written |= {s.region.buffer for s in statements if isinstance(s, View)}
    parts = (part for s in statements for expr in _steering(s) for part in subexpressions(expr))
    return any(isinstance(part, Load) and part.buffer in written for part in parts)


def _steering(statement: Statement) -> Iterator[Expr]:
    if not isinstance(statement, Store):
        yield from expressions_in(statement)
        return
    yield from statement.indices
    for part in subexpressions(statement.value):
        if isinstance(part, Load):
            yield from part.indices
        elif isinstance(part, Select) and part.lazy:
            yield part.condition


def _depth(body: Statements) -> int:
    """How deep its loops nest, not counting unrolled and vectorized ones."""

    def counts(statement: Statement) -> bool:
        return isinstance(statement, For) and statement.kind not in ("unroll", "vectorized")

    return max((counts(s) + _depth(inner) for s in body for inner in bodies_in(s)), default=0)
