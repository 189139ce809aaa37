"""Canonicalisation: give each value one name.

    a = R.add(x, x)             a = R.add(x, x)
    b = a                 =>
    t = (b, x)                  t = (a, x)
    c = t[0]
    y = R.exp(c)                y = R.exp(a)

Four walks: put in the sizes that casts reveal, which makes most such casts trivial; remove each
binding that only renames another; recompute what each dataflow block exports; and write constants
where they are used. Dead code, like `t` above, is left for DeadCodeElimination. Linear time.
"""

from explorer.analysis.effects import Effects
from explorer.analysis.liveness import escaping_bindings
from explorer.analysis.variables import dataflow_bindings, dataflow_blocks
from explorer.ir.graph import (
    Binding,
    Constant,
    GetItem,
    MatchCast,
    Operand,
    PrimValue,
    Tuple,
    Value,
    Var,
)
from explorer.ir.identity import NodeId
from explorer.ir.inference import type_of
from explorer.ir.types import TupleType
from explorer.ir.walk import all_bindings
from explorer.passes.simplify.known_sizes import substitute_known_sizes
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.symbolic import Symbol

ALIAS = Reason("alias", "It is only another name for `{source}`.")
TRIVIAL_CAST = Reason("trivial cast", "It casts `{source}` to the type that it already has.")
KNOWN_FIELD = Reason("known field", "It takes `{source}` back out of a tuple that was built here.")
SAME_TUPLE = Reason("same tuple", "It rebuilds `{source}` from its fields, all of them in order.")
COMPUTED_TUPLE = Reason(
    "computed tuple", "It rebuilds `{source}`, but as in TVM only a parameter is put back together."
)
CONSTANT = Reason("constant", "It is a constant, so its uses now hold the constant itself.")
OVERWRITTEN = Reason("overwritten", "It is a constant, but one that is overwritten in place.")
JUST_MOVED = Reason(
    "just moved",
    "This constant has only now joined or left the outputs. A second run inlines it.",
)
NOW_LOCAL = Reason("now local", "Nothing outside its dataflow block uses it, so it is no output.")
NOW_OUTPUT = Reason("now output", "It is now used outside its dataflow block, so it is an output.")


@builtin_pass("Canonicalisation of bindings", label="Canonicalize")
def CanonicalizeBindings(rw: Rewriter) -> None:
    """Removes the bindings that only rename a value, and lets their uses read the original."""
    canonicalize(rw)


def canonicalize(rw: Rewriter) -> None:
    """The whole pass, for others to tidy up with."""
    effects = Effects(rw.module)
    for name in rw.module.graphs:
        substitute_known_sizes(rw, name)
        was_output = {b.id for b in dataflow_bindings(rw.graph(name), exported=True)}
        outputs = remove_renamings(rw, name)
        update_outputs(rw, name, outputs, was_output)
        inline_constants(rw, name, effects, was_output)


def remove_renamings(rw: Rewriter, name: str) -> set[Var]:
    """Returns the variables that were used outside their block, under one name or another."""
    escaping, outputs = escaping_bindings(rw.graph(name).body), set()
    for binding in rw.bindings(name):
        survivor = binding.var
        match original_of(binding, rw):
            case Var() as survivor, reason:
                rw.forward(binding, survivor, reason(source=survivor))
            case PrimValue(Symbol() as size) as scalar, reason:
                rw.forward(binding, scalar, reason(source=size))
            case None if whole := tuple_rebuilt_by(binding.value, rw):
                rw.keep(binding, COMPUTED_TUPLE(source=whole))
        if binding.id in escaping:
            outputs.add(survivor)
    return outputs


def original_of(binding: Binding, rw: Rewriter) -> tuple[Operand, Reason] | None:
    """The operand that this binding is bound to equal, and how we know."""
    match binding.value:
        case Var() | Constant() | PrimValue() as source:
            return source, ALIAS
        case MatchCast(Var() as source, type) if type == source.type:
            return source, TRIVIAL_CAST
        case GetItem(source, index) if (known := known_tuple(source, rw)) is not None:
            return known.fields[index], KNOWN_FIELD
        case Tuple() if (whole := tuple_rebuilt_by(binding.value, rw)) and not rw.definition(whole):
            return whole, SAME_TUPLE
    return None


def known_tuple(operand: Operand, rw: Rewriter) -> Tuple | None:
    """The fields of `operand`, if we saw it being built."""
    value = rw.definition(operand) or operand
    if isinstance(value, GetItem) and (outer := known_tuple(value.source, rw)) is not None:
        value = outer.fields[value.index]  # a tuple written inside another
    return value if isinstance(value, Tuple) else None


def tuple_rebuilt_by(value: Value | None, rw: Rewriter) -> Operand | None:
    """`t`, if the value is `(t[0], t[1], ...)` to the end of `t`."""
    if not isinstance(value, Tuple) or not value.fields:
        return None

    def origin(field: Operand) -> Value | None:  # a field may itself be a rebuilt tuple
        inner = tuple_rebuilt_by(definition := rw.definition(field), rw)
        return rw.definition(inner) if inner else definition

    if not isinstance(first := origin(value.fields[0]), GetItem) or first.index != 0:
        return None
    whole = type_of(first.source)
    complete = isinstance(whole, TupleType) and len(whole.fields) == len(value.fields)
    rest = (origin(f) == GetItem(first.source, i) for i, f in enumerate(value.fields) if i)
    return first.source if complete and all(rest) else None


def update_outputs(rw: Rewriter, name: str, outputs: set[Var], was_output: set[NodeId]) -> None:
    if not any(dataflow_blocks(rw.graph(name))):
        return
    escaping = escaping_bindings(rw.graph(name).body)
    for binding in rw.bindings(name):
        if rw.in_dataflow:
            needed = binding.id in escaping or binding.var in outputs
            rw.set_exported(binding.var, needed)
            if needed and binding.id not in was_output:
                rw.remark("exported", binding, NOW_OUTPUT)
            elif not needed and binding.id in was_output:
                rw.remark("unexported", binding, NOW_LOCAL)


def inline_constants(rw: Rewriter, name: str, effects: Effects, was_output: set[NodeId]) -> None:
    if not any(isinstance(b.value, (Constant, GetItem)) for b in all_bindings(rw.graph(name).body)):
        return
    for binding in rw.bindings(name):
        match original_of(binding, rw):
            case Constant(), _ if effects.is_overwritten(binding):
                rw.keep(binding, OVERWRITTEN)
            case Constant(), _ if rw.is_exported(binding.var) != (binding.id in was_output):
                rw.keep(binding, JUST_MOVED)
            case Constant() as constant, _:
                rw.redirect(binding, constant)
                rw.remark("inlined", binding, CONSTANT)
