"""The walk beneath every pass: it rebuilds one function while a pass looks at each binding.

It owns the bookkeeping that would otherwise fill each pass: scopes, substitution, fresh types,
the outputs of dataflow blocks, and sharing whatever did not change.
"""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias, TypeVar

from explorer.diagnostics import located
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
from explorer.ir.identity import Names
from explorer.ir.inference import body_type, type_of
from explorer.ir.normal_form import make_body
from explorer.ir.relations import Fit, fit
from explorer.ir.types import Type
from explorer.ir.walk import (
    Name,
    Substitution,
    all_bindings,
    definable_symbols,
    map_tuple,
    names_in,
    names_in_type,
)
from explorer.rewrite.scope import Scope
from explorer.symbolic import Dim, Symbol

T = TypeVar("T")
Walk: TypeAlias = Generator[Binding, None, T]  # shows bindings to a pass; returns what it rebuilt


@dataclass
class OpenBlock:
    """The block being rebuilt."""

    is_dataflow: bool
    exported: set[Var]
    bindings: list[Binding] = field(default_factory=list)
    redirected: list[Var] = field(default_factory=list)  # redirections that end with the block


class Walker:
    """While a binding is shown, `current` is what will be written for it; None writes nothing."""

    def __init__(self, function: Function, substitution: Substitution, scope: Scope) -> None:
        self.original = function
        self.substitution = substitution
        self.scope = scope
        self.block = OpenBlock(False, set())
        self.current: Binding | None = None
        self.source: Binding | None = None  # the binding being shown, as it was before this walk
        self.definitions: dict[Var, Binding] = {}
        self._known_sizes: list[list[tuple[Symbol, Dim | None]]] = []

    @cached_property
    def names(self) -> Names:
        bindings = list(all_bindings(self.original.body))
        local = [b.value for b in bindings if isinstance(b.value, Function)]
        variables = [p for f in (self.original, *local) for p in f.params] + [
            b.var for b in bindings
        ]
        symbols = definable_symbols(var.type for var in variables)
        return Names([var.name for var in variables] + [symbol.name for symbol in symbols])

    def function(self, function: Function) -> Walk[Function]:
        """Parameters that the substitution replaces are dropped from the signature."""
        with self.scope.function():
            kept = [param for param in function.params if param not in self.substitution.variables]
            params = tuple(self.retyped(p, self.substitution.type(p.type)) for p in kept)
            defined: list[Name] = [*params, *definable_symbols(param.type for param in params)]
            for name in defined:
                self.scope.define(name)
            body = yield from self._body(function.body)
            stated = self.substitution.type(function.return_type)
            if body is function.body and params == function.params:
                return function
            result = self._sharper(body_type(body, self.scope), stated)
        return replace(function, params=params, body=body, return_type=result)

    def write(self, binding: Binding) -> None:
        self.block.bindings.append(binding)
        self.definitions[binding.var] = binding
        self.scope.define(binding.var)
        if isinstance(binding.value, MatchCast):
            for symbol in definable_symbols([binding.value.type]):
                self.scope.define(symbol)

    def rebound(self, binding: Binding, value: Value) -> Binding:
        """`binding` with a new value, and so perhaps with a new type."""
        type = self.substitution.type(binding.var.type)
        if value is not binding.value or type is not binding.var.type:
            with located(binding.span):
                inferred = type_of(value, self.scope)
            type = self._sharper(inferred, type) if isinstance(value, Call) else inferred
        var = self.retyped(binding.var, type)
        if var is binding.var and value is binding.value:
            return binding
        return replace(binding, var=var, value=value)

    def retyped(self, var: Var, type: Type) -> Var:
        """A variable's type is fixed, so a new type takes a new variable of the same name."""
        if type == var.type:
            return var
        new = Var(var.name, type)
        self.substitution.bind(var, new)
        if var in self.block.exported:
            self.block.exported.add(new)
        return new

    def learn(self, sizes: Mapping[Symbol, Dim]) -> None:
        """Substitute these sizes until the end of the current body."""
        for symbol, dim in sizes.items():
            self._known_sizes[-1].append((symbol, self.substitution.symbols.get(symbol)))
            self.substitution.symbols[symbol] = dim

    def _sharper(self, inferred: Type, stated: Type) -> Type:
        """The inferred type, unless the program states a more exact one that still makes sense."""
        if inferred == stated or fit(stated, inferred) is not Fit.ALWAYS:
            return inferred
        return stated if all(name in self.scope for name in names_in_type(stated)) else inferred

    def _body(self, body: Body) -> Walk[Body]:
        with self._nested_body():
            blocks = []
            for block in body.blocks:
                blocks.append((yield from self._block(block)))
            result = self.substitution.operand(body.result)
        if result is body.result and map_tuple(body.blocks, blocks) is body.blocks:
            return body
        return make_body(blocks, result)

    @contextmanager
    def _nested_body(self) -> Iterator[None]:
        outer = self.block
        self._known_sizes.append([])
        with self.scope.body():
            yield
        for symbol, previous in reversed(self._known_sizes.pop()):
            self.substitution.unbind(symbol)
            if previous is not None:
                self.substitution.symbols[symbol] = previous
        self.block = outer

    def _block(self, block: BindingBlock) -> Walk[BindingBlock]:
        self.block = open = OpenBlock(block.is_dataflow, set(block.outputs))
        for binding in block.bindings:
            yield from self._binding(binding)

        bindings = tuple(open.bindings)
        outputs: tuple[Var, ...] = ()
        if block.is_dataflow:
            outputs = tuple(b.var for b in bindings if b.var in open.exported)
            for binding in bindings:
                if binding.var not in open.exported:
                    self.scope.forget(binding.var)
            self._end_redirections(open, block)
        if bindings == block.bindings and outputs == block.outputs:
            return block
        return BindingBlock(bindings, block.is_dataflow, outputs)

    def _end_redirections(self, open: OpenBlock, block: BindingBlock) -> None:
        written = {binding.id: binding.var for binding in open.bindings}
        redirected = set(open.redirected)
        for binding in block.bindings:
            if (var := written.get(binding.id)) in redirected:
                assert var is not None
                self.substitution.unbind(var)
                if var is not binding.var:
                    self.substitution.bind(binding.var, var)

    def _binding(self, binding: Binding) -> Walk[None]:
        own = binding.var
        if isinstance(binding.value, Function):  # it may call itself, so its name comes first
            own = self.retyped(own, self.substitution.type(own.type))
            self.scope.define(own)
        value = yield from self._value(binding.value, own)
        renamed = binding if own is binding.var else replace(binding, var=own)
        self.current = shown = self.rebound(renamed, value)
        self.source = binding
        yield shown
        # The pass may have retyped or redirected the variable it saw; the old one must follow.
        if shown.var is not binding.var:
            self.substitution.bind(binding.var, self.substitution.operand(shown.var))
        if self.current is not None:
            self.write(self.current)

    def _value(self, value: Value, own: Var) -> Walk[Value]:
        match value:
            case If(condition, then, otherwise):
                test = self.substitution.operand(condition)
                first = yield from self._body(then)
                second = yield from self._body(otherwise)
                unchanged = test is condition and first is then and second is otherwise
                return value if unchanged else If(test, first, second)
            case Function():
                return (yield from self._local_function(own, value))
        return self.substitution.value(value)

    def _local_function(self, own: Var, function: Function) -> Walk[Function]:
        rebuilt = yield from self.function(function)
        if rebuilt is not function and _mentions(rebuilt, own):
            # Its own calls were typed by the old signature, which therefore has to stay.
            rebuilt = replace(rebuilt, return_type=self.substitution.type(function.return_type))
        return rebuilt

    def export_all(self, operand: Operand) -> None:
        """Let everything in `operand` outlive the current dataflow block."""
        self.block.exported.update(name for name in names_in(operand) if isinstance(name, Var))


def _mentions(function: Function, name: Name) -> bool:
    values = (function.body.result, *(binding.value for binding in all_bindings(function.body)))
    return any(name in names_in(value) for value in values)
