"""Recognising loop nests whose iterations NumPy can run together.

One iteration at a time, a small matrix product takes the interpreter a minute. But when each
iteration of some loops touches its own element of the output, those loops can become arrays of
indices. The other loops still run in order, so every element sees the same arithmetic.
"""

from dataclasses import dataclass

from explorer.ir.loop_walk import parts_in, subexpressions, substitute_expr
from explorer.ir.loops import Block, For, Statement, Store
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.symbolic import Symbol


@dataclass(frozen=True)
class Nest:
    lanes: list[For]
    serial: list[For]
    innermost: Statement
    target: Buffer
    inputs: set[Buffer]


def independent_nest(outermost: For) -> Nest | None:
    """The nest that starts here, if it is rectangular and updates one element of one buffer."""
    nest = [outermost]
    while len(nest[-1].body) == 1 and isinstance(nest[-1].body[0], For):
        nest.append(nest[-1].body[0])
    match nest[-1].body:
        case (Block(where=None) as innermost,):
            statements, axes = innermost.init + innermost.body, innermost.axes
        case (Store() as innermost,):
            statements, axes = (innermost,), ()
        case _:
            return None
    stores = [statement for statement in statements if isinstance(statement, Store)]
    if not stores or len(stores) < len(statements):
        return None

    target = Load(stores[0].buffer, stores[0].indices)
    reads = parts_in(*stores)
    loads = [part for part in reads if isinstance(part, Load)]
    accesses = loads + [Load(store.buffer, store.indices) for store in stores]
    if any(load != target for load in accesses if load.buffer is target.buffer):
        return None
    if any(store.buffer is not target.buffer for store in stores):
        return None

    # A lane is a loop whose variable is, by itself, an index of the element written.
    indices = [substitute_expr(i, {axis.var: axis.value for axis in axes}) for i in target.indices]
    lanes = [loop for loop in nest if loop.var in indices]
    lane_vars, all_vars = {loop.var for loop in lanes}, {loop.var for loop in nest}
    bounds = [expr for loop in nest for expr in (loop.start, loop.extent)]
    if not lanes or any(_depends(expr, all_vars) for expr in bounds):
        return None
    for axis in axes:
        lanes_decide = axis.kind == "reduce" and (lane_vars | {other.var for other in axes})
        if any(_depends(expr, lanes_decide or set()) for expr in (axis.value, axis.start)):
            return None
    serial = [loop for loop in nest if loop not in lanes]
    return Nest(
        lanes, serial, innermost, target.buffer, {x.buffer for x in loads} - {target.buffer}
    )


def _depends(expr: Expr, symbols: set[Symbol]) -> bool:
    """Whether `expr` reads one of `symbols`, or memory."""
    return any(isinstance(part, Load) or part in symbols for part in subexpressions(expr))
