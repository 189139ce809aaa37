"""Unused outputs: stop returning the fields of a tuple that no caller takes.

    def helper(a): return (b, c)          def helper(a): return c
    t = cls.helper(x)               =>    t = cls.helper(x)
    y = R.exp(t[1])                       y = R.exp(t)

One walk collects the fields that callers take. A second wraps each call's shorter result in a tuple
of the old layout. Tidying up then removes that tuple, and the work behind the fields that went.
Linear time.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from explorer.analysis.call_graph import functions_used_as_values
from explorer.analysis.variables import values_in
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Call,
    Function,
    GetItem,
    GlobalVar,
    Operand,
    Tuple,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.module import Module
from explorer.ir.normal_form import make_body
from explorer.ir.types import TupleType
from explorer.ir.walk import Name, all_bindings, names_in
from explorer.passes.simplify.canonicalize_bindings import canonicalize
from explorer.passes.simplify.dead_code_elimination import (
    remove_unreachable_functions,
    remove_unused_bindings,
)
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.walker import names_of

FEWER_OUTPUTS = Reason("fewer outputs", "No caller takes field {dropped} of its result.")
FEWER_FIELDS = Reason("fewer fields", "`{function}` now returns only the fields that are taken.")
USED_WHOLE = Reason("used whole", "Its result is used as a whole, so every field stays.")


@builtin_pass("Removal of unused outputs", label="UnusedOutputs")
def RemoveUnusedOutputs(rw: Rewriter) -> None:
    """Removes the fields of a private function's result that no caller takes, then tidies up."""
    taken, whole = uses_of_results(rw.module)
    survivors: dict[str, list[int]] = {}
    for name, function in rw.module.graphs.items():
        if function.is_public or not isinstance(function.return_type, TupleType):
            continue
        dropped = [str(i) for i in range(len(function.return_type.fields)) if i not in taken[name]]
        if name in whole and dropped:
            rw.remark("kept", name, USED_WHOLE)
        elif dropped:
            survivors[name] = sorted(taken[name])
            narrowed = returning(survivors[name], function, rw)
            rw.replace_function(name, narrowed, FEWER_OUTPUTS(dropped=" or ".join(dropped)))
            rw.announce_signature(name)

    for binding in rw.bindings():
        match binding.value:
            case Call(GlobalVar(name)) as call if name in survivors:
                fields = spread(rw.emit(call, binding.var.name), survivors[name])
                rw.replace(binding, fields, FEWER_FIELDS(function=name))
    canonicalize(rw)
    remove_unused_bindings(rw)
    remove_unreachable_functions(rw)


def spread(result: Var, survivors: list[int]) -> Tuple:
    """A tuple with each survivor at its old index. Nothing reads the other places."""
    fields: list[Any] = [Tuple()] * (max(survivors, default=-1) + 1)
    for new, old in enumerate(survivors):
        fields[old] = result if len(survivors) == 1 else GetItem(result, new)
    return Tuple(tuple(fields))


def uses_of_results(module: Module) -> tuple[dict[str, set[int]], set[str]]:
    """The fields that callers take from each function, and the functions that are used whole."""
    callee_of: dict[Name, str] = {}
    taken: dict[str, set[int]] = defaultdict(set)
    whole = functions_used_as_values(module)
    for function in module.graphs.values():
        for binding in all_bindings(function.body):
            if isinstance(binding.value, Call) and isinstance(binding.value.callee, GlobalVar):
                callee_of[binding.var] = binding.value.callee.name
        for value in values_in(function):
            if isinstance(value, GetItem) and isinstance(value.source, Var):
                if value.source in callee_of:
                    taken[callee_of[value.source]].add(value.index)
            else:
                whole.update(callee_of[name] for name in names_in(value) if name in callee_of)
    return taken, whole


def returning(fields: list[int], function: Function, rw: Rewriter) -> Function:
    """`function` with only these fields of its result. A lone field is returned bare."""
    assert isinstance(function.return_type, TupleType)
    body, names, added = function.body, names_of(function), []

    def field(index: int) -> Operand:
        if isinstance(body.result, Tuple):
            return body.result.fields[index]
        value = GetItem(body.result, index)
        added.append(Binding(Var(names.fresh("gv"), type_of(value)), value, span=function.span))
        rw.made(added[-1], function.id)
        return added[-1].var

    values = tuple(map(field, fields))
    types = tuple(function.return_type.fields[index] for index in fields)
    result, type = (values[0], types[0]) if len(fields) == 1 else (Tuple(values), TupleType(types))
    blocks = [*body.blocks, BindingBlock(tuple(added))]
    return replace(function, body=make_body(blocks, result), return_type=type)
