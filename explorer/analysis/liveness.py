"""Which bindings are needed, and which are needed beyond their own dataflow block."""

from collections.abc import Callable, Hashable, Mapping

from explorer.analysis.variables import names_read
from explorer.ir.graph import Binding, Body, Call, Function, If
from explorer.ir.identity import NodeId
from explorer.ir.walk import Name, bodies_of, names_in


def unused_bindings(
    body: Body,
    must_run: Callable[[Binding], object],
    private: Mapping[Name, Hashable] = {},
    watch: Callable[[Binding | None, list[Name]], None] = lambda at, names: None,
) -> dict[NodeId, bool]:
    """The bindings whose value feeds no result and no binding that runs, and if each still runs.

    Uses follow definitions, so one backward sweep meets every user before what it uses. As in
    TVM, the result of a local function counts even if nothing calls it. `private` gives the
    storage that only its own variables can see: a write to it runs only if one is read later.
    `watch` is told what each binding, or result, makes live.
    """
    live: set[Hashable] = {None}  # None stands for all storage that is not private
    unused: dict[NodeId, bool] = {}

    def read(reader: Binding | None, names: list[Name]) -> None:
        watch(reader, names)
        for name in names:
            live.update((name, private.get(name)))

    def sweep(body: Body) -> None:
        read(None, [*names_in(body.result)])
        for binding in reversed(body.bindings):
            if isinstance(binding.value, Function):
                sweep(binding.value.body)
            if binding.var not in live:
                unseen = isinstance(binding.value, Call) and private.get(binding.var) not in live
                unused[binding.id] = bool(must_run(binding)) and not unseen
                if not unused[binding.id]:
                    read(binding, [])
                    continue
            read(binding, [*names_read(binding)])
            if isinstance(binding.value, If):
                sweep(binding.value.then)
                sweep(binding.value.otherwise)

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
