"""The second step of fusion: move each group of calls into a function of its own.

    a = R.call_tir(cls.add, (x, b), ...)
    y = R.call_tir(cls.relu, (a,), ...)      =>    y = cls.fused_add_relu(x, b)

`groups.py` chooses the groups, and `outline.py` writes their functions. FuseTIR then turns each of
those into one kernel. Linear time.
"""

from collections import defaultdict

from explorer.ir.graph import Binding, Call
from explorer.passes.fusion.groups import Group, Partition
from explorer.passes.fusion.outline import name_of, outline
from explorer.passes.fusion.sites import Sites
from explorer.rewrite import Reason, Rewriter, builtin_pass

JOINS = Reason(
    "joins its users", "Only the work that ends in `{last}` uses it, so it need not be stored."
)
ENDS = Reason("ends a group", "It is the result of `{group}`, which also computes `{others}`.")


@builtin_pass("Operator fusion", label="FuseOps", level="loops")
def FuseOps(rw: Rewriter) -> None:
    """Groups kernel calls whose results need never be written to memory."""
    module, effects = rw.module, rw.effects
    graphs = {name: f for name, f in module.graphs.items() if "Primitive" not in f.attrs}
    partitions = {name: Partition(Sites(module, f, effects)) for name, f in graphs.items()}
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
                ends = ENDS(group=callee.name, others=others)
                rw.replace(binding, Call(callee, args), ends, kind="fused")
        if why := partition.apart.get(binding.id):
            rw.keep(binding, why)

    if members:
        rw.summary = f"{sum(map(len, members.values()))} into {len(members)}"
