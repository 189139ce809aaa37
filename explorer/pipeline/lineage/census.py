"""Everything in a module that can be followed: functions, values and loop statements."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from explorer.diagnostics import Span
from explorer.ir import loops
from explorer.ir.graph import Binding, Body, Call, Function, GlobalVar
from explorer.ir.identity import Node, NodeId
from explorer.ir.loop_walk import bodies_in
from explorer.ir.module import Module
from explorer.ir.walk import bodies_of

Ref: TypeAlias = NodeId | tuple[str, str]  # a parameter has no id, so: its function and its name


class Item(NamedTuple):
    """`function` is the member of the module that holds it, and `holder` the node."""

    kind: Literal["function", "value", "statement"]
    name: str
    function: str
    node: Node | None
    holder: Ref | None = None

    @property
    def span(self) -> Span | None:
        return self.node.span if self.node else None

    @property
    def callee(self) -> str | None:
        """The function that a binding calls, directly or as `R.call_tir` does."""
        if isinstance(self.node, Binding) and isinstance(call := self.node.value, Call):
            for part in (call.callee, *call.args[:1]):
                if isinstance(part, GlobalVar):
                    return part.name
        return None


class Census:
    """The items of one module. Those of members that `previous` has too are not listed again."""

    def __init__(self, module: Module, previous: "Census | None" = None) -> None:
        self.module = module
        self.members: dict[str, dict[Ref, Item]] = {}
        self.items: dict[Ref, Item] = {}
        for name, member in module.functions.items():
            if previous and previous.module.functions.get(name) is member:
                self.members[name] = previous.members[name]
            else:
                self.members[name] = dict(_items_of(name, member))
            self.items |= self.members[name]

    @cached_property
    def callers(self) -> dict[str, list[Ref]]:
        """For each function, the bindings that call it."""
        found = defaultdict(list)
        for ref, item in self.items.items():
            if callee := item.callee:
                found[callee].append(ref)
        return dict(found)

    @cached_property
    def named(self) -> dict[tuple[str, str], Ref]:
        """The values by function and name. Of several with one name, the first."""
        values = ((ref, item) for ref, item in reversed(self.items.items()) if item.kind == "value")
        return {(item.function, item.name): ref for ref, item in values}

    def around(self, ref: Ref) -> Iterator[Ref]:
        """The statements, branches or local functions that hold this node, innermost first."""
        while holder := self.items[ref].holder:
            yield (ref := holder)


def _items_of(name: str, member: object) -> Iterator[tuple[Ref, Item]]:
    def statements(body: loops.Statements, holder: Ref | None) -> Iterator[tuple[Ref, Item]]:
        for statement in body:
            yield statement.id, Item("statement", _name_of(statement), name, statement, holder)
            for inner in bodies_in(statement):
                yield from statements(inner, statement.id)

    def bindings(body: Body, holder: Ref | None) -> Iterator[tuple[Ref, Item]]:
        for binding in body.bindings:
            yield binding.id, Item("value", binding.var.name, name, binding, holder)
            for inner in bodies_of(binding.value):
                yield from bindings(inner, binding.id)

    if isinstance(member, Function | loops.Kernel):
        yield member.id, Item("function", name, name, member)
    if isinstance(member, loops.Kernel):
        yield from statements(member.body, None)
    elif isinstance(member, Function):
        for param in member.params:
            yield (name, param.name), Item("value", param.name, name, None)
        yield from bindings(member.body, None)


def _name_of(statement: loops.Statement) -> str:
    match statement:
        case loops.For(var):
            return f"loop {var.name}"
        case loops.Block(name):
            return f"block {name}"
        case loops.Store(buffer):
            return f"store to {buffer.name}"
        case loops.Alloc(buffer) | loops.View(buffer):
            return f"buffer {buffer.name}"
        case loops.Let(var):
            return f"let {var.name}"
        case loops.CallKernel(callee):
            return f"call of {callee}"
    return "if" if isinstance(statement, loops.IfElse) else type(statement).__name__.lower()
