"""Which variables may share their storage: one graph for the whole module.

An edge leads from each variable to those that it may have its storage from. A function's name
stands for its result. The graph errs on the side of sharing.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeAlias

from explorer.analysis.invocations import Invocations
from explorer.analysis.variables import values_in
from explorer.ir.graph import Binding, Call, Function, GlobalVar, If, Value, Var
from explorer.ir.module import Module
from explorer.ir.walk import all_bindings, leaves, variables_in
from explorer.ops.base import TensorOperator
from explorer.ops.calls import CallDPSPacked, CallTIR, CallTIRInplace

Shares: TypeAlias = Mapping[Hashable, list[Hashable]]
Edges: TypeAlias = Iterator[tuple[Hashable, list[Var] | list[str]]]

# We do not track which function a variable holds, so all indirect calls meet at these two nodes.
_ANY_ARGUMENT, _ANY_RESULT = "any argument", "any result"


def sharing_graph(module: Module, calls: Invocations) -> Shares:
    shares: dict[Hashable, list[Hashable]] = defaultdict(list)
    for name, function in module.graphs.items():
        shares[name] += variables_in(function.body.result)
        for binding in all_bindings(function.body):
            for holder, origins in (*_handed_on(binding.value, calls), *_of_result(binding, calls)):
                shares[holder] += origins
    return shares


def variables_within(value: Value) -> list[Var]:
    """The variables that `value` mentions, inside its bodies too."""
    return [var for part in values_in(value) for var in variables_in(part)]


def _of_result(binding: Binding, calls: Invocations) -> Edges:
    var, value = binding.var, binding.value
    match value:
        case Call(TensorOperator() | CallTIR() | CallDPSPacked()):
            pass  # the result is new storage
        case Call(CallTIRInplace() as op, args):
            yield var, [reused for arg in op.overwritten(args) for reused in variables_in(arg)]
        case Call(GlobalVar(name) as callee) if calls.graph(callee):
            yield var, [name]
        case If(_, then, otherwise):
            yield var, [*variables_in(then.result), *variables_in(otherwise.result)]
        case _:
            yield var, variables_within(value)
            if calls.may_run_function(value):
                yield var, [_ANY_RESULT]


def _handed_on(value: Value, calls: Invocations) -> Edges:
    """From parameters to the arguments that they may be given."""
    callee = value.callee if isinstance(value, Call) else None
    if isinstance(value, Call) and (target := calls.graph(callee)):
        yield from zip(target.params, map(variables_in, value.args), strict=False)
    elif calls.may_run_function(value):
        yield _ANY_ARGUMENT, variables_in(value)

    passed = (calls.graph(leaf) for leaf in leaves(value) if leaf is not callee)
    for function in [value] if isinstance(value, Function) else filter(None, passed):
        yield _ANY_ARGUMENT, variables_in(value)  # a closure may be made of them
        yield _ANY_RESULT, variables_in(function.body.result)
        yield from ((param, [_ANY_ARGUMENT]) for param in function.params)
