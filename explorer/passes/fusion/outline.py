"""Outlining, the opposite of inlining: some kernel calls become a function of their own."""

from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Body,
    Call,
    Constant,
    Function,
    GlobalVar,
    Operand,
    ShapeValue,
    Tuple,
    Var,
)
from explorer.ir.identity import Names
from explorer.ir.inference import type_of
from explorer.ir.walk import Substitution, definable_symbols, leaves, names_in, names_in_type
from explorer.ops.calls import arguments_of
from explorer.symbolic import Symbol

_MAX_NAME_LENGTH = 48


def outline(bindings: list[Binding]) -> tuple[Function, tuple[Operand, ...]]:
    """A function that does what the bindings do, and the arguments to call it with."""
    own = {binding.var for binding in bindings}
    read = (leaf for binding in bindings for leaf in leaves(binding.value) if leaf not in own)
    # A constant of one element stays inside, where it will become a literal.
    args: list[Operand] = [
        leaf
        for leaf in dict.fromkeys(read)
        if isinstance(leaf, Var) or (isinstance(leaf, Constant) and leaf.array.ndim)
    ]

    # A size that no argument reveals, such as n in a tensor of length n + m, is passed as a shape.
    types = [*map(type_of, args), *(type_of(binding.value) for binding in bindings)]
    mentioned = [name for type in types for name in names_in_type(type)]
    mentioned += (name for binding in bindings for name in names_in(binding.value))
    symbols = [name for name in dict.fromkeys(mentioned) if isinstance(name, Symbol)]
    revealed = definable_symbols(map(type_of, args))
    if hidden := tuple(symbol for symbol in symbols if symbol not in revealed):
        args.append(ShapeValue(hidden))

    names = Names([var.name for var in own] + [symbol.name for symbol in symbols])
    inside = Substitution(symbols={symbol: Symbol(symbol.name) for symbol in symbols})
    params = {}
    for arg in args:
        params[arg] = Var(names.fresh(_parameter_name(arg)), inside.type(type_of(arg)))
    copies = []
    for binding in bindings:
        call = binding.value
        assert isinstance(call, Call)
        operands = (params.get(arg) or inside.operand(arg) for arg in arguments_of(call))
        value = Call(
            call.callee, (call.args[0], Tuple(tuple(operands))), inside.types(call.type_args)
        )
        copies.append(Binding(Var(binding.var.name, value.type_args[0]), value, span=binding.span))
        inside.bind(binding.var, copies[-1].var)

    result = copies[-1].var
    body = Body((BindingBlock(tuple(copies), is_dataflow=True, outputs=(result,)),), result)
    function = Function(
        tuple(params.values()), body, result.type, attrs={"Primitive": True}, span=bindings[-1].span
    )
    return function, tuple(args)


def name_of(bindings: list[Binding]) -> str:
    callees = (leaf for b in bindings for leaf in leaves(b.value) if isinstance(leaf, GlobalVar))
    name = "_".join(["fused", *(callee.name.rstrip("0123456789") for callee in callees)])
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return name[:_MAX_NAME_LENGTH].rpartition("_")[0] + "_etc"


def _parameter_name(arg: Operand) -> str:
    if isinstance(arg, Var):
        return arg.name
    return "sizes" if isinstance(arg, ShapeValue) else "const"
