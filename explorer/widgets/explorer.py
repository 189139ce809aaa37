"""The whole explorer: the rail of steps, and the views of the chosen one."""

from explorer.pipeline.trace import Trace
from explorer.views.rail import rail_view
from explorer.widgets import static
from explorer.widgets.shell import Shell


class Explorer(Shell):
    """Opens on the source; or, if there is only one pass, on that."""

    first_requests = ("diff", "remarks", "graph")

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace, 1 if len(trace) == 1 else 0, rail=rail_view(trace))

    def static_html(self) -> str:
        return static.trace_html(self.trace)

    def __repr__(self) -> str:
        return repr(self.trace)


def display_trace(trace: Trace) -> None:
    """Show the live explorer, and keep a static picture for viewers that have no kernel."""
    Explorer(trace)._ipython_display_()
