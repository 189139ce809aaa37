"""Places in the user's source, and errors that point at them."""

from explorer.diagnostics.errors import (
    ExplorerError,
    ParseError,
    PassError,
    RunError,
    ScheduleError,
    ShapeError,
    UnknownNameError,
    did_you_mean,
    located,
)
from explorer.diagnostics.span import Source, Span

__all__ = [
    "ExplorerError",
    "ParseError",
    "PassError",
    "RunError",
    "ScheduleError",
    "ShapeError",
    "Source",
    "Span",
    "UnknownNameError",
    "did_you_mean",
    "located",
]
