"""Canonicalisation: give each value one name.

    a = R.add(x, x)             a = R.add(x, x)
    b = a                 =>
    t = (b, x)                  t = (a, x)
    c = t[0]
    y = R.exp(c)                y = R.exp(a)

Three walks. The first puts in the sizes that casts reveal, which makes most such casts trivial.
The second removes each binding that only renames another. The third recomputes what each dataflow
block exports. Dead code, like `t` above, is left for DeadCodeElimination. Linear time.
"""

from explorer.analysis.liveness import escaping_bindings
from explorer.ir.graph import Binding, Constant, GetItem, MatchCast, Operand, PrimValue, Tuple, Var
from explorer.ir.inference import type_of
from explorer.ir.types import TupleType
from explorer.passes.known_sizes import substitute_known_sizes
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.symbolic import Symbol

ALIAS = Reason("alias", "It is only another name for `{source}`.")
TRIVIAL_CAST = Reason("trivial cast", "It casts `{source}` to the type that it already has.")
KNOWN_FIELD = Reason("known field", "It takes `{source}` back out of a tuple that was built here.")
SAME_TUPLE = Reason("same tuple", "It rebuilds `{source}` from its fields, all of them in order.")
CONSTANT = Reason("constant", "It is a constant, so its uses now hold the constant itself.")
OVERWRITTEN = Reason("overwritten", "It is a constant, but one that is overwritten in place.")
NOW_LOCAL = Reason("now local", "Nothing outside its dataflow block uses it, so it is no output.")
NOW_OUTPUT = Reason("now output", "It is now used outside its dataflow block, so it is an output.")


@builtin_pass("Canonicalisation of bindings", label="Canonicalize")
def CanonicalizeBindings(rw: Rewriter) -> None:
    """Removes the bindings that only rename a value, and lets their uses read the original."""
    canonicalize(rw)


def canonicalize(rw: Rewriter) -> None:
    substitute_known_sizes(rw)
    remove_renamings(rw)
    update_outputs(rw)


def remove_renamings(rw: Rewriter) -> None:
    for binding in rw.bindings():
        match original_of(binding, rw):
            case Var() as source, reason:
                rw.forward(binding, source, reason(source=source))
            case PrimValue(Symbol() as size) as scalar, reason:
                rw.forward(binding, scalar, reason(source=size))
            case Constant(), _ if rw.effects.is_overwritten(binding):
                rw.keep(binding, OVERWRITTEN)
            case Constant() as constant, _:
                rw.redirect(binding, constant)
                rw.remark("inlined", binding, CONSTANT)


def original_of(binding: Binding, rw: Rewriter) -> tuple[Operand, Reason] | None:
    """The operand that this binding is bound to equal, and how we know."""
    match binding.value:
        case Var() | Constant() | PrimValue() as source:
            return source, ALIAS
        case MatchCast(Var() as source, type) if type == source.type:
            return source, TRIVIAL_CAST
        case GetItem(source, index) if (known := known_tuple(source, rw)) is not None:
            return known.fields[index], KNOWN_FIELD
        case Tuple(fields) if fields and (whole := tuple_rebuilt_from(fields, rw)):
            return whole, SAME_TUPLE
    return None


def known_tuple(operand: Operand, rw: Rewriter) -> Tuple | None:
    """The fields of `operand`, if we saw it being built."""
    value = rw.definition(operand) or operand
    if isinstance(value, GetItem) and (outer := known_tuple(value.source, rw)) is not None:
        value = outer.fields[value.index]  # a tuple written inside another
    return value if isinstance(value, Tuple) else None


def tuple_rebuilt_from(fields: tuple[Operand, ...], rw: Rewriter) -> Operand | None:
    """`t`, if the fields are `t[0]`, `t[1]` and so on to its end."""
    first = rw.definition(fields[0])
    if not isinstance(first, GetItem):
        return None
    whole = type_of(first.source)
    complete = isinstance(whole, TupleType) and len(whole.fields) == len(fields)
    in_order = all(rw.definition(f) == GetItem(first.source, i) for i, f in enumerate(fields))
    return first.source if complete and in_order else None


def update_outputs(rw: Rewriter) -> None:
    for name, function in rw.module.graphs.items():
        escaping = escaping_bindings(function.body)
        for binding in rw.bindings(name):
            needed = binding.id in escaping
            if rw.in_dataflow and needed != rw.is_exported(binding.var):
                rw.set_exported(binding.var, needed)
                if needed:
                    rw.remark("exported", binding, NOW_OUTPUT)
                else:
                    rw.remark("unexported", binding, NOW_LOCAL)
