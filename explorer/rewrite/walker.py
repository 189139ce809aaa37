"""The walk beneath every pass: it rebuilds one function while a pass looks at each binding.

It owns the bookkeeping that would otherwise fill each pass: scopes, substitution, fresh types,
the outputs of dataflow blocks, and sharing whatever did not change.
"""

from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias, TypeVar

from explorer.analysis.variables import values_in
from explorer.diagnostics import ShapeError, located
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Body,
    Call,
    Function,
    If,
    MatchCast,
    Operand,
    Value,
    Var,
)
from explorer.ir.identity import Names, NodeId
from explorer.ir.inference import result_type, type_of
from explorer.ir.normal_form import make_body
from explorer.ir.relations import Fit, fit
from explorer.ir.types import TensorType, Type
from explorer.ir.walk import (
    Name,
    Substitution,
    all_bindings,
    definable_symbols,
    names_in,
    names_in_type,
)
from explorer.rewrite.blocks import OpenBlock
from explorer.rewrite.edits import Edits
from explorer.rewrite.scope import Scope

T = TypeVar("T")
Walk: TypeAlias = Generator[Binding, None, T]  # shows bindings to a pass; returns what it rebuilt


class Walker:
    """While a binding is shown, `current` is what will be written for it; None writes nothing."""

    def __init__(self, function: Function, substitution: Edits, scope: Scope) -> None:
        self.original = function
        self.substitution = substitution
        self.scope = scope
        self.enclosing: list[Function] = []
        self.block = OpenBlock(BindingBlock(()))
        self.current: Binding | None = None
        self.source: Binding | None = None  # the binding being shown, as it was before this walk
        self.definitions: dict[Var, Binding] = {}
        self._mistyped: ShapeError | None = None  # raised unless the pass mends the binding
        self._expanded: set[NodeId] = set()
        self._needs_visit_again = False

    @cached_property
    def names(self) -> Names:
        return names_of(self.original)

    @property
    def binding(self) -> Binding:
        assert self.current is not None
        return self.current

    def run(self) -> Function:
        """The function with the substitution applied, and nothing else done."""
        walk = self.function(self.original)
        try:
            while True:
                next(walk)
        except StopIteration as end:
            rebuilt: Function = end.value
            return rebuilt

    def function(self, function: Function) -> Walk[Function]:
        """Parameters that the substitution replaces are dropped from the signature."""
        with self.scope.function(), self.substitution.function():
            kept = [param for param in function.params if param not in self.substitution.variables]
            params = tuple(self.retyped(p, self.substitution.type(p.type)) for p in kept)
            defined: list[Name] = [*params, *definable_symbols(param.type for param in params)]
            for name in defined:
                self.scope.define(name)
            self.enclosing.append(function)
            body = yield from self._body(function.body)
            self.enclosing.pop()
            stated = self.substitution.type(function.return_type)
            if (body, params, stated) == (function.body, function.params, function.return_type):
                return function
            result = result_type(params, body)
            # A stated result that the body may have, but need not, is a check that must stay.
            if fit(result, stated) not in (Fit.ALWAYS, Fit.NEVER) and self._is_defined(stated):
                result = stated
        return replace(function, params=params, body=body, return_type=result)

    def decide(self, binding: Binding | None) -> None:
        """Write this in place of the binding being shown."""
        if binding and binding.var is not (old := self.binding.var):
            self._rename(old, binding.var)
        self.current, self._mistyped = binding, None

    def write(self, binding: Binding) -> None:
        self.block.written.append((binding, self.block.is_dataflow))
        self.definitions[binding.var] = binding
        self.scope.define(binding.var)
        if isinstance(binding.value, MatchCast):
            for symbol in definable_symbols([binding.value.type]):
                self.scope.define(symbol)

    def expand(self, blocks: Iterable[BindingBlock], value: Value, given: Substitution) -> None:
        assert self.source is not None
        self.substitution.symbols.update(given.symbols)
        self.substitution.variables.update(given.variables)
        queued = []
        for block in blocks:
            queued += [(binding, block.is_dataflow) for binding in block.bindings]
            self.block.exported.update(block.outputs)
        queued.append((replace(self.source, value=value), self.block.is_dataflow))
        self.block.pending.extendleft(reversed(queued))
        self._expanded.add(self.source.id)
        self.decide(None)
        self._needs_visit_again = True

    def export_all(self, operand: Operand) -> None:
        """Let everything in `operand` outlive the current dataflow block."""
        self.block.exported.update(name for name in names_in(operand) if isinstance(name, Var))

    def rebound(self, binding: Binding, value: Value, afresh: bool = False) -> Binding:
        """`binding` with a new value, and so perhaps with a new type."""
        type = self.substitution.type(binding.var.type)
        if afresh or value is not binding.value:
            with located(binding.span):
                inferred = type_of(value, self.scope)
            if isinstance(value, Call):
                inferred = self._sharper(self.substitution.with_learned(inferred), type)
            type = inferred
        var = self.retyped(binding.var, type)
        if var is binding.var and value is binding.value:
            return binding
        return Binding(var, value, id=binding.id, span=binding.span)

    def retyped(self, var: Var, type: Type) -> Var:
        """A variable's type is fixed, so a new type takes a new variable of the same name."""
        if type is var.type or type == var.type:
            return var
        return self._rename(var, Var(var.name, type))

    def _rename(self, old: Var, new: Var) -> Var:
        self.substitution.bind(old, new)
        if old in self.block.exported:
            self.block.exported.add(new)
        return new

    def _sharper(self, inferred: Type, stated: Type) -> Type:
        """The inferred type, unless the program states a more exact one that still makes sense."""
        if inferred is stated or inferred == stated or fit(stated, inferred) is not Fit.ALWAYS:
            return inferred
        if isinstance(inferred, TensorType) and inferred.shape is not None:
            return replace(inferred, dtype=inferred.dtype or getattr(stated, "dtype", None))
        return stated if self._is_defined(stated) else inferred

    def _is_defined(self, type: Type) -> bool:
        return all(name in self.scope for name in names_in_type(type))

    def _body(self, body: Body) -> Walk[Body]:
        outer = self.block
        with self.scope.body(), self.substitution.body():
            blocks = []
            for block in body.blocks:
                blocks += yield from self._block(block)
            result = self.substitution.operand(body.result)
        self.block = outer
        if result is body.result and tuple(blocks) == body.blocks:
            return body
        return make_body(blocks, result)

    def _block(self, block: BindingBlock) -> Walk[list[BindingBlock]]:
        self.block = open = OpenBlock(block)
        while open.pending:
            binding, open.is_dataflow = open.pending.popleft()
            yield from self._binding(binding)
        blocks = open.close()
        for binding, is_dataflow in open.written:
            if is_dataflow:
                self.substitution.aliases.pop(binding.var, None)
                if binding.var not in open.exported:
                    self.scope.forget(binding.var)
        return blocks

    def _binding(self, binding: Binding) -> Walk[None]:
        own = binding.var
        if isinstance(binding.value, Function):  # it may call itself, so its name comes first
            own = self.retyped(own, self.substitution.type(own.type))
            self.scope.define(own)
        if isinstance(binding.value, (If, Function)):
            value = yield from self._holder(binding.value, own)
        else:
            value = self.substitution.value(binding.value)
        renamed = binding if own is binding.var else replace(binding, var=own)
        try:
            shown = self.rebound(renamed, value, afresh=binding.id in self._expanded)
        except ShapeError as error:
            shown, self._mistyped = replace(renamed, value=value), error
        self.source, self.current, self._needs_visit_again = binding, shown, False
        yield shown
        if self._mistyped:
            raise self._mistyped
        if self._needs_visit_again:
            self.substitution.unbind(binding.var)
        elif shown.var is not binding.var:  # the pass may have retyped or redirected it since
            self.substitution.bind(
                binding.var, self.substitution.variables.get(shown.var, shown.var)
            )
        if self.current is not None:
            self.write(self.current)

    def _holder(self, value: If | Function, own: Var) -> Walk[Value]:
        if isinstance(value, Function):
            return (yield from self._local_function(own, value))
        test = self.substitution.operand(value.condition)
        first = yield from self._body(value.then)
        second = yield from self._body(value.otherwise)
        unchanged = test is value.condition and first is value.then and second is value.otherwise
        return value if unchanged else If(test, first, second)

    def _local_function(self, own: Var, function: Function) -> Walk[Function]:
        rebuilt = yield from self.function(function)
        if rebuilt is not function and any(own in names_in(v) for v in values_in(rebuilt)):
            # Its own calls were typed by the old signature, which therefore has to stay.
            rebuilt = replace(rebuilt, return_type=self.substitution.type(function.return_type))
        return rebuilt


def names_of(function: Function) -> Names:
    """Hands out names that no variable or size of this function has."""
    bindings = list(all_bindings(function.body))
    local = [b.value for b in bindings if isinstance(b.value, Function)]
    variables = [p for f in (function, *local) for p in f.params] + [b.var for b in bindings]
    symbols = definable_symbols(var.type for var in variables)
    return Names([var.name for var in variables] + [symbol.name for symbol in symbols])
