"""Loop-invariant code motion: compute an index outside the loops that do not change it.

    for i in range(m):                      for i in range(m):
        for j in range(n):          =>          t = i * n
            B[i * n + j] = ...                  for j in range(n):
                                                    B[t + j] = ...

A symbol's depth is how many bodies enclose its definition, and an expression is as deep as its
deepest symbol. If a loop lies between that depth and the expression, the expression moves out.
The cost is linear, times the depth of loops and of expressions.
"""

from collections import defaultdict

from explorer.ir.loop_walk import bodies_in, defined_by, operands_of, symbols_of
from explorer.ir.loops import For, Kernel, Statement, Statements
from explorer.ir.scalar import Expr
from explorer.passes.loops.index_expressions import (
    Plan,
    indices_in,
    is_movable,
    name_expressions,
    sizes_of,
)
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass

INVARIANT = Reason("invariant", "It is the same in every iteration of the loop over `{loop}`.")


@builtin_pass("Loop-invariant code motion", label="Hoist", level="loops")
def HoistLoopInvariants(rw: Rewriter) -> None:
    """Moves index arithmetic out of the loops that do not change it."""
    for name, kernel in rw.module.kernels.items():
        name_expressions(rw, name, kernel, invariants(kernel), kind="hoisted")


def invariants(kernel: Kernel) -> Plan:
    plan: dict[Statement, dict[Expr, Why]] = defaultdict(dict)
    depth = dict.fromkeys(sizes_of(kernel), 0)

    def visit(body: Statements, around: list[Statement]) -> None:
        for statement in body:
            for expr in indices_in(statement):
                search(expr, around)
            inner = bodies_in(statement)
            depth.update(dict.fromkeys(defined_by(statement), len(around) + bool(inner)))
            for nested in inner:
                visit(nested, [*around, statement])

    def search(expr: Expr, around: list[Statement]) -> None:
        if is_movable(expr):
            deepest = max(depth.get(symbol, len(around)) for symbol in symbols_of(expr))
            if loop := next((s for s in around[deepest:] if isinstance(s, For)), None):
                for operand in operands_of(expr):  # its parts may be able to move further still
                    search(operand, around[: around.index(loop)])
                plan[loop][expr] = INVARIANT(loop=loop.var.name)
                return
        for operand in operands_of(expr):
            search(operand, around)

    visit(kernel.body, [])
    return plan
