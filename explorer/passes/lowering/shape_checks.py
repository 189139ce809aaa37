"""The half of InferShapes that turns assumptions into assertions.

An assertion is an effect, so no pass removes it, but it may not stand in a dataflow block, and it
would keep the kernels on either side from being fused. So each one moves up as far as it can: to
just after the last binding that has an effect or defines a size. Most reach the function's top.

Below the top, sizes that were asserted equal go by one name, which is what lets kernels fuse.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from explorer.analysis.purity import executed_values, is_impure_call
from explorer.analysis.shapes.constraints import Constraint
from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.layout import mentions
from explorer.analysis.shapes.records import symbols_of
from explorer.analysis.shapes.typed import sharpened
from explorer.analysis.well_formed.graph_rules import FORCE_PURE
from explorer.ir.graph import Binding, BindingBlock, Body, Call, Function, If, MatchCast, Value, Var
from explorer.ir.identity import NodeId
from explorer.ir.inference import body_type, type_of
from explorer.ir.normal_form import make_body
from explorer.ir.relations import Fit, fit
from explorer.ir.types import ShapeType
from explorer.ir.walk import (
    Name,
    Substitution,
    all_bindings,
    bodies_of,
    definable_symbols,
    names_in,
)
from explorer.ops.effects import AssertOp
from explorer.ops.lower import condition, message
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
class Because:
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
        self._assertions: dict[NodeId, list[Binding]] = {}
        self._barriers = {b.id for b in found.layout.bindings if self._is_barrier(b)}
        self._naming: list[Binding] = []  # casts that the assertions at the top rely on
        self._renaming: list[Binding] = []  # casts that rely on those assertions
        self._equal = Substitution()

    def _is_barrier(self, binding: Binding) -> bool:
        defines = self._found.origins[binding.var].minted or isinstance(binding.var, Symbol)
        has_scope = isinstance(binding.value, MatchCast | If | Function)
        return bool(defines) or has_scope or is_impure_call(binding.value)

    def open(self) -> Substitution:
        """Plan the casts of the parameters. For the walk, the cast values stand in for them."""
        function, found, rw = self._function, self._found, self._rw
        params = list(function.params)
        for position, param in enumerate(params):
            record = found.records[param]
            type = sharpened(param.type, record)
            if type != param.type and not self._wanted.isdisjoint({param, *symbols_of(record)}):
                self._naming.append(cast := self._bind(MatchCast(param, type), param.name))
                params[position] = cast.var
                rw.remark(
                    "rewritten", self._name, NAMED_INPUT(param=param, type=type), subject=param.name
                )

        self._unify(definable_symbols(param.type for param in params))
        for position, param in enumerate(params):
            if (type := self._equal.type(param.type)) != param.type:
                name = function.params[position].name
                self._renaming.append(cast := self._bind(MatchCast(param, type), name))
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
            if binding.id in self._barriers:
                break
        for old in symbols if facts.in_force else ():
            if (new := facts.simplify(old)) is not old:
                self._equal.symbols[old] = new
                because = Because(facts, Relation(old, "==", new), facts.now)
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
                check = self._bind(
                    AssertOp.build(condition(need.statement), format=literal), "check", binding
                )
                self._assertions.setdefault(binding.id, []).append(replace(check, span=need.span))
                rw.remark("checked", binding, CHECKED(need=need.statement, rule=need.rule))
        for proved in self._found.proved.get(binding.var, ()):
            because = Because(self._found.facts, proved.statement, proved.when)
            rw.remark("proved", binding, PROVED(need=proved.statement, facts=because))

    def close(self) -> int:
        """Put the assertions and casts in their places. Returns how many assertions there are."""
        walked, original = self._rw.function(self._name), self._function
        assert isinstance(walked, Function)
        if walked is original and not self._assertions:
            return 0
        function = self._function_with_checks(walked, is_global=True)
        visible = set(definable_symbols(param.type for param in original.params))
        result = body_type(body := function.body, visible)
        if fit(result, original.return_type) is not Fit.ALWAYS:
            body, result = self._cast_result(body), original.return_type
        function = replace(function, params=original.params, body=body, return_type=result)
        self._rw.replace_function(self._name, function, None)
        return sum(map(len, self._assertions.values()))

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

    def _function_with_checks(self, function: Function, is_global: bool = False) -> Function:
        body = self._with_checks(function.body, is_global)
        asserts = any(binding.id in self._assertions for binding in all_bindings(function.body))
        if function.pure and asserts:  # it fails on bad sizes as it did before, and does no more
            return replace(function, body=body, attrs={**function.attrs, FORCE_PURE: True})
        return function if body is function.body else replace(function, body=body)

    def _with_checks(self, body: Body, is_top: bool = False) -> Body:
        if not is_top and not any(b.id in self._assertions for b in all_bindings(body)):
            return body
        after: dict[NodeId | None, list[Binding]] = {None: []}
        barrier = None
        for binding in body.bindings:
            after.setdefault(barrier, []).extend(self._assertions.get(binding.id, ()))
            barrier = binding.id if binding.id in self._barriers else barrier

        top = [*self._naming, *after[None], *self._renaming] if is_top else after[None]
        blocks = [BindingBlock(tuple(top))]
        for block in body.blocks:
            inner = replace(block, bindings=tuple(map(self._inside, block.bindings)))
            blocks += _split(inner, after)
        return make_body(blocks, body.result)

    def _inside(self, binding: Binding) -> Binding:
        value = binding.value
        if isinstance(value, Function):
            return replace(binding, value=self._function_with_checks(value))
        if isinstance(value, If):
            return replace(
                binding, value=If(value.condition, *map(self._with_checks, bodies_of(value)))
            )
        return binding


def _split(
    block: BindingBlock, after: dict[NodeId | None, list[Binding]]
) -> Iterator[BindingBlock]:
    """The block, cut wherever assertions follow. A part exports what the later ones read."""
    parts: list[list[Binding]] = [[]]
    for binding in block.bindings:
        parts[-1].append(binding)
        if checks := after.get(binding.id):
            parts += [checks, []]
    last_read: dict[Name, int] = dict.fromkeys(block.outputs, len(parts))
    for index, part in enumerate(parts if len(parts) > 1 else ()):
        for name in itertools.chain.from_iterable(map(mentions, part)):
            last_read[name] = max(index, last_read.get(name, 0))
    for index, part in enumerate(parts):
        is_dataflow = block.is_dataflow and index % 2 == 0
        outputs = (b.var for b in part if is_dataflow and last_read.get(b.var, 0) > index)
        yield BindingBlock(tuple(part), is_dataflow, tuple(outputs))
