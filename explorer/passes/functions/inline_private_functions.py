"""Inlining: put the body of a private function in place of each call.

    def double(a): return R.add(a, a)
    y = cls.double(x)                      =>    y = R.add(x, x)

Each call gets a fresh copy of the body, with the caller's sizes put in. The walk then visits the
copy, and so inlines the calls that it holds. The cost is linear in the size of the result.
"""

from collections.abc import Iterator

from explorer.analysis.call_graph import call_graph, functions_used_as_values, recursive_functions
from explorer.analysis.liveness import escaping_bindings
from explorer.analysis.purity import contains_impure_call
from explorer.analysis.variables import dataflow_bindings
from explorer.diagnostics import PassError
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Call,
    Function,
    GlobalVar,
    MatchCast,
    ScalarVar,
    Value,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.module import Module
from explorer.ir.relations import Fit, fit, match_sizes
from explorer.ir.walk import Name, Substitution, definable_symbols, names_in_type
from explorer.passes.functions.inlined_size import check_size
from explorer.passes.simplify.canonicalize_bindings import NOW_LOCAL, canonicalize
from explorer.passes.simplify.dead_code_elimination import remove_unused_bindings
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.copy import Copier

INLINED = Reason("inlined", "`{callee}` is private, so a copy of its body now stands here.")
PUBLIC = Reason("public", "`{callee}` is public, and only private functions are inlined.")
RECURSIVE = Reason("recursive", "`{callee}` can reach itself, so inlining it would never end.")
NO_CALLS_LEFT = Reason("no calls left", "Each of its calls was replaced by its body.")
FORCED_PURE = Reason(
    "forced pure", "`{callee}` is only declared pure, and its impure calls must stay inside it."
)


@builtin_pass("Inlining of private functions", label="Inline")
def InlinePrivateFunctions(rw: Rewriter) -> None:
    """Replaces each call of a private function by a copy of its body, then tidies up."""
    module = rw.module
    functions, recursive = module.graphs, recursive_functions(call_graph(module))
    obstacles = {name: obstacle(f, name in recursive) for name, f in functions.items()}
    inlined = {name for name, why in obstacles.items() if why is None}
    if inlined:
        check_size(module, inlined)

    # A private function that is used as a value outlives the pass, so it is visited too.
    vanishing = inlined - functions_used_as_values(module)
    visited = [name for name in functions if name not in vanishing]
    for binding in rw.bindings(*visited) if visited else ():
        match binding.value:
            case Call(GlobalVar(name)) as call if name in functions:
                if why := obstacles[name]:
                    rw.keep(binding, why(callee=name))
                else:
                    inline(binding, call, functions[name], rw)
    for name in functions:
        if name in vanishing:
            rw.remove_function(name, NO_CALLS_LEFT)
    if inlined:
        canonicalize(rw)
        remove_unused_bindings(rw)
        withdraw_outputs(module, rw)


def obstacle(function: Function, is_recursive: bool) -> Reason | None:
    if function.is_public:
        return PUBLIC
    if is_recursive:
        return RECURSIVE
    return FORCED_PURE if function.pure and contains_impure_call(function) else None


def inline(binding: Binding, call: Call, callee: Function, rw: Rewriter) -> None:
    """A call checks its arguments and its result. What types cannot prove becomes a cast."""
    copy = Copier(rw, binding.id).function(callee)
    given = match_sizes(tuple(p.type for p in copy.params), tuple(map(type_of, call.args)))
    aliases, casts = [], []
    for param, arg in zip(copy.params, call.args, strict=True):
        if fit(type_of(arg), given.type(param.type)) is not Fit.ALWAYS:
            casts.append(Binding(param, MatchCast(arg, param.type), span=binding.span))
        elif isinstance(param, ScalarVar) and param in given.symbols:  # it is a size of another
            given.bind(param, arg)
        else:
            given.bind(param, alias := Var(param.name, type_of(arg)))
            aliases.append(Binding(alias, arg, span=binding.span))
    for new in aliases + casts:
        rw.made(new, binding.id)

    result: Value = copy.body.result
    if fit(given.type(type_of(result)), binding.var.type) is not Fit.ALWAYS:
        result = MatchCast(copy.body.result, binding.var.type)
    blocks = [
        BindingBlock(tuple(aliases), True, tuple(alias.var for alias in aliases)),
        BindingBlock(tuple(definitions_first(casts, given)), rw.in_dataflow),
        *copy.body.blocks,
    ]
    rw.expand(binding, blocks, result, INLINED(callee=callee.name), given)


def definitions_first(casts: list[Binding], given: Substitution) -> Iterator[Binding]:
    """A call matches all its arguments at once, but a cast to `(n * 2,)` has to wait for `n`."""
    unknown: set[Name] = {cast.var for cast in casts}
    sizes = definable_symbols(cast.var.type for cast in casts)
    unknown.update(size for size in sizes if size not in given.symbols)
    while casts:
        waiting = []
        for cast in casts:
            defined = {cast.var, *definable_symbols([cast.var.type])}
            if unknown.isdisjoint(set(names_in_type(cast.var.type)) - defined):
                unknown -= defined
                yield cast
            else:
                waiting.append(cast)
        if len(waiting) == len(casts):
            message = "The sizes of this call's arguments can only be checked all at once."
            raise PassError(message, casts[0].span, hint="State one's shape with R.match_cast.")
        casts = waiting


def withdraw_outputs(source: Module, rw: Rewriter) -> None:
    """A split block exports what crosses the split, but tidying may have closed it again."""
    functions = source.graphs.values()
    was_local = {b.id for f in functions for b in dataflow_bindings(f, exported=False)}
    for name, function in rw.module.graphs.items():
        needless = was_local.intersection(b.id for b in dataflow_bindings(function, exported=True))
        needless -= escaping_bindings(function.body)
        for binding in rw.bindings(name) if needless else ():
            if binding.id in needless:
                rw.set_exported(binding.var, False)
                rw.remark("unexported", binding, NOW_LOCAL)
