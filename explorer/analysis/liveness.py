"""Which bindings are needed, and which are needed beyond their own dataflow block."""

from collections.abc import Callable

from explorer.analysis.variables import names_read
from explorer.ir.graph import Binding, Body, Function
from explorer.ir.identity import NodeId
from explorer.ir.walk import Name, bodies_of, names_in


def unused_bindings(body: Body, must_run: Callable[[Binding], object]) -> set[NodeId]:
    """The bindings whose value feeds neither the result nor a binding that must run.

    Uses follow definitions, so one backward sweep meets every user before what it uses. It does
    not enter a branch or function that is unused as a whole.
    """
    live: set[Name] = set()
    unused: set[NodeId] = set()

    def sweep(body: Body) -> None:
        live.update(names_in(body.result))
        for binding in reversed(body.bindings):
            if binding.var not in live:
                unused.add(binding.id)
                if not must_run(binding):
                    continue
            live.update(names_read(binding))
            for inner in bodies_of(binding.value):
                sweep(inner)

    sweep(body)
    return unused


def escaping_bindings(body: Body) -> set[NodeId]:
    """The bindings of dataflow blocks that are used after their block, or by a local function."""
    escaping: set[NodeId] = set()
    homes: dict[Name, tuple[object, NodeId]] = {}

    def use(name: Name, where: object) -> None:
        if name in homes and homes[name][0] is not where:
            escaping.add(homes[name][1])

    def visit(body: Body) -> None:
        for block in body.blocks:
            for binding in block.bindings:
                if block.is_dataflow:
                    homes[binding.var] = (block, binding.id)
                for name in names_read(binding):
                    use(name, None if isinstance(binding.value, Function) else block)
                for inner in bodies_of(binding.value):
                    visit(inner)
        for name in names_in(body.result):
            use(name, None)

    visit(body)
    return escaping
