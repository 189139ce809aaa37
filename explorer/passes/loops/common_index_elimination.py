"""Common subexpression elimination inside kernels: compute each index once.

    B[i * 4 + j] = A[i * 4 + j] + 1    =>    t = i * 4 + j
                                             B[t] = A[t] + 1

Unlike a graph, a kernel is made of trees, so the repeats have no names yet. In each body we count
the expressions of each statement, and name those that we meet again. The parts of an expression
that was met before are not counted again, or each of them would seem repeated too.
"""

from collections import defaultdict

from explorer.ir.loop_walk import all_statements, bodies_in, operands_of
from explorer.ir.loops import Kernel, Statement, Statements
from explorer.ir.scalar import Expr
from explorer.passes.loops.index_expressions import (
    Plan,
    defined_by,
    is_movable,
    name_expressions,
    own_expressions,
    sizes_of,
)
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.remarks import Why
from explorer.schedule.tree import symbols_of
from explorer.symbolic import Symbol

REPEATED = Reason("repeated", "The same index was computed in {count} places.")


@builtin_pass("Common subexpressions in indices", label="Index CSE", level="loops")
def CommonSubexprElim(rw: Rewriter) -> None:
    """Computes index arithmetic that a kernel repeats only once."""
    for name, kernel in rw.module.kernels.items():
        name_expressions(rw, name, repeats(kernel), kind="named")


def repeats(kernel: Kernel) -> Plan:
    plan: dict[Statement, dict[Expr, Why]] = defaultdict(dict)

    def visit(body: Statements, known: set[Symbol], named: set[Expr]) -> None:
        places: dict[Expr, list[Statement]] = {}  # parts come before the expressions that hold them
        scopes = []
        for statement in body:
            nested = [s for inner in bodies_in(statement) for s in all_statements(inner)]
            inside = [expr for s in nested for expr in own_expressions(s)]
            # What repeats only further in is named there, nearer to its uses: here it counts once.
            for exprs, once in ((own_expressions(statement), None), (inside, set[Expr]())):
                for expr in exprs:
                    count(expr, statement, known, named, places, once)
            scopes.append(known.union(defined_by(statement)))
            known = known if bodies_in(statement) else scopes[-1]

        repeated = {expr: found for expr, found in places.items() if len(found) > 1}
        for expr, found in repeated.items():
            plan[found[0]][expr] = REPEATED(count=len(found))
        for statement, scope in zip(body, scopes, strict=True):
            for inner in bodies_in(statement):
                visit(inner, scope, named.union(repeated))

    visit(kernel.body, set(sizes_of(kernel)), set())
    return plan


def count(
    expr: Expr,
    place: Statement,
    known: set[Symbol],
    named: set[Expr],
    places: dict[Expr, list[Statement]],
    once: set[Expr] | None,
) -> None:
    """Note `place` for `expr` and its parts, as far as they could be computed before it."""
    if expr in named or (once is not None and expr in once):
        return
    if expr not in places:
        for operand in operands_of(expr):
            count(operand, place, known, named, places, once)
    if is_movable(expr) and symbols_of(expr) <= known:
        places.setdefault(expr, []).append(place)
        if once is not None:
            once.add(expr)
