"""Common subexpression elimination: compute each pure value once.

    a = R.matmul(x, w)          a = R.matmul(x, w)
    b = R.matmul(x, w)    =>    b = a
    y = R.add(a, b)             y = R.add(a, a)

We walk forward with a table from each value to the bindings that hold it. Operands are renamed
before we see them, so the same walk finds the duplicates that an earlier replacement exposed.
Nothing is deleted: `b = a` is left for CanonicalizeBindings. One lookup a binding: linear time.
"""

from collections.abc import Hashable

from explorer.analysis.effects import Effect
from explorer.ir.fingerprint import fingerprint
from explorer.ir.graph import Binding, Call, Function, If, Value
from explorer.passes.simplify.near_misses import near_miss, why_not_found
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass

SAME_VALUE = Reason("same value", "It is the same value as `{earlier}`, so its uses now read that.")
IMPURE = Reason(
    "impure",
    "It repeats `{earlier}`, but is impure: each call has its effect, and may give a new result.",
)
ALLOCATES = Reason(
    "allocates", "It is spelled like `{earlier}`, but each allocation is new memory."
)
OVERWRITES = Reason(
    "overwrites", "It repeats `{earlier}`, but overwrites an operand each time it runs."
)
OVERWRITTEN = Reason(
    "overwritten",
    "It equals `{earlier}` now, but `{victim}` is later overwritten, so they cannot share memory.",
)
INPUT_CHANGED = Reason(
    "input changed",
    "It is spelled like `{earlier}`, but an operand may be overwritten between the two.",
)
NOT_A_CALL = Reason(
    "not a call", "It repeats `{earlier}`, but `call_only` limits the pass to calls."
)
BECAUSE_OF = {Effect.IMPURE: IMPURE, Effect.ALLOCATES: ALLOCATES, Effect.OVERWRITES: OVERWRITES}


@builtin_pass("Common subexpression elimination", label="CSE")
def EliminateCommonSubexpr(rw: Rewriter, call_only: bool = False) -> None:
    """Computes each pure value once.

    A repeat becomes `later = first`, and its uses read `first`. With `call_only`, only calls merge.
    """
    available = rw.scoped_table("Available values")  # value -> the bindings that hold it
    outlines = rw.scoped_table(None)  # value with one part left out -> bindings; only for remarks

    for binding in rw.bindings():
        key = value_key(binding.value, rw)
        earlier = available.visible(key)
        if earlier is None:
            if why := why_not_found(binding, key, available) or near_miss(binding, outlines, rw):
                rw.keep(binding, why)
        elif why := obstacle(earlier, binding, rw, call_only):
            rw.keep(binding, why)
            if not rw.effects.is_overwritten(binding):
                available.drop(key)  # the newer holder is the better candidate from here on
        else:
            binding = rw.alias(binding, earlier.var, SAME_VALUE(earlier=earlier.var))
        available.add(key, binding)


def value_key(value: Value, rw: Rewriter) -> Hashable:
    """Values compare by their parts, which for a `match_cast` include the target type.

    Branches and functions define names of their own, so they compare up to renaming.
    """
    return fingerprint(value, rw.scope) if isinstance(value, If | Function) else value


def obstacle(earlier: Binding, later: Binding, rw: Rewriter, call_only: bool) -> Why | None:
    """Why two bindings that are spelled alike must stay apart, if they must."""
    if call_only and not isinstance(later.value, Call):
        return NOT_A_CALL(earlier=earlier.var)
    if effect := rw.effects.of(later):
        return BECAUSE_OF[effect](earlier=earlier.var)
    if isinstance(later.value, Call | If):  # anything else only names memory, and never reads it
        for victim in (earlier, later):
            if rw.effects.is_overwritten(victim):
                return OVERWRITTEN(earlier=earlier.var, victim=victim.var)
        if rw.effects.inputs_change(earlier, later):
            return INPUT_CHANGED(earlier=earlier.var)
    return None
