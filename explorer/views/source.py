"""The user's own text, with the key of what each line defines."""

from dataclasses import dataclass
from functools import lru_cache
from textwrap import dedent

from explorer.diagnostics import Span
from explorer.pipeline.lineage.census import Census, Ref
from explorer.pipeline.lineage.threads import Lineage, lineage_of
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.keys import key_of_item
from explorer.views.listing import is_detail, is_main, lines_of
from explorer.views.wording import one_line

PAGE = 300
WIDEST = 400  # characters; a line may spell out a whole tensor


@dataclass(frozen=True)
class SourceText:
    """`rows[0]` is line `first`. A program that was built, not written, is printed instead."""

    rows: list[str]
    first: int
    lines: dict[Ref, int]
    is_printed: bool = False


def source_view(trace: Trace, _step: object, page: int = 0) -> Json:
    """One page of lines. Those whose values did not survive say at which stop they went."""
    lineage = lineage_of(trace)
    census = lineage.censuses[0]
    text = source_text(census)
    first = text.first + page * PAGE
    rows = text.rows[page * PAGE : (page + 1) * PAGE]

    # Of the calls nested on one line, the last is the outermost. Of statements, the first is.
    defined: dict[int, Ref] = {}
    for ref, line in text.lines.items():
        item = census.items[ref]
        if item.node and (item.kind == "value" or line not in defined):
            defined[line] = ref

    def row(number: int, words: str) -> Json:
        found: Json = {"number": number, "text": one_line(words.expandtabs(4), WIDEST)}
        if ref := defined.get(number):
            found["key"] = key_of_item(census.module, census.items[ref])
            found["gone"] = _end_of(lineage, ref) if census.items[ref].kind == "value" else None
        return found

    return {
        "rows": [row(number, words) for number, words in enumerate(rows, first)],
        "printed": text.is_printed,
        "first": text.first,
        "total": len(text.rows),
        "page": PAGE,
    }


@lru_cache(maxsize=8)
def source_text(census: Census) -> SourceText:
    spans = {ref: item.span for ref, item in census.items.items() if item.span}
    return _written(census, spans) if spans else _printed(census)


def lines_of_origins(lineage: Lineage, origins: list[Ref]) -> list[int]:
    lines = source_text(lineage.censuses[0]).lines
    return [*dict.fromkeys(lines[origin] for origin in origins if origin in lines)]


def _written(census: Census, spans: dict[Ref, Span]) -> SourceText:
    """Functions from several cells have several texts. This is the one that holds `main`."""
    main = (span for ref, span in spans.items() if census.items[ref].function == "main")
    source = next(main, next(iter(spans.values()))).source
    spans = {ref: span for ref, span in spans.items() if span.source.text == source.text}
    first, last = min(s.line for s in spans.values()), max(s.end_line for s in spans.values())
    while first > 1 and source.lines[first - 2].lstrip().startswith("@"):
        first -= 1
    rows = dedent("\n".join(source.lines[first - 1 : last])).split("\n")
    return SourceText(rows, first, {ref: span.line for ref, span in spans.items()})


def _printed(census: Census) -> SourceText:
    rows: list[str] = []
    lines: dict[Ref, int] = {}
    for name in census.module:
        for line in lines_of(census.module, name):
            if not is_detail(line):
                shown = "".join(token.text for token in line.tokens if not token.fold)
                rows.append("    " * line.indent + shown)
                nodes = (line.node, *line.merged) if is_main(line) else ()
                lines |= {node: len(rows) for node in nodes if node and node in census.items}
    return SourceText(rows, 1, lines, is_printed=True)


def _end_of(lineage: Lineage, ref: Ref) -> Json | None:
    """The stop at which a value was merged into another or removed, unless it lives on."""
    for stop, links in enumerate(lineage.links):
        if ref in links.merged:
            return {"stop": stop, "kind": "replaced"}
        if ref not in links.after.items:
            if ref not in links.children:
                return {"stop": stop, "kind": "removed"}
            ref = links.children[ref][0]
    return None
