"""Unused parameters: stop passing what a private function never reads.

    def helper(a, b): return R.exp(a)          def helper(a): return R.exp(a)
    y = cls.helper(x, w)                 =>    y = cls.helper(x)

A parameter that nothing reads may still define a size that the body needs. That size is passed
instead, as a shape of one dimension. Linear time.
"""

from collections import defaultdict
from dataclasses import replace

from explorer.analysis.call_graph import functions_used_as_values
from explorer.analysis.captures import undefined_names
from explorer.analysis.variables import values_in
from explorer.ir.graph import Call, Function, GlobalVar, Operand, ShapeValue, Var
from explorer.ir.inference import type_of
from explorer.ir.module import Module
from explorer.ir.relations import match_sizes
from explorer.ir.types import ShapeType
from explorer.ir.walk import Substitution, dims_in, names_in_type
from explorer.passes.simplify.dead_code_elimination import remove_unused_bindings
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.walker import names_of
from explorer.symbolic import Symbol

UNUSED = Reason("unused", "`{function}` never reads it.")
SIZE_NEEDED = Reason("size needed", "Only a removed parameter defined `{size}`, which is needed.")
FEWER_ARGUMENTS = Reason("fewer arguments", "It now passes only what `{function}` needs.")
PUBLIC = Reason("public", "It is never read, but callers outside the module still pass it.")
SIZE_UNKNOWN = Reason(
    "size unknown", "It is never read, but a call cannot name a size that `{function}` needs."
)
ESCAPES = Reason("escapes", "It is never read, but not all calls of `{function}` can be seen.")


@builtin_pass("Removal of unused parameters", label="UnusedParams")
def RemoveUnusedParameters(rw: Rewriter) -> None:
    """Removes the parameters that a private function never reads, and the matching arguments."""
    before = rw.module.graphs
    escaping = functions_used_as_values(rw.module)
    calls = arguments_by_callee(rw.module)
    narrowed: dict[str, Function] = {}
    for name, function in before.items():
        unused = unused_params(function)
        sizes = sizes_lost(unused, function)
        obstacle = PUBLIC if function.is_public else ESCAPES if name in escaping else None
        if not obstacle and not all(tells(sizes, function, args) for args in calls[name]):
            obstacle = SIZE_UNKNOWN
        for param in unused:
            kind, reason = ("kept", obstacle) if obstacle else ("removed", UNUSED)
            rw.remark(kind, name, reason(function=name), subject=param.name)
        if unused and not obstacle:
            narrowed[name] = without(unused, sizes, name, rw)
            rw.replace_function(name, narrowed[name], None)
            rw.announce_signature(name)

    for binding in rw.bindings():
        match binding.value:
            case Call(GlobalVar(name) as callee, args) if name in narrowed:
                call = Call(callee, arguments(before[name], narrowed[name], args))
                rw.replace(binding, call, FEWER_ARGUMENTS(function=name))
    if narrowed:
        remove_unused_bindings(rw)  # such as what callers computed only to pass it


def unused_params(function: Function) -> list[Var]:
    in_types = (name for param in function.params for name in names_in_type(param.type))
    used = {*undefined_names(replace(function, params=())), *in_types}
    return [param for param in function.params if param not in used]


def sizes_lost(unused: list[Var], function: Function) -> list[Symbol]:
    """The sizes that only these parameters define. Last used comes first, as in TVM."""
    lost = undefined_names(dropping(unused, function)) if unused else []
    return [name for name in reversed(lost) if isinstance(name, Symbol)]


def dropping(unused: list[Var], function: Function) -> Function:
    removed = set(unused)
    return replace(function, params=tuple(p for p in function.params if p not in removed))


def without(unused: list[Var], sizes: list[Symbol], name: str, rw: Rewriter) -> Function:
    function = dropping(unused, rw.graph(name))
    names = names_of(function)
    added = [Var(names.fresh(f"param_{size}"), ShapeType((size,))) for size in sizes]
    for param, size in zip(added, sizes, strict=True):
        rw.remark("added", name, SIZE_NEEDED(size=size), subject=param.name)
    return replace(function, params=(*function.params, *added))


def arguments_by_callee(module: Module) -> dict[str, list[tuple[Operand, ...]]]:
    calls = defaultdict(list)
    for function in module.graphs.values():
        for value in values_in(function):
            if isinstance(value, Call) and isinstance(value.callee, GlobalVar):
                calls[value.callee.name].append(value.args)
    return calls


def sizes_at_call(function: Function, args: tuple[Operand, ...]) -> Substitution:
    return match_sizes(tuple(param.type for param in function.params), tuple(map(type_of, args)))


def tells(sizes: list[Symbol], function: Function, args: tuple[Operand, ...]) -> bool:
    """Whether the types of these arguments say what each of the sizes is."""
    return not sizes or sizes_at_call(function, args).symbols.keys() >= set(sizes)


def arguments(old: Function, new: Function, args: tuple[Operand, ...]) -> tuple[Operand, ...]:
    passed = dict(zip(old.params, args, strict=True))
    sizes = sizes_at_call(old, args)
    return tuple(
        passed[param] if param in passed else ShapeValue(tuple(dims_in(sizes.type(param.type))))
        for param in new.params
    )
