"""The half of InferShapes that turns assumptions into assertions.

`placement.py` finds each one its place, which for most is the top of the function. Below the top,
sizes that were asserted equal go by one name, which is what lets kernels fuse.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from explorer.analysis.purity import executed_values, is_impure_call
from explorer.analysis.shapes.constraints import Constraint
from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.records import symbols_of
from explorer.analysis.shapes.typed import sharpened
from explorer.ir.graph import Binding, BindingBlock, Body, Call, Function, MatchCast, Value, Var
from explorer.ir.identity import NodeId
from explorer.ir.inference import body_type, type_of
from explorer.ir.normal_form import make_body
from explorer.ir.relations import Fit, fit
from explorer.ir.types import ShapeType
from explorer.ir.walk import Name, Substitution, bodies_of, definable_symbols, names_in
from explorer.ops.effects import AssertOp
from explorer.ops.lower import condition, message
from explorer.passes.lowering.placement import Placement
from explorer.rewrite import Reason, Rewriter
from explorer.rewrite.walker import names_of
from explorer.symbolic import Facts, Relation, Symbol, symbols_in

CHECKED = Reason("assumption", "It needs `{need}`, as {rule}. One assertion now checks that.")
PROVED = Reason(
    "proved", "It needs `{need}`, but that follows from {facts}, so it gets no assertion."
)
NAMED_INPUT = Reason("named sizes", "A cast now states the shape of `{param}`: {type}.")
ONE_NAME = Reason(
    "equal sizes",
    "`{old}` is now written `{new}`, by {facts}, so kernels that use either can be fused.",
)

_MAX_SEARCHED = 10  # facts, for one remark; `ex.shapes` explains at any length


@dataclass(frozen=True)
class Grounds:
    """The facts behind a conclusion. Finding them takes a search, so it waits for a reader."""

    facts: Facts
    conclusion: Relation
    when: int

    def __str__(self) -> str:
        used = self.facts.reasons(self.conclusion, self.when, _MAX_SEARCHED)
        if len(used) == _MAX_SEARCHED:
            return "many earlier checks together"
        cited = (
            f"`{x.statement}`" + (f" ({x.cause.span.place})" if x.cause.span else "") for x in used
        )
        return " and ".join(cited) or "arithmetic alone"


def assumptions(found: Inference) -> list[Constraint]:
    """The constraints that need an assertion.

    A callee checks its own. But a call that is made only for its result's shape becomes dead once
    that shape is written out, and would take its checks with it.
    """
    calls = (b for b in found.layout.bindings if isinstance(b.value, Call))
    droppable = {b.id for b in calls if not is_impure_call(b.value)}
    droppable.difference_update(b.id for b in _sure_to_stay(found.layout.body, set()))
    return [c for c in found.constraints if not c.checked or c.binding in droppable]


def _sure_to_stay(body: Body, read: set[Name]) -> Iterator[Binding]:
    read.update(names_in(body.result))
    for binding in reversed(body.bindings):
        value, is_shape = binding.value, isinstance(binding.var.type, ShapeType)
        has_effect = any(map(is_impure_call, executed_values(value)))
        if has_effect or (binding.var in read and not is_shape):
            yield binding
            read.update(names_in(value))
            for inner in bodies_of(value):
                yield from _sure_to_stay(inner, read)


class Checks:
    """Call `open`, then `visit` each binding during the walk, then `close`."""

    def __init__(
        self, rw: Rewriter, name: str, function: Function, found: Inference, wanted: set[Name]
    ) -> None:
        self._rw, self._name, self._function = rw, name, function
        self._found, self._wanted = found, wanted
        self._names = names_of(function)
        self._needs: dict[NodeId | None, list[Constraint]] = {}
        for constraint in assumptions(found):
            self._needs.setdefault(constraint.binding, []).append(constraint)
        self._places = Placement(found)
        self._equal = Substitution()

    def open(self) -> Substitution:
        """Plan the casts of the parameters. For the walk, the cast values stand in for them."""
        function, found, rw = self._function, self._found, self._rw
        params = list(function.params)
        for position, param in enumerate(params):
            record = found.records[param]
            type = sharpened(param.type, record)
            if type != param.type and not self._wanted.isdisjoint({param, *symbols_of(record)}):
                self._places.naming.append(cast := self._bind(MatchCast(param, type), param.name))
                params[position] = cast.var
                why = NAMED_INPUT(param=param, type=type)
                rw.remark("rewritten", self._name, why, subject=param.name)

        self._unify(definable_symbols(param.type for param in params))
        for position, param in enumerate(params):
            if (type := self._equal.type(param.type)) != param.type:
                name = function.params[position].name
                self._places.renaming.append(cast := self._bind(MatchCast(param, type), name))
                params[position] = cast.var

        if tuple(params) != function.params:
            rw.replace_function(self._name, replace(function, params=tuple(params)), None)
        moved = {
            old: new for old, new in zip(function.params, params, strict=True) if old is not new
        }
        return Substitution({**moved}, self._equal.symbols)  # type: ignore[dict-item]

    def _unify(self, symbols: list[Symbol]) -> None:
        """Choose one name for the sizes that the assertions at the top make equal."""
        facts, signature = Facts(), set(symbols)
        for binding in self._function.bindings:
            for need in self._needs.get(binding.id, ()):
                if signature.issuperset(need.statement.symbols()):
                    facts.add(need.statement, need.cause)
            if binding.id in self._places.barriers:
                break
        for old in symbols if facts.in_force else ():
            if (new := facts.simplify(old)) is not old:
                self._equal.symbols[old] = new
                because = Grounds(facts, Relation(old, "==", new), facts.now)
                why = ONE_NAME(old=old, new=new, facts=because)
                self._rw.remark("replaced", self._name, why, subject=old.name, replacement=str(new))

    def visit(self, binding: Binding) -> None:
        """An assumption on sizes that have no name yet is left for its operator to check."""
        rw = self._rw
        for need in self._needs.get(binding.id, ()):
            sides = self._equal.dims((need.left, need.right))
            if all(x in rw.scope for side in sides for x in symbols_in(side)):
                text = message(need.operator, need.rule, need.statement)
                literal = text.replace("{", "{{").replace("}", "}}")
                assertion = AssertOp.build(condition(need.statement), format=literal)
                check = replace(self._bind(assertion, "check", binding), span=need.span)
                self._places.assertions.setdefault(binding.id, []).append(check)
                rw.remark("checked", binding, CHECKED(need=need.statement, rule=need.rule))
        for proved in self._found.proved.get(binding.var, ()):
            because = Grounds(self._found.facts, proved.statement, proved.when)
            rw.remark("proved", binding, PROVED(need=proved.statement, facts=because))

    def close(self) -> int:
        """Put the assertions and casts in their places. Returns how many assertions there are."""
        walked, original = self._rw.graph(self._name), self._function
        if walked is original and not self._places.assertions:
            return 0
        function = self._places.function(walked, is_global=True)
        visible = set(definable_symbols(param.type for param in original.params))
        result = body_type(body := function.body, visible)
        if fit(result, original.return_type) is not Fit.ALWAYS:
            body, result = self._cast_result(body), original.return_type
        function = replace(function, params=original.params, body=body, return_type=result)
        self._rw.replace_function(self._name, function, None)
        return sum(map(len, self._places.assertions.values()))

    def _cast_result(self, body: Body) -> Body:
        """Callers go on seeing the sizes that the signature promised."""
        ending, value = [], body.result
        if not isinstance(value, Var):  # TVM casts no tuple that is written in place
            ending.append(self._bind(value, "result"))
            value = ending[0].var
        ending.append(self._bind(MatchCast(value, self._function.return_type), "result"))
        return make_body([*body.blocks, BindingBlock(tuple(ending))], ending[-1].var)

    def _bind(self, value: Value, name: str, origin: Binding | None = None) -> Binding:
        parent = origin or self._function
        binding = Binding(Var(self._names.fresh(name), type_of(value)), value, span=parent.span)
        self._rw.made(binding, parent.id)
        return binding
