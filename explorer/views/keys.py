"""Keys name what can be selected, in the same way in every view and at every step.

main            a function or kernel
main.lv2        a variable, and the binding that defines it
main.y/else     a branch of the `if` bound to `y`
matmul#41       a loop statement, by its id
matmul#41~97    statement 97, which came from 41 when the loops were fitted to another processor
matmul#41@12    instruction 12 of the kernel's LLVM IR, which came from statement 41
"""

from dataclasses import dataclass, field
from functools import lru_cache

from explorer.ir.graph import Binding, Body, Function, If, Var
from explorer.ir.identity import Names, NodeId
from explorer.ir.module import Module
from explorer.ir.walk import all_bindings
from explorer.pipeline.lineage.census import Item


@dataclass
class Keys:
    """The keys of one member of a module."""

    function: str
    variables: dict[Var, str] = field(default_factory=dict)
    nodes: dict[NodeId, str] = field(default_factory=dict)
    parts: dict[str, Function | Binding | Body] = field(default_factory=dict)

    def of_node(self, node: NodeId | None) -> str:
        return self.function if node is None else self.nodes.get(node, f"{self.function}#{node}")


def keys_of(module: Module, name: str) -> Keys:
    return _keys(name, module.functions.get(name))


def key_of_item(module: Module, item: Item) -> str:
    if item.node is None:
        return f"{item.function}.{item.name}"
    return keys_of(module, item.function).of_node(item.node.id)


def function_of(key: str, *modules: Module) -> str | None:
    """The member that holds what `key` names."""
    names = (name for module in modules for name in module)
    holders = [name for name in names if key == name or key.startswith((f"{name}.", f"{name}#"))]
    return max(holders, key=len, default=None)


@lru_cache(maxsize=256)
def _keys(name: str, member: object) -> Keys:
    keys = Keys(name)
    if (id := getattr(member, "id", None)) is not None:
        keys.nodes[id] = name
    if not isinstance(member, Function):
        return keys

    names = Names(separator="~")  # two branches or local functions may use the same name

    def define(var: Var) -> str:
        keys.variables[var] = key = f"{name}.{names.fresh(var.name)}"
        return key

    keys.parts[name] = member
    for param in member.params:
        define(param)
    for binding in all_bindings(member.body):
        key = keys.nodes[binding.id] = define(binding.var)
        keys.parts[key] = binding
        match binding.value:
            case If(_, then, otherwise):
                keys.parts |= {f"{key}/then": then, f"{key}/else": otherwise}
            case Function() as local:
                keys.nodes[local.id] = key
                for param in local.params:
                    define(param)
    return keys
