"""Common subexpression elimination inside kernels: compute each index once.

    B[i * 4 + j] = A[i * 4 + j] + 1    =>    t = i * 4 + j
                                             B[t] = A[t] + 1

Unlike a graph, a kernel is made of trees, so the repeats have no names yet. In each body we count
the expressions of each statement, and name those that we meet again. The parts of an expression
that was met before are not counted again, or each of them would seem repeated too. The cost is
linear, times the depth of loops and of expressions.
"""

from collections import defaultdict

from explorer.analysis.scopes import Visible
from explorer.ir.loop_walk import all_statements, bodies_in, defined_by, operands_of, symbols_of
from explorer.ir.loops import Kernel, Statement, Statements
from explorer.ir.scalar import Expr
from explorer.passes.loops.index_expressions import (
    Plan,
    indices_in,
    is_movable,
    name_expressions,
    sizes_of,
)
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass
from explorer.symbolic import Symbol

REPEATED = Reason("repeated", "The same index was computed in {count} places.")


@builtin_pass("Common subexpressions in indices", label="Index CSE", level="loops")
def CommonSubexprElim(rw: Rewriter) -> None:
    """Computes index arithmetic that a kernel repeats only once."""
    for name, kernel in rw.module.kernels.items():
        name_expressions(rw, name, kernel, repeats(kernel), kind="named")


def repeats(kernel: Kernel) -> Plan:
    plan: dict[Statement, dict[Expr, Why]] = defaultdict(dict)
    known, named = Visible[Symbol](dict.fromkeys(sizes_of(kernel))), Visible[Expr]()

    def visit(body: Statements) -> None:
        outside = len(known), len(named)
        for expr, found in places_in(body, known, named).items():
            if len(found) > 1:
                plan[found[0]][expr] = REPEATED(count=len(found))
                named[expr] = None
        for statement in body:
            before = len(known)
            known.define(defined_by(statement))
            if bodies := bodies_in(statement):
                for inner in bodies:
                    visit(inner)
                known.leave(before)
        known.leave(outside[0])
        named.leave(outside[1])

    visit(kernel.body)
    return plan


def places_in(
    body: Statements, known: Visible[Symbol], named: Visible[Expr]
) -> dict[Expr, list[Statement]]:
    """For each expression, the statements that use it and before which it could be computed."""
    places: dict[Expr, list[Statement]] = {}  # parts come before the expressions that hold them

    def count(expr: Expr, place: Statement, once: set[Expr] | None) -> None:
        if not operands_of(expr) or expr in named or (once is not None and expr in once):
            return
        if expr not in places:
            for operand in operands_of(expr):
                count(operand, place, once)
        if expr in places or (is_movable(expr) and symbols_of(expr) <= known.keys()):
            places.setdefault(expr, []).append(place)
            if once is not None:
                once.add(expr)

    outside = len(known)
    for statement in body:
        for expr in indices_in(statement):
            count(expr, statement, None)
        # What repeats only further in is named there, nearer to its uses: here it counts once.
        seen: set[Expr] = set()
        for inner in bodies_in(statement):
            for expr in (x for nested in all_statements(inner) for x in indices_in(nested)):
                count(expr, statement, seen)
        if not bodies_in(statement):
            known.define(defined_by(statement))
    known.leave(outside)
    return places
