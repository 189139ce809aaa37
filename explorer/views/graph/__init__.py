"""The dataflow graph of a step: `flow` finds it, `layout` places it, and `drawing` draws it."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from explorer.diagnostics.progress import progress
from explorer.ir.allocation import building_nodes
from explorer.ir.graph import Function
from explorer.pipeline.step import Step
from explorer.views import Json
from explorer.views.graph.drawing import draw
from explorer.views.graph.fusion import fusion_graph
from explorer.views.graph.groups import (
    NODE_LIMIT,
    ancestors,
    folded,
    is_foldable,
    open_at_first,
    with_layers,
)
from explorer.views.graph.layout import LayoutError, lay_out, to_dot
from explorer.views.graph.overlay import Graph, overlay
from explorer.views.keys import function_of, keys_of
from explorer.views.opening import opening_of

NEIGHBOURHOOD = 40
NO_GRAPH = "This program is all loops, so it has no dataflow graph."


def graph_functions(step: Step) -> list[str]:
    """The functions that have a graph, the most interesting first."""
    before, after = step.before.graphs, step.after.graphs

    def dullness(name: str) -> tuple[bool, ...]:
        function: Function = after.get(name) or before[name]
        return before.get(name) is after.get(name), name != "main", not function.is_public

    return sorted(after | before, key=dullness)


@lru_cache(maxsize=32)
def whole_graph(step: Step, function: str) -> Graph:
    with building_nodes():
        return with_layers(fusion_graph(step, function) or overlay(step, function))


def visible_graph(
    step: Step, around: str | None = None, opened: Collection[str] = ()
) -> Graph | None:
    """The graph of the function that holds `around`; if it is large, only the part near it.

    Groups are closed, but for those around `around` and those in `opened`, which counts only if
    it names the function too.
    """
    functions = graph_functions(step)
    if not functions:
        return None
    holder = function_of(around, step.after, step.before) if around else None
    function = holder if holder is not None and holder in functions else functions[0]
    if around is None and (start := _start_of(step, function)):
        return start
    graph = whole_graph(step, function)

    if is_foldable(graph):
        chosen = {*opened} if function in opened else open_at_first(graph)
        if around in graph.nodes or around in graph.groups:
            chosen |= {*ancestors(graph, around)}
        graph = folded(graph, chosen)
    if len(graph.nodes) <= NODE_LIMIT:
        return graph
    if around in graph.groups:
        around = next((key for key in graph.nodes if around in ancestors(graph, key)), None)
    return graph.near(around, NEIGHBOURHOOD)


def _start_of(step: Step, function: str) -> Graph | None:
    """The first neighbourhood of a very long function, unless it has groups to show instead."""
    opening = opening_of(step, function)
    graph = opening and whole_graph(opening, function)
    if not graph or graph.groups:
        return None
    near = graph.near(None, NEIGHBOURHOOD)
    if f"{function}.return" in near.nodes:  # which is not the real one
        return None
    return replace(near, omitted=len(keys_of(step.after, function).variables) + 1 - len(near.nodes))


def graph_view(step: Step, around: str | None = None, opened: Collection[str] = ()) -> Json:
    """The graph as SVG and as DOT, or a `note` that says why there is none or only a part."""
    view: Json = {"functions": graph_functions(step), "svg": None, "note": None, "legend": []}
    with progress("Laying out the graph"):
        graph = visible_graph(step, around, opened)
        if graph is None:
            return view | {"note": NO_GRAPH}

        view |= {
            "function": graph.function,
            "partial": graph.omitted > 0,
            "opened": [key for key, group in graph.groups.items() if group.can_close],
            "dot": to_dot(graph),
        }
        if graph.omitted:
            share = f"{len(graph.nodes)} of {len(graph.nodes) + graph.omitted:,} nodes"
            view["note"] = f"{share}. Select a line, or a node marked ⋯, to look elsewhere."
        if graph.hubs:
            names = ", ".join(graph.nodes[key].node.name for key in graph.hubs)
            view["note"] += f" Most uses of {names} are not drawn."
        try:
            svg = draw(graph, lay_out(graph, view["dot"]))
        except LayoutError as error:
            return view | {"note": error.message}
        return view | {"svg": svg, "legend": graph.legend}
