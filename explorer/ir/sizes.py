"""The sizes of a graph as expressions, to be printed or tested."""

from explorer.ir.arithmetic import as_expr
from explorer.ir.graph import ScalarVar
from explorer.ir.loop_walk import substitute_expr
from explorer.ir.scalar import Cast, Expr
from explorer.symbolic import Dim, Symbol, substitute, symbols_in


def size_expr(dim: Dim) -> Expr:
    """A size never wraps, so a scalar variable of another dtype is cast to int64."""
    narrow = (x for x in symbols_in(dim) if isinstance(x, ScalarVar) and x.dtype != "int64")
    wide: dict[Symbol, Symbol] = {x: Symbol(x.name, signed=True) for x in narrow}
    if not wide:
        return as_expr(dim)
    casts = {new: Cast("int64", old) for old, new in wide.items()}
    return substitute_expr(as_expr(substitute(dim, wide)), casts)
