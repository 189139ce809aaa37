"""From the IR to TVMScript. One printer writes the text and its structure together."""

from collections.abc import Callable

from explorer.ir.allocation import building_nodes
from explorer.ir.graph import Binding
from explorer.ir.module import Program
from explorer.script.printer.highlight import highlight, show
from explorer.script.printer.lines import Fold, Line, Listing, Role, Token
from explorer.script.printer.modules import listing, text_of

__all__ = [
    "Fold",
    "Line",
    "Listing",
    "Role",
    "Token",
    "highlight",
    "listing",
    "script",
    "show",
    "text_of",
]


@building_nodes()
def script(program: Program, *, annotate: Callable[[Binding], str | None] | None = None) -> str:
    """TVMScript that reads back to an equal program. `annotate` gives a comment for a binding."""
    return listing(program, annotate=annotate, full_constants=True).text + "\n"
