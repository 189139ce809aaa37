"""Dead code elimination: drop what nothing needs.

    a = R.exp(x)
    b = R.add(a, a)      =>
    y = R.add(x, x)             y = R.add(x, x)
    return y                    return y

A binding is live if a result needs it, if it has an effect that can be seen, or if a live binding
reads it. One backward sweep finds them all, and a forward walk erases the rest. Then the same idea
is applied to whole functions, starting from the public ones. Linear time.
"""

from collections.abc import Sequence

from explorer.analysis.call_graph import call_graph, reachable
from explorer.analysis.effects import Effect, Effects
from explorer.analysis.liveness import unused_bindings
from explorer.analysis.purity import contains_impure_call
from explorer.diagnostics import PassError
from explorer.ir.graph import Binding, ExternFunc, Function, MatchCast
from explorer.rewrite import Reason, Rewriter, builtin_pass

UNUSED = Reason("unused", "Neither the result nor any effect depends on it.")
IMPURE = Reason("impure", "Nothing reads its value, but it is impure, so it must still run.")
OVERWRITES = Reason(
    "overwrites", "Nothing reads its value, but it overwrites a tensor that is used."
)
CHECKS = Reason("checks", "Nothing reads its value, but it checks a shape and may define sizes.")
HOLDS_EFFECTS = Reason("holds effects", "Nothing calls it, but impure calls are never removed.")
UNREACHABLE = Reason("unreachable", "It is private, and no entry function can reach it.")
BECAUSE_OF = {Effect.IMPURE: IMPURE, Effect.OVERWRITES: OVERWRITES}


@builtin_pass("Dead code elimination", label="DCE")
def DeadCodeElimination(rw: Rewriter, entry_functions: Sequence[str] | None = None) -> None:
    """Removes the bindings and private functions that nothing needs.

    `entry_functions` names private functions to keep, as if they were public.
    """
    if not isinstance(entry_functions, list | tuple | None):
        raise PassError("`entry_functions` must be a list of function names.")
    entries = [rw.module.global_var(str(name)).name for name in entry_functions or ()]
    remove_unused_bindings(rw, explain_kept=True)
    remove_unreachable_functions(rw, entries)


def remove_unused_bindings(rw: Rewriter, explain_kept: bool = False) -> None:
    effects = Effects(rw.module)
    private = effects.private_storage()
    for name in rw.module.graphs:
        live = rw.watch_set("Live set", name)
        unused = unused_bindings(rw.graph(name).body, lambda b: must_run(b, effects), private, live)
        for binding in rw.bindings(name) if unused else ():
            if binding.id not in unused:
                continue
            if not unused[binding.id]:
                rw.erase(binding, UNUSED)
            elif explain_kept and (why := must_run(binding, effects)):
                rw.keep(binding, why)


def must_run(binding: Binding, effects: Effects) -> Reason | None:
    """Why a binding is needed even if its value is not. An unused allocation may go."""
    if isinstance(binding.value, MatchCast):
        return CHECKS
    if isinstance(binding.value, Function) and contains_impure_call(binding.value):
        return HOLDS_EFFECTS
    effect = effects.of(binding)
    return BECAUSE_OF.get(effect) if effect else None


def remove_unreachable_functions(rw: Rewriter, entries: Sequence[str] = ()) -> None:
    module = rw.module
    public = [n for n, f in module.functions.items() if isinstance(f, ExternFunc) or f.is_public]
    needed = reachable([*entries, *public], call_graph(module))
    for name in module:
        if name not in needed:
            rw.remove_function(name, UNREACHABLE)
