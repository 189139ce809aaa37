"""The limits of InlinePrivateFunctions."""

from explorer.analysis.call_graph import call_graph, callees_first
from explorer.diagnostics import PassError
from explorer.ir.graph import Call, GlobalVar, Value
from explorer.ir.module import Module
from explorer.ir.walk import bodies_of

MOST_BINDINGS = 200_000
DEEPEST_NESTING = 64


def check_size(module: Module, inlined: set[str]) -> None:
    """Each level of calls can double the program, so measure the result before making it."""
    measures: dict[str, tuple[int, int]] = {}

    def measure(value: Value) -> tuple[int, int]:
        """The number of bindings inside `value` once it is inlined, and how deeply they nest."""
        if isinstance(value, Call) and isinstance(value.callee, GlobalVar):
            return measures.get(value.callee.name, (0, 0))
        parts = [measure(b.value) for body in bodies_of(value) for b in body.bindings]
        return sum(1 + n for n, _ in parts), max((1 + depth for _, depth in parts), default=0)

    functions = module.graphs
    for name in callees_first(call_graph(module)):
        if name in functions:
            count, depth = measure(functions[name])
            if count > MOST_BINDINGS:
                raise PassError(f"`{name}` would grow past {MOST_BINDINGS:,} bindings.")
            if depth > DEEPEST_NESTING:
                raise PassError(f"`{name}` would nest more than {DEEPEST_NESTING} levels deep.")
            if name in inlined:
                measures[name] = count, max(depth - 1, 0)
