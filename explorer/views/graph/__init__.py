"""The dataflow graph of a step: `flow` finds it, `layout` places it, and `drawing` draws it."""

from explorer.ir.graph import Function
from explorer.pipeline.step import Step
from explorer.views import Json
from explorer.views.graph.drawing import draw
from explorer.views.graph.fusion import fusion_graph
from explorer.views.graph.layout import LayoutError, lay_out
from explorer.views.graph.overlay import Graph, overlay
from explorer.views.keys import function_of

NODE_LIMIT = 120  # beyond this a layout is slow to make and too small to read
NEIGHBOURHOOD = 40


def graph_functions(step: Step) -> list[str]:
    """The functions that have a graph, the most interesting first."""
    before, after = step.before.graphs, step.after.graphs

    def dullness(name: str) -> tuple[bool, ...]:
        function: Function = after.get(name) or before[name]
        return before.get(name) is after.get(name), name != "main", not function.is_public

    return sorted(after | before, key=dullness)


def visible_graph(step: Step, around: str | None = None) -> Graph | None:
    """The graph of the function that holds `around`; if it is large, only the part near it."""
    functions = graph_functions(step)
    if not functions:
        return None
    holder = function_of(around, step.after, step.before) if around else None
    function = holder if holder is not None and holder in functions else functions[0]
    graph = fusion_graph(step, function) or overlay(step, function)
    return graph if len(graph.nodes) <= NODE_LIMIT else graph.near(around, NEIGHBOURHOOD)


def graph_view(step: Step, around: str | None = None) -> Json:
    """The graph as SVG, or a `note` that says why there is none or only a part."""
    view: Json = {"functions": graph_functions(step), "svg": None, "note": None, "legend": []}
    graph = visible_graph(step, around)
    if graph is None:
        return view | {"note": "This program is all loops, so it has no dataflow graph."}

    view |= {"function": graph.function, "partial": graph.omitted > 0}
    if graph.omitted:
        total = len(graph.nodes) + graph.omitted
        view["note"] = f"{len(graph.nodes)} of {total:,} nodes. Select a line to look elsewhere."
    try:
        return view | {"svg": draw(graph, lay_out(graph)), "legend": graph.legend}
    except LayoutError as error:
        return view | {"note": error.message}
