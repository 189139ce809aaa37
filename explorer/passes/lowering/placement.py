"""Where the assertions of InferShapes go.

An assertion is an effect, so no pass removes it, but it may not stand in a dataflow block, and it
would keep the kernels on either side from being fused. So each one moves up as far as it can: to
just after the last *barrier*, a binding that has an effect or defines a size.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.purity import allowing_effects, is_impure_call
from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.layout import mentions
from explorer.ir.graph import Binding, BindingBlock, Body, Function, If, MatchCast
from explorer.ir.identity import NodeId
from explorer.ir.normal_form import make_body
from explorer.ir.walk import Name, all_bindings
from explorer.symbolic import Symbol


class Placement:
    """Fill in the new bindings, and `function` puts them in."""

    def __init__(self, found: Inference) -> None:
        self.barriers = {b.id for b in found.layout.bindings if _is_barrier(b, found)}
        self.assertions: dict[NodeId, list[Binding]] = {}  # by the binding that needs them
        self.naming: list[Binding] = []  # casts that the assertions at the top rely on
        self.renaming: list[Binding] = []  # casts that rely on those assertions

    def function(self, function: Function, is_global: bool = False) -> Function:
        body = self._body(function.body, is_global)
        new = function if body is function.body else replace(function, body=body)
        # It fails on bad sizes as it did before, and does no more, so it is as pure as it was.
        return allowing_effects(new) if self._asserts(function.body) else new

    def _asserts(self, body: Body) -> bool:
        return any(binding.id in self.assertions for binding in all_bindings(body))

    def _body(self, body: Body, is_top: bool = False) -> Body:
        if not is_top and not self._asserts(body):
            return body
        after: dict[NodeId | None, list[Binding]] = {None: []}
        barrier = None
        for binding in body.bindings:
            after.setdefault(barrier, []).extend(self.assertions.get(binding.id, ()))
            barrier = binding.id if binding.id in self.barriers else barrier

        top = [*self.naming, *after[None], *self.renaming] if is_top else after[None]
        blocks = [BindingBlock(tuple(top))]
        for block in body.blocks:
            inner = replace(block, bindings=tuple(map(self._inside, block.bindings)))
            blocks += _split(inner, after)
        return make_body(blocks, body.result)

    def _inside(self, binding: Binding) -> Binding:
        match binding.value:
            case Function() as local:
                return replace(binding, value=self.function(local))
            case If(test, then, otherwise):
                return replace(binding, value=If(test, self._body(then), self._body(otherwise)))
        return binding


def _is_barrier(binding: Binding, found: Inference) -> bool:
    defines = found.origins[binding.var].minted or isinstance(binding.var, Symbol)
    has_scope = isinstance(binding.value, MatchCast | If | Function)
    return bool(defines) or has_scope or is_impure_call(binding.value)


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
