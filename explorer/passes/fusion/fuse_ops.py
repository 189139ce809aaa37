"""The second step of fusion: move each group of calls into a function of its own.

    a = R.call_tir(cls.add, (x, b), ...)
    y = R.call_tir(cls.relu, (a,), ...)      =>    y = cls.fused_add_relu(x, b)

`groups.py` chooses the groups, and FuseTIR turns each new function into one kernel.
"""

from collections import defaultdict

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
from explorer.passes.fusion.groups import Group, Partition
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.symbolic import Symbol

JOINS = Reason(
    "joins its users", "Only the work that ends in `{last}` uses it, so it need not be stored."
)
ENDS = Reason("ends a group", "It is the result of `{group}`, which also computes `{others}`.")

_MAX_NAME_LENGTH = 48


@builtin_pass("Operator fusion", label="FuseOps", level="loops")
def FuseOps(rw: Rewriter) -> None:
    """Groups kernel calls whose results need never be written to memory."""
    module, effects = rw.module, rw.effects
    graphs = {name: f for name, f in module.graphs.items() if "Primitive" not in f.attrs}
    partitions = {name: Partition(module, f, effects) for name, f in graphs.items()}
    members: dict[Group, list[Binding]] = defaultdict(list)

    for binding in rw.bindings(*graphs) if graphs else ():
        partition = partitions[rw.function_name]
        if group := partition.group_of.get(binding.id):
            members[group].append(binding)
            last = group.last.binding
            if binding.id != last.id:
                rw.erase(binding, JOINS(last=last.var), kind="fused")
                continue
            function, args = outline(members[group])
            with rw.derived_from(*members[group]):
                callee = rw.add_function(function, name_of(members[group]))
                others = ", ".join(member.var.name for member in members[group][:-1])
                rw.replace(
                    binding, Call(callee, args), ENDS(group=callee.name, others=others), "fused"
                )
        if why := partition.apart.get(binding.id):
            rw.keep(binding, why)

    if members:
        rw.summary = f"{sum(map(len, members.values()))} into {len(members)}"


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
        name = (
            arg.name
            if isinstance(arg, Var)
            else "sizes"
            if isinstance(arg, ShapeValue)
            else "const"
        )
        params[arg] = Var(names.fresh(name), inside.type(type_of(arg)))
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
    return (
        name
        if len(name) <= _MAX_NAME_LENGTH
        else name[:_MAX_NAME_LENGTH].rpartition("_")[0] + "_etc"
    )
