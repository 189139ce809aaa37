"""One function as nodes and edges. Branches and local functions are groups of nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from explorer.analysis.purity import is_impure_call
from explorer.diagnostics import Span
from explorer.ir import graph as ir
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.ir.types import FuncType, TensorType, Type, shape_text
from explorer.ir.walk import leaves, names_in
from explorer.views.keys import keys_of
from explorer.views.shapes.records import shape_labels

INFERRED = 3000  # variables; in a longer function, a node shows the shape that its type states


class Node(NamedTuple):
    key: str
    kind: str  # "param", "value", "return", or "group" for one that is closed
    name: str
    operation: str = ""
    shape: str = ""
    inputs: tuple[str, ...] = ()
    group: str | None = None
    id: NodeId | None = None
    callee: str | None = None  # the member of the module that it calls
    line: int | None = None
    layer: tuple[str, ...] = ()
    members: tuple[str, ...] = ()  # of a closed group


@dataclass(frozen=True)
class Group:
    key: str
    label: str
    parent: str | None
    is_fusion: bool = False  # rather than a branch or a local function
    is_layer: bool = False
    can_close: bool = False


@dataclass
class Flow:
    nodes: dict[str, Node] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)


@lru_cache(maxsize=32)
def flow_of(module: Module, name: str) -> Flow:
    """The graph of the function `name`; an empty one if the module has no such function."""
    flow, function = Flow(), module.functions.get(name)
    if not isinstance(function, ir.Function):
        return flow
    keys = keys_of(module, name).variables
    shapes = shape_labels(module, name) if len(keys) <= INFERRED else _stated_shapes(keys)

    def reads(*values: ir.Value) -> tuple[str, ...]:
        names = (name for value in values for name in names_in(value))
        return tuple([keys[name] for name in names if isinstance(name, ir.Var) and name in keys])

    def add(node: Node) -> None:
        flow.nodes[node.key] = node

    def enter(key: str, label: str, parent: str | None, inside: ir.Body | ir.Function) -> ir.Value:
        flow.groups[key] = Group(key, label, parent)
        return visit(inside, key)

    def visit(inside: ir.Body | ir.Function, group: str | None) -> ir.Value:
        if isinstance(inside, ir.Function):
            for var in inside.params:
                add(Node(keys[var], "param", var.name, shape=shapes[var], group=group))
            inside = inside.body
        for binding in inside.bindings:
            var, value, key = binding.var, binding.value, keys[binding.var]
            results = []
            if isinstance(value, ir.If):
                results.append(enter(f"{key}/then", "then", group, value.then))
                results.append(enter(f"{key}/else", "else", group, value.otherwise))
            elif isinstance(value, ir.Function):
                results.append(enter(f"{key}/body", f"def {var.name}", group, value))
            shape = shapes[var] + (" impure" if is_impure_call(value) else "")
            node = Node(
                key,
                "value",
                var.name,
                operation_of(value),
                shape,
                inputs=reads(value, *results),
                group=group,
                id=binding.id,
                callee=_callee(value),
                line=binding.span.line if binding.span else None,
                layer=_layer(binding.span),
            )
            add(node)
        return inside.result

    add(Node(f"{name}.return", "return", "return", inputs=reads(visit(function, None))))
    return flow


def _stated_shapes(variables: Iterable[ir.Var]) -> dict[ir.Var, str]:
    @cache
    def text(type: Type) -> str:
        if isinstance(type, TensorType):
            return shape_text(type.shape)
        return "" if isinstance(type, FuncType) else str(type)

    return {var: text(var.type) for var in variables}


def _layer(span: Span | None) -> tuple[str, ...]:
    """Where in an imported model a binding came from, such as ("encoder", "layer.0")."""
    return span.node.layer if span and span.node else ()


def operation_of(value: ir.Value) -> str:
    """A word or two for what a binding does."""
    match value:
        case ir.Call(ir.ExternFunc(name)) | ir.Call(_, (ir.ExternFunc(name), *_)):
            return f'"{name}"'
        case ir.Call(callee):
            return _callee(value) or callee.name.removeprefix("nn.")
        case ir.Var() | ir.GlobalVar():
            return f"= {value.name}"
        case ir.GetItem(_, index):
            return f"[{index}]"
    return _WORDS.get(type(value), "value")


def _callee(value: ir.Value) -> str | None:
    called = leaves(value) if isinstance(value, ir.Call) else ()
    return next((leaf.name for leaf in called if isinstance(leaf, ir.GlobalVar)), None)


_WORDS = {
    ir.Constant: "const",
    ir.Function: "function",
    ir.If: "if",
    ir.MatchCast: "match_cast",
    ir.ShapeValue: "shape",
    ir.Tuple: "tuple",
}
