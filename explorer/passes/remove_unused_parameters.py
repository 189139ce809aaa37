"""Unused parameters: stop passing what a private function never reads.

    def helper(a, b): return R.exp(a)          def helper(a): return R.exp(a)
    y = cls.helper(x, w)                 =>    y = cls.helper(x)

A parameter that nothing reads may still define a size that the body needs. That size is passed
instead, as a shape of one dimension. Linear time.
"""

from dataclasses import replace

from explorer.analysis.call_graph import functions_used_as_values
from explorer.analysis.captures import undefined_names
from explorer.ir.graph import Call, Function, GlobalVar, Operand, ShapeValue, Var
from explorer.ir.inference import type_of
from explorer.ir.relations import match_sizes
from explorer.ir.types import ShapeType
from explorer.ir.walk import dims_in, names_in_type
from explorer.passes.dead_code_elimination import remove_unused_bindings
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.walker import names_of
from explorer.symbolic import Symbol

UNUSED = Reason("unused", "`{function}` never reads it.")
SIZE_NEEDED = Reason("size needed", "Only a removed parameter defined `{size}`, which is needed.")
FEWER_ARGUMENTS = Reason("fewer arguments", "It now passes only what `{function}` needs.")
PUBLIC = Reason("public", "It is never read, but callers outside the module still pass it.")
ESCAPES = Reason("escapes", "It is never read, but not all calls of `{function}` can be seen.")


@builtin_pass("Removal of unused parameters", label="UnusedParams")
def RemoveUnusedParameters(rw: Rewriter) -> None:
    """Removes the parameters that a private function never reads, and the matching arguments."""
    before = rw.module.graphs
    escaping = functions_used_as_values(rw.module)
    narrowed: dict[str, Function] = {}
    for name, function in before.items():
        unused = unused_params(function)
        obstacle = PUBLIC if function.is_public else ESCAPES if name in escaping else None
        for param in unused:
            kind, reason = ("kept", obstacle) if obstacle else ("removed", UNUSED)
            rw.remark(kind, name, reason(function=name), subject=param.name)
        if unused and not obstacle:
            narrowed[name] = without(unused, name, function, rw)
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


def without(unused: list[Var], name: str, function: Function, rw: Rewriter) -> Function:
    removed = set(unused)
    params = [param for param in function.params if param not in removed]
    names = names_of(function)
    # Last used comes first, as in TVM.
    for size in reversed(undefined_names(replace(function, params=tuple(params)))):
        assert isinstance(size, Symbol)
        params.append(Var(names.fresh(f"param_{size}"), ShapeType((size,))))
        rw.remark("added", name, SIZE_NEEDED(size=size), subject=params[-1].name)
    return replace(function, params=tuple(params))


def arguments(old: Function, new: Function, args: tuple[Operand, ...]) -> tuple[Operand, ...]:
    passed = dict(zip(old.params, args, strict=True))
    sizes = match_sizes(tuple(param.type for param in old.params), tuple(map(type_of, args)))
    return tuple(
        passed[param] if param in passed else ShapeValue(tuple(dims_in(sizes.type(param.type))))
        for param in new.params
    )
