"""Which answers a saved page holds. To save those of a new view, add a line to `SAVED`.

Each function is given `ask`, the trace and a stop on the rail, and asks for whatever the browser
may ask for there. `ask(op, **arguments)` keeps the answer and returns it, or None if it failed.
An argument that is None, False or empty matches a request that leaves it out.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from explorer.pipeline.trace import Trace

Ask: TypeAlias = Callable[..., Any]


# In order of importance, under the words that the page uses if it has to leave some out.
SAVED: dict[str, Callable[[Ask, Trace, int], None]] = {}
