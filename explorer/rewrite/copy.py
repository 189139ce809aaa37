"""A copy of a function's body that can live inside another function."""

from dataclasses import replace

from explorer.ir.graph import Binding, BindingBlock, Body, Function, If, MatchCast, Value, Var
from explorer.ir.identity import NodeId, new_id
from explorer.ir.types import Type
from explorer.ir.walk import Substitution, definable_symbols
from explorer.rewrite.rewriter import Rewriter
from explorer.symbolic import Symbol


class Copier:
    """Each variable, size and binding of the copy is new, and comes from `cause` too."""

    def __init__(self, rw: Rewriter, cause: NodeId) -> None:
        self._rw, self._cause = rw, cause
        self._new = Substitution()

    def function(self, function: Function) -> Function:
        self._define_sizes(*(param.type for param in function.params))
        params = tuple(map(self._var, function.params))
        result = self._new.type(function.return_type)
        body = self._body(function.body)
        return replace(function, params=params, body=body, return_type=result, id=new_id())

    def _body(self, body: Body) -> Body:
        blocks = []
        for block in body.blocks:
            bindings = tuple(map(self._binding, block.bindings))
            outputs = self._new.operands(block.outputs)
            blocks.append(BindingBlock(bindings, block.is_dataflow, outputs))  # type: ignore[arg-type]
        return Body(tuple(blocks), self._new.operand(body.result))

    def _binding(self, binding: Binding) -> Binding:
        if isinstance(binding.value, MatchCast):
            self._define_sizes(binding.value.type)
        elif isinstance(binding.value, Function):
            self._define_sizes(*(param.type for param in binding.value.params))
        copy = Binding(self._var(binding.var), self._value(binding.value), span=binding.span)
        self._rw.made(copy, binding.id, self._cause)
        return copy

    def _value(self, value: Value) -> Value:
        if isinstance(value, If):
            condition = self._new.operand(value.condition)
            return If(condition, self._body(value.then), self._body(value.otherwise))
        return self.function(value) if isinstance(value, Function) else self._new.value(value)

    def _var(self, var: Var) -> Var:
        self._new.bind(var, new := Var(self._rw.fresh_name(var.name), self._new.type(var.type)))
        return new

    def _define_sizes(self, *types: Type) -> None:
        for symbol in definable_symbols(types):
            if symbol not in self._new.symbols:
                self._new.symbols[symbol] = Symbol(self._rw.fresh_name(symbol.name))
