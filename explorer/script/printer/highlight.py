"""A listing as static HTML."""

import html
import sys

from explorer.ir.module import Program
from explorer.script.printer.lines import Listing, Role, Token
from explorer.script.printer.modules import listing

# JupyterLab's own colours, which follow its theme, each with a fallback for other viewers.
_STYLES: dict[Role, str] = {
    "keyword": "color:var(--jp-mirror-editor-keyword-color,#008000);font-weight:bold",
    "operator": "color:var(--jp-mirror-editor-property-color,#05a)",
    "type": "color:var(--jp-mirror-editor-meta-color,#a2f)",
    "string": "color:var(--jp-mirror-editor-string-color,#ba2121)",
    "number": "color:var(--jp-mirror-editor-number-color,#080)",
    "global": "color:var(--jp-mirror-editor-def-color,#00f)",
    "comment": "color:var(--jp-mirror-editor-comment-color,#408080);font-style:italic",
    "definition": "font-weight:bold",
}


def highlight(lines: Listing) -> str:
    """One `<pre>` element, with its styles inline."""
    rows = ("    " * line.indent + "".join(map(_html, line.tokens)) for line in lines.lines)
    return '<pre style="white-space:pre;overflow-x:auto">' + "\n".join(rows) + "</pre>"


def _html(token: Token) -> str:
    text = html.escape(token.text)
    return f'<span style="{_STYLES[token.role]}">{text}</span>' if token.role in _STYLES else text


def show(program: Program) -> None:
    """Display the program, highlighted in a notebook and plain elsewhere."""
    lines = listing(program)
    ipython = sys.modules.get("IPython")
    if ipython and ipython.get_ipython():
        bundle = {"text/plain": lines.text, "text/html": highlight(lines)}
        ipython.display.display(bundle, raw=True)
    else:
        print(lines.text)
