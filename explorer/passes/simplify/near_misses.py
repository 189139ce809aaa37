"""Why CSE found nothing to reuse, where it came close. This only words remarks.

A value may have been computed out of reach, or differ from an earlier one in a single respect. To
find those with one lookup, each value is also filed under its *outlines*: itself with a part left
out.
"""

from collections.abc import Hashable, Iterator
from functools import lru_cache

from explorer.ir.graph import Binding, Call, MatchCast, Value
from explorer.ops import Operator
from explorer.rewrite import Reason, Rewriter, Why
from explorer.rewrite.scope import ScopedTable

OUT_OF_SCOPE = Reason(
    "out of scope", "It repeats `{earlier}`, which is out of scope: its block or branch has ended."
)
WOULD_CAPTURE = Reason(
    "would capture", "It repeats `{earlier}`, but using that would make this function capture it."
)
OTHER_SYMBOLS = Reason(
    "defines other symbols",
    "It casts the same value as `{earlier}`, but defines other symbols: `{symbols}`.",
)
OTHER_TYPE = Reason("other type", "It casts the same value as `{earlier}`, but to another type.")
OPERANDS_SWAPPED = Reason(
    "operands swapped",
    "It is `{earlier}` with the operands swapped, and CSE compares them in order.",
)
ATTRIBUTE_DIFFERS = Reason(
    "one attribute differs",
    "It is like `{earlier}`, but `{attribute}` is `{value}` here and `{other}` there.",
)


def why_not_found(binding: Binding, key: Hashable, available: ScopedTable) -> Why | None:
    """If the same value was computed where we cannot reach it, say so."""
    if (first := available.ever(key)) is None:
        return None
    if earlier := available.outside(key):
        return WOULD_CAPTURE(earlier=earlier.var)
    return OUT_OF_SCOPE(earlier=first.var)


def near_miss(binding: Binding, outlines: ScopedTable, rw: Rewriter) -> Why | None:
    """If an earlier value differs from this one in a single respect, say which."""
    found = None
    for outline in outlines_of(binding.value):
        if not found and (earlier := outlines.visible(outline)):
            found = difference(earlier, binding, rw)
        outlines.add(outline, binding)
    return found


def outlines_of(value: Value) -> Iterator[Hashable]:
    """`value` with one part blurred: two values that share an outline look alike."""
    match value:
        case Call():
            if len(value.args) == 2:
                yield value.callee, value.type_args, frozenset(value.args)
            if isinstance(value.callee, Operator):
                yield from ((outline, value.args) for outline in blurred(value.callee))
        case MatchCast(source):
            yield "cast", source


@lru_cache(maxsize=1024)
def blurred(op: Operator) -> list[str]:
    """The operator as text, once without each of its attributes."""
    attributes = op.attributes()
    return [repr((op.name, {**attributes, name: ...})) for name in attributes]


def difference(earlier: Binding, later: Binding, rw: Rewriter) -> Why:
    match earlier.value, later.value:
        case MatchCast(), MatchCast():
            new = [symbol.name for symbol in rw.new_sizes(later)]
            reason = OTHER_SYMBOLS if new else OTHER_TYPE
            return reason(earlier=earlier.var, symbols=", ".join(new))
        case Call(Operator() as old), Call(Operator() as op) if old != op:
            theirs, ours = old.attributes(), op.attributes()
            name = next(name for name in ours if repr(ours[name]) != repr(theirs[name]))
            details = {"attribute": name, "value": ours[name], "other": theirs[name]}
            return ATTRIBUTE_DIFFERS(earlier=earlier.var, **details)
    return OPERANDS_SWAPPED(earlier=earlier.var)
