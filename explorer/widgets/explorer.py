"""The whole explorer: the rail of steps, the views of the chosen one, and the editing of both."""

from typing import Any

import traitlets

from explorer.diagnostics import ExplorerError
from explorer.pipeline.editing.experiment import Experiment, Row, notebook_names
from explorer.pipeline.editing.python_code import python_of
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.bench import bench_view, outcome_view
from explorer.views.rail import opening_stop, rail_view
from explorer.widgets import static
from explorer.widgets.requests import reply_from
from explorer.widgets.shell import Shell


class Explorer(Shell):
    """`trace` follows what is edited in the widget. It can be observed, and set."""

    first_requests = ("diff", "remarks", "graph")

    def __init__(self, trace: Trace) -> None:
        self._experiment: Experiment | None = None
        self._session = 0  # counts the traces that were set from outside
        super().__init__(trace, opening_stop(trace), rail=rail_view(trace))
        self.observe(self._show_trace, "trace")

    def python(self) -> str:
        """Code that makes the present trace again, with every edit."""
        return python_of(self._tinkered(), notebook_names())

    def static_html(self) -> str:
        return static.trace_html(self.trace)

    def _tinkered(self) -> Experiment:
        if self.trace.passes is None:
            raise ExplorerError("These steps were recorded, so there are no passes to run again.")
        self._experiment = self._experiment or Experiment(self.trace)
        return self._experiment

    def _answer(self, op: str, stop: Any, arguments: Json) -> Json:
        match op:
            case "bench":
                return reply_from(lambda: bench_view(self._tinkered()))
            case "revise":
                return reply_from(lambda: self._revise(**arguments))
            case "python":
                return reply_from(self.python)
        return super()._answer(op, stop, arguments)

    def _revise(self, text: str | None, rows: list[Json]) -> Json:
        experiment = self._tinkered()
        experiment.revise(text, [Row(**row) for row in rows])
        self.trace = experiment.trace
        return outcome_view(experiment)

    def _show_trace(self, change: traitlets.Bunch) -> None:
        if self._experiment is None or self._experiment.trace is not self.trace:
            self._experiment, self._session = None, self._session + 1
        step = _counterpart(change.old, int(self.step), self.trace)
        counts = {"revision": self._setup.get("revision", 0) + 1, "session": self._session}
        setup = {"rail": rail_view(self.trace)} | counts | self._first_answers(step)
        with self.hold_sync():
            self._setup, self.step = setup, step

    def __repr__(self) -> str:
        return repr(self.trace)


def _counterpart(old: Trace, stop: int, new: Trace) -> int:
    """Where to stand after an edit: at the same pass, or else at the nearest one before it."""
    if stop > len(old):
        return stop - len(old) + len(new)
    for at in range(stop - 1, -1, -1):
        ran = old.passes[at] if old.passes else None
        same = [i for i, one in enumerate((new.passes or ())[: len(new)]) if one is ran]
        if same:
            return 1 + min(same, key=lambda i: abs(i - at))
        if at < len(new) and new[at].name == old[at].name:  # its options were changed
            return 1 + at
    return 0


def display_trace(trace: Trace) -> None:
    """Show the live explorer, and keep a static picture for viewers that have no kernel."""
    Explorer(trace)._ipython_display_()
