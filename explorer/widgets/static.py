"""The picture that a saved notebook keeps.

An untrusted notebook loses style sheets and inline SVG. So this is tables with inline styles on
a light card of its own, and the graph is an image.
"""

import base64
from collections.abc import Iterable
from html import escape

from explorer.diagnostics.surrogates import escaping
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.diff import diff_view
from explorer.views.graph import visible_graph
from explorer.views.graph.drawing import draw
from explorer.views.graph.layout import LayoutError, lay_out
from explorer.views.graph.overlay import Graph
from explorer.views.listing import Token
from explorer.views.printed import printed_text
from explorer.views.rail import is_large
from explorer.views.remarks import remarks_view
from explorer.views.shapes.table import shapes_view
from explorer.widgets.assets import graph_styles

ROWS, REMARKS = 60, 10

_DIM = "color:#687383"
_MONO = "font-family:monospace;font-size:12px;white-space:pre-wrap"
_CELL = "text-align:left;vertical-align:top;padding:2px 10px;color:#1b2430"
_ROLES = {
    "code": "font-family:monospace",
    "comment": _DIM,
    "fold": _DIM,
    "keyword": "color:#6b3fa0",
    "operator": "font-weight:600",
    "string": "color:#2b6a5c",
    "symbol": "color:#0b63b6",
}
_SIDES = {"before": ("−", "#fdf2e5", "#f9d9b0"), "after": ("+", "#eaf3fc", "#c9e0f7")}


@escaping
def framed(*parts: str) -> str:
    card = "border:1px solid #cdd3db;border-radius:8px;padding:12px 16px;font-size:13px"
    colours = "background-color:#fff;color:#1b2430"
    return f'<div class="xp-static" style="{card};{colours}">{"".join(parts)}</div>'


def trace_html(trace: Trace) -> str:
    """Every step's summary, and the first step that changed anything in full.

    Of a large program it is the step that the widget opens on, which has been worked out anyway.
    """
    step = next((step for step in trace if step.changed), trace.source)
    if len(trace) > 1 and is_large(trace.source):
        step = trace.source

    def stop(other: Step) -> str:
        edge = "#0b63b6" if other is step else "#e1e5ea"
        look = f"display:inline-block;border:1px solid {edge};border-radius:6px;padding:3px 9px"
        label = f"{'●' if other.changed else '○'} <b>{escape(other.label)}</b>"
        return f'<span style="{look};margin:0 5px 5px 0">{label} {_dim(other.summary)}</span>'

    beside = "display:inline-block;vertical-align:top;margin-right:16px;max-width:100%"
    return framed(
        f"<div>{''.join(map(stop, trace.steps[:100]))}</div>",
        _paragraph(f"<b>Stopped:</b> {escape(trace.failure.message)}") if trace.failure else "",
        _paragraph(f'<b style="font-size:16px">{escape(step.title)}</b> {_dim(step.purpose)}'),
        f'<div style="{beside}">{diff_html(step)}{remarks_html(step)}</div>',
        f'<div style="{beside}">{graph_html(step)}</div>',
        _paragraph(_dim("A saved picture. Run the cell to step through the passes.")),
    )


def note_html(text: str) -> str:
    return _paragraph(_dim(text))


def diff_html(step: Step, titles: tuple[str, str] = ("Before", "After")) -> str:
    if not step.readable:
        text = "\n".join(printed_text(step).splitlines()[:ROWS]) or "No change."
        return _paragraph(f'<span style="{_MONO}">{escape(text)}</span>')
    opened = [section for section in diff_view(step)["sections"] if "rows" in section]
    rows = [row for section in opened for row in section["rows"]][:ROWS]
    sides = ("before", "after") if step.changed else ("after",)

    def cell(row: Json, side: str) -> str:
        if row[side] is None:
            return _cell("", "#f6f8fa")
        sign, paper, mark = (" ", "#fff", "") if row["status"] == "same" else _SIDES[side]
        text = f"{sign} {'  ' * row[side]['indent']}{_tokens(row[side]['tokens'], mark)}"
        return _cell(f'<span style="{_MONO}">{text}</span>', paper)

    heading = [_cell(f"<b>{title}</b>") for title in (titles if step.changed else ["Program"])]
    more = sum(section["total"] for section in opened) - len(rows)
    table = _table([heading, *([cell(row, side) for side in sides] for row in rows)])
    count = "many" if any("provisional" in section for section in opened) else f"{more:,}"
    return table + _paragraph(_dim(f"and {count} more lines")) * bool(more)


def remarks_html(step: Step) -> str:
    if not step.remarks:
        return ""
    view = remarks_view(step)
    items = [
        _paragraph(f"{item['number']}. <b>{_tokens(item['title'])}</b>. {_tokens(item['reason'])}")
        for item in view["items"][:REMARKS]
    ]
    more = view["total"] - len(items)
    return "".join(items) + _paragraph(_dim(f"and {more:,} more remarks")) * bool(more)


def graph_svg(graph: Graph) -> str:
    return draw(graph, lay_out(graph), graph_styles())


def graph_html(step: Step) -> str:
    graph = visible_graph(step) if step.readable else None
    if graph is None:
        return ""
    try:
        data = base64.b64encode(graph_svg(graph).encode()).decode()
    except LayoutError as error:
        return _paragraph(_dim(error.message))
    source = f"data:image/svg+xml;base64,{data}"
    return f'<img alt="Dataflow graph" style="max-width:100%;max-height:640px" src="{source}">'


def shapes_html(step: Step) -> str:
    view = shapes_view(step)
    rows = [
        [
            _cell(f'<span style="{_MONO}">{part}</span>')
            for part in (_tokens(row["tokens"]), escape(row["text"]))
        ]
        for row in view["rows"][:ROWS]
    ]
    constraints = (
        _paragraph(f"<b>{_tokens(item['claim'])}</b> {_tokens(item['cause'])}")
        for item in view["constraints"][:REMARKS]
    )
    return _table([[_cell("<b>Binding</b>"), _cell("<b>Shape</b>")], *rows]) + "".join(constraints)


def _tokens(tokens: Iterable[Token], mark: str = "") -> str:
    def span(token: Token) -> str:
        look = (
            f"background-color:{mark};font-weight:600" if token.changed else _ROLES.get(token.role)
        )
        return f'<span style="{look}">{escape(token.text)}</span>' if look else escape(token.text)

    return "".join(map(span, tokens))


def _table(rows: list[list[str]]) -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f'<table style="border-collapse:collapse;table-layout:auto;margin:0">{body}</table>'


def _cell(html: str, paper: str = "#fff") -> str:
    return f'<td style="{_CELL};background-color:{paper}">{html}</td>'


def _paragraph(html: str) -> str:
    return f'<div style="margin:8px 0">{html}</div>'


def _dim(text: str) -> str:
    return f'<span style="{_DIM}">{escape(text)}</span>'
