"""Normalisation: name every intermediate value.

    y = R.exp(R.add(x, x))    =>    lv = R.add(x, x)
                                    y = R.exp(lv)

The parser and the builders do this as they go, so only IR that was put together by hand changes.
The rewriter relies on the normal form, which is why this pass does its own walk. Linear time.
"""

from dataclasses import replace

from explorer.ir.graph import Binding, BindingBlock, Body, Function, If, Operand, Tuple, Value, Var
from explorer.ir.identity import Node
from explorer.ir.inference import type_of
from explorer.ir.normal_form import flatten, make_body
from explorer.ir.types import VOID
from explorer.ir.walk import Substitution
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.walker import names_of

NESTED = Reason("nested", "It was nested in another expression, and now has a name.")


@builtin_pass("Normalisation", label="Normalize")
def Normalize(rw: Rewriter) -> None:
    """Gives each nested call a binding of its own, and merges neighbouring blocks of one kind."""
    for name, function in rw.module.graphs.items():
        rw.function_name = name
        rw.replace_function(name, Normalizer(function, rw).function(function), None)


class Normalizer:
    def __init__(self, function: Function, rw: Rewriter) -> None:
        self._rw = rw
        self._names = names_of(function)
        self._voids = Substitution()  # a variable that holds the empty tuple is written as one

    def function(self, function: Function) -> Function:
        body = self._body(function.body, function)
        return function if body is function.body else replace(function, body=body)

    def _body(self, body: Body, holder: Node) -> Body:
        blocks = []
        for block in body.blocks:
            written: list[Binding] = []
            for binding in block.bindings:
                value = self._value(binding.value, binding, written)
                written.append(binding if value == binding.value else replace(binding, value=value))
                if binding.var.type == VOID:
                    self._voids.bind(binding.var, Tuple())
            same = tuple(written) == block.bindings
            blocks.append(block if same else replace(block, bindings=tuple(written)))

        last: list[Binding] = []
        result = self._value(body.result, holder, last)
        if not isinstance(result, Operand):
            result = self._name(result, holder, last)
        new = make_body([*blocks, BindingBlock(tuple(last))], result)
        return body if (new.blocks, new.result) == (body.blocks, body.result) else new

    def _value(self, value: Value, holder: Node, written: list[Binding]) -> Value:
        flat = flatten(value, lambda part: self._name(self._inside(part, holder), holder, written))
        return self._inside(flat, holder)

    def _inside(self, value: Value, holder: Node) -> Value:
        if isinstance(value, If):
            then, otherwise = self._body(value.then, holder), self._body(value.otherwise, holder)
            same = then is value.then and otherwise is value.otherwise
            return value if same else If(value.condition, then, otherwise)
        return self.function(value) if isinstance(value, Function) else self._voids.value(value)

    def _name(self, value: Value, holder: Node, written: list[Binding]) -> Var:
        binding = Binding(Var(self._names.fresh("lv"), type_of(value)), value, span=holder.span)
        written.append(binding)
        self._rw.made(binding, holder.id)
        self._rw.remark("added", binding, NESTED)
        return binding.var
