"""One view of one step. Each displays alone in a cell, and composes with other ipywidgets."""

from typing import ClassVar

from explorer.diagnostics import ExplorerError
from explorer.diagnostics.surrogates import escaping
from explorer.pipeline.step import Step, source_step
from explorer.pipeline.trace import Trace
from explorer.views.graph import NO_GRAPH, visible_graph
from explorer.views.graph.layout import to_dot
from explorer.views.graph.overlay import Graph
from explorer.views.rail import plans_memory, rail_view, step_at, stop_names
from explorer.views.shapes.table import shapes_view
from explorer.views.text import diff_text
from explorer.widgets import static
from explorer.widgets.shell import Shell


class Pane(Shell):
    """A pane of a trace can show any of its steps, so its `step` can be linked to an explorer's."""

    pane: ClassVar[str]

    def __init__(self, shown: Step | Trace, stop: int | None = None) -> None:
        if isinstance(shown, Step):
            shown, stop = Trace(source_step(shown.before) if shown.readable else shown, (shown,)), 1
        stop = self.usual_stop(shown) if stop is None else stop
        super().__init__(shown, stop, pane=self.pane, rail=rail_view(shown))

    @staticmethod
    def usual_stop(trace: Trace) -> int:
        return len(trace)

    @property
    def shown(self) -> Step:
        return step_at(self.trace, int(self.step))

    def static_html(self) -> str:
        return static.framed(static.note_html(f"Run the cell to see the {self.pane} pane."))

    def __repr__(self) -> str:
        return f"<The {self.pane} pane of {self.shown.name}>"


def _first_change(trace: Trace) -> int:
    return next((stop for stop, step in enumerate(trace, 1) if step.changed), 0)


class DiffPane(Pane):
    """Before and after with the changes marked, and the remarks."""

    pane, first_requests = "diff", ("diff", "remarks")
    usual_stop = staticmethod(_first_change)

    def static_html(self) -> str:
        return static.framed(static.diff_html(self.shown), static.remarks_html(self.shown))

    @escaping
    def __repr__(self) -> str:
        return diff_text(self.shown) or "No change."


class GraphPane(Pane):
    """The dataflow graph. Of a large function, this is the part around the selection."""

    pane, first_requests = "graph", ("graph",)
    usual_stop = staticmethod(_first_change)

    @property
    def source(self) -> str:
        """The graph in DOT."""
        return to_dot(self._graph())

    def svg(self) -> str:
        """The graph as an SVG document."""
        return static.graph_svg(self._graph())

    def static_html(self) -> str:
        return static.framed(static.graph_html(self.shown))

    def _graph(self) -> Graph:
        graph = visible_graph(self.shown, self.selection)
        if graph is None:
            raise ExplorerError(NO_GRAPH)
        return graph

    def __repr__(self) -> str:
        return f"<Dataflow graph of {self.shown.name}>"


class ShapesPane(Pane):
    """The shape of each binding, the constraints, and a slider for each size."""

    pane, first_requests = "shapes", ("shapes",)

    @staticmethod
    def usual_stop(trace: Trace) -> int:
        return 0

    def static_html(self) -> str:
        return static.framed(static.shapes_html(self.shown))

    @escaping
    def __repr__(self) -> str:
        rows = shapes_view(self.shown)["rows"]
        width = max((len(row["name"]) for row in rows), default=0)
        return "\n".join(f"{row['name']:{width}}  {row['text']}" for row in rows)


class RunPane(Pane):
    """A run of the step, with its tensors, and the check against the reference."""

    pane = "run"


class LoopsPane(Pane):
    """One kernel's accesses, played over its buffers."""

    pane = "loops"


class ThreadsPane(Pane):
    """Which of a GPU's threads touches which element."""

    pane = "threads"


class MemoryPane(Pane):
    """The lifetimes of the tensors, before the step and after it."""

    pane = "memory"

    @staticmethod
    def usual_stop(trace: Trace) -> int:
        plans = (stop for stop, step in enumerate(trace, 1) if plans_memory(step))
        return next(plans, len(trace))


class CodePane(Pane):
    """The native code of the last step."""

    pane, first_requests = "code", ("code", "source")

    @staticmethod
    def usual_stop(trace: Trace) -> int:
        return len(trace) + 2


_PANES: dict[str, type[Pane]] = {kind.pane: kind for kind in Pane.__subclasses__()}


def pane_of(trace: Trace, name: str, step: int | str | None) -> Pane:
    """`step` is the name of a stop on the rail, or a step's index in the trace."""
    if name not in _PANES:
        hint = f"The panes are {', '.join(_PANES)}."
        raise ExplorerError(f"No pane is called `{name}`.", hint=hint)
    for stop, names in enumerate(stop_names(trace)):
        if stop > len(trace) and step in names:  # the native code, which is no step of the trace
            return _PANES[name](trace, stop)
    steps = (trace.source, *trace.steps)
    return _PANES[name](trace, None if step is None else steps.index(trace[step]))
