"""Which requirements of each operator the program has already checked when it gets there.

Only an assertion or a cast counts, since no pass removes those. What another operator requires
does not: that operator may yet be found dead, and take its check with it.
"""

from contextlib import suppress

from explorer.analysis.shapes.conditions import asserted
from explorer.analysis.shapes.inference import MAX_COMPLEXITY
from explorer.analysis.shapes.records import paired_dims
from explorer.analysis.shapes.typed import record_of_type
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Body, Call, Function, MatchCast
from explorer.ir.identity import NodeId
from explorer.ir.inference import type_of
from explorer.ir.walk import bodies_of
from explorer.ops import TensorOperator
from explorer.ops.check import ExactCheck
from explorer.ops.lower import Guarantees
from explorer.symbolic import Dim, Relation, Symbol, complexity, symbols_in
from explorer.symbolic.solver import Solver


def guarantees_in(function: Function) -> dict[NodeId, Guarantees]:
    """By binding; those that are guaranteed nothing are left out."""
    found: dict[NodeId, Guarantees] = {}
    known = Solver()

    def visit(body: Body, knows_something: bool) -> None:
        for binding in body.bindings:
            value = binding.value
            checked = [relation for relation, _ in asserted(value, binding.span)]
            if isinstance(value, MatchCast):
                types = (type_of(value.source), value.type)
                records = (record_of_type(type, lambda: Symbol("?"), {}) for type in types)
                checked = [Relation(a, "==", b) for a, b in paired_dims(*records) if a != b]
            for relation in checked:
                if max(map(complexity, (relation.left, relation.right))) <= MAX_COMPLEXITY:
                    knows_something |= known.learn(relation)  # a long one would slow every proof
            if knows_something and isinstance(value, Call):
                with suppress(ShapeError):
                    found[binding.id] = _guaranteed(value, known)
            for inner in bodies_of(value):
                with known.supposing():
                    visit(inner, knows_something)

    visit(function.body, knows_something=False)
    return found


def _guaranteed(call: Call, known: Solver) -> Guarantees:
    if not isinstance(call.callee, TensorOperator):
        return Guarantees()
    call.callee.checked_type(check := ExactCheck(), call.args)
    proved = [need for need in check.requirements if known.proves(need)]

    # A kernel that has one name for two equal sizes can see that its accesses are in bounds.
    equal: dict[Symbol, Dim] = {}
    kept: set[Symbol] = set()
    for need in proved:
        if need.relation == ">=" or not known.proves(Relation(need.left, "==", need.right)):
            continue
        for old, new in ((need.right, need.left), (need.left, need.right)):
            used = set(symbols_in(new))
            is_free = isinstance(old, Symbol) and old not in {*kept, *used, *equal}
            if isinstance(old, Symbol) and is_free and used.isdisjoint(equal):
                equal[old] = new
                kept |= used
                break
    return Guarantees(frozenset(proved), equal)
