"""Which statements of a kernel can fail on some data. Their errors must name the right line."""

from explorer.ir import dtypes
from explorer.ir.loop_walk import parts_in, subexpressions
from explorer.ir.loops import Statement
from explorer.ir.scalar import Binary, Expr, Load


def may_fail(*statements: Statement) -> bool:
    """Whether an index that they read at, or an integer divisor, comes from memory."""
    risky: list[Expr] = []
    for part in parts_in(*statements):
        match part:
            case Load(_, indices):
                risky += indices
            case Binary("/" | "//" | "%" | "truncmod", _, divisor) if dtypes.is_integer(part.dtype):
                risky.append(divisor)
    return any(isinstance(part, Load) for part in subexpressions(*risky))
