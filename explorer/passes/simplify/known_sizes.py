"""The first walk of CanonicalizeBindings: a cast that names a known size need not name it.

    y = R.match_cast(x, R.Tensor((k,)))    =>    y = R.match_cast(x, R.Tensor((16,)))
    z = R.ones((k, 2), "float32")                z = R.ones((16, 2), "float32")

where `x` has the shape `(16,)`. What a cast in a branch reveals ends with the branch.
"""

from explorer.analysis.liveness import unused_bindings
from explorer.analysis.shapes.inference import MAX_COMPLEXITY
from explorer.analysis.variables import values_in
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Binding, BindingBlock, Body, Function, If, MatchCast, PrimValue, Var
from explorer.ir.identity import NodeId
from explorer.ir.inference import body_type, type_of
from explorer.ir.normal_form import make_body
from explorer.ir.relations import Fit, fit, match_sizes
from explorer.ir.types import Type
from explorer.ir.walk import (
    Name,
    Substitution,
    all_bindings,
    bodies_of,
    definable_symbols,
    leaves,
    names_in,
    names_in_type,
)
from explorer.rewrite import Reason, Rewriter
from explorer.symbolic import Symbol, complexity

KNOWN_SIZE = Reason("known size", "It shows that {sizes}, so later shapes say so.")
REAL_CHECK = Reason("real check", "It checks that {sizes}, which only a run can tell.")
SCALAR_USE = Reason(
    "scalar use", "It shows that {sizes}, but must stay to define that size as a scalar."
)
CAST_BACK = Reason(
    "cast back", "A branch has a narrower type, so it ends in a cast back to {type}."
)


def substitute_known_sizes(rw: Rewriter, name: str) -> None:
    function = rw.graph(name)
    if not any(isinstance(b.value, MatchCast | If) for b in all_bindings(function.body)):
        return
    scalars, rechecked = used_as_scalars(function), checked_again(function)
    for binding in rw.bindings(name):
        if isinstance(binding.value, MatchCast):
            learn_from(binding, binding.value, rw, scalars, rechecked.get(binding.id, []))
        elif isinstance(binding.value, If):
            restore_type(binding, binding.value, rw)


def learn_from(
    binding: Binding, cast: MatchCast, rw: Rewriter, scalars: set[Name], rechecked: list[Symbol]
) -> None:
    actual = type_of(cast.source)
    found = match_sizes((cast.type,), (actual,)).symbols
    sizes = {s: dim for s, dim in found.items() if s is not dim and not isinstance(s, Var)}
    # A name for a long size is what keeps the sizes after it short.
    sizes = {s: dim for s, dim in sizes.items() if complexity(dim) <= MAX_COMPLEXITY}
    narrowed = Substitution(symbols=sizes).type(cast.type)
    if fit(actual, narrowed) is Fit.NEVER:
        message = f"The casts contradict each other: `{binding.var}` is {actual}, never {narrowed}."
        raise ShapeError(message, binding.span)
    if not sizes:
        return

    words = " and ".join(f"`{symbol}` is `{dim}`" for symbol, dim in sizes.items())
    if any(symbol in rw.scope and symbol not in rechecked for symbol in sizes):
        rw.keep(binding, REAL_CHECK(sizes=words))
        return
    rw.substitute_sizes(sizes)
    stated = type_of(rw.original(binding).value)
    if scalars.isdisjoint(sizes):
        rw.replace(binding, MatchCast(cast.source, narrowed), KNOWN_SIZE(sizes=words))
    elif stated != cast.type and all(n in rw.scope or n in sizes for n in names_in_type(stated)):
        # A cast that stays does so as it was written, if its other sizes are still defined.
        rw.replace(binding, MatchCast(cast.source, stated), SCALAR_USE(sizes=words), kind="kept")
    else:
        rw.keep(binding, SCALAR_USE(sizes=words))


def restore_type(binding: Binding, branches: If, rw: Rewriter) -> None:
    """Branches that learned different sizes would leave the `if` with no shape at all.

    As in TVM, a branch that was narrower than its `if` from the start gets the cast too.
    """
    type = rw.known_type(rw.original(binding).var.type)
    bodies = [cast_to(type, body, binding, rw) for body in bodies_of(branches)]
    if tuple(bodies) != bodies_of(branches):
        rw.replace(binding, If(branches.condition, *bodies), CAST_BACK(type=type))


def cast_to(type: Type, body: Body, holder: Binding, rw: Rewriter) -> Body:
    if body_type(body, rw.scope) == type:
        return body
    cast = rw.new_binding(MatchCast(body.result, type), holder.var.name)
    return make_body([*body.blocks, BindingBlock((cast,))], cast.var)


def used_as_scalars(function: Function) -> set[Name]:
    operands = (leaf for value in values_in(function) for leaf in leaves(value))
    return {name for leaf in operands if isinstance(leaf, PrimValue) for name in names_in(leaf)}


def checked_again(function: Function) -> dict[NodeId, list[Symbol]]:
    """For each binding that feeds the result of a branch, the sizes that `restore_type` checks."""
    sizes = {}
    for holder in all_bindings(function.body):
        if isinstance(holder.value, If):
            symbols = definable_symbols([holder.var.type])
            for body in bodies_of(holder.value):
                unused = unused_bindings(body, must_run=lambda binding: False)
                sizes.update({b.id: symbols for b in body.bindings if b.id not in unused})
    return sizes
