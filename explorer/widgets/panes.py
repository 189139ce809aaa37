"""One view of one step. Each displays alone in a cell, and composes with other ipywidgets."""

from typing import ClassVar

from explorer.diagnostics import ExplorerError
from explorer.pipeline.step import Step, source_step
from explorer.pipeline.trace import Trace
from explorer.views.graph import visible_graph
from explorer.views.graph.layout import to_dot
from explorer.views.graph.overlay import Graph
from explorer.views.shapes.table import shapes_view
from explorer.views.text import diff_text
from explorer.widgets import static
from explorer.widgets.shell import Shell


class Pane(Shell):
    pane: ClassVar[str]

    def __init__(self, step: Step) -> None:
        super().__init__(Trace(source_step(step.before), (step,)), 1, pane=self.pane)


class DiffPane(Pane):
    """Before and after with the changes marked, and the remarks."""

    pane, first_requests = "diff", ("diff", "remarks")

    def static_html(self) -> str:
        return static.framed(
            static.diff_html(self.trace.last), static.remarks_html(self.trace.last)
        )

    def __repr__(self) -> str:
        return diff_text(self.trace.last) or "No change."


class GraphPane(Pane):
    """The dataflow graph. Of a large function, this is the part around the selection."""

    pane, first_requests = "graph", ("graph",)

    @property
    def source(self) -> str:
        """The graph in DOT."""
        return to_dot(self._graph())

    def svg(self) -> str:
        """The graph as an SVG document."""
        return static.graph_svg(self._graph())

    def static_html(self) -> str:
        return static.framed(static.graph_html(self.trace.last))

    def _graph(self) -> Graph:
        graph = visible_graph(self.trace.last, self.selection)
        if graph is None:
            raise ExplorerError("This program is all loops, so it has no dataflow graph.")
        return graph

    def __repr__(self) -> str:
        return f"<Dataflow graph of {self.trace.last.name}>"


class ShapesPane(Pane):
    """The shape of each binding, the constraints, and a slider for each size."""

    pane, first_requests = "shapes", ("shapes",)

    def static_html(self) -> str:
        return static.framed(static.shapes_html(self.trace.last))

    def __repr__(self) -> str:
        rows = shapes_view(self.trace.last)["rows"]
        width = max((len(row["name"]) for row in rows), default=0)
        return "\n".join(f"{row['name']:{width}}  {row['text']}" for row in rows)
