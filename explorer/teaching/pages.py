"""The HTML of an exported course. nbconvert renders the cells, and these are the pages around."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from explorer.exercises.exercise import BLANK

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<link rel="stylesheet" href="{root}course.css">
<title>{title} · explorer</title>
<script>
addEventListener("message", ({{ source, data }}) => {{
  for (const frame of document.querySelectorAll("iframe.stepper"))
    if (frame.contentWindow === source && data.explorerHeight)
      frame.style.height = `${{data.explorerHeight + 1}}px`;
}});
</script>
<nav class="top"><a class="home" href="{root}index.html">explorer</a><span>{where}</span></nav>
<main>{body}</main>
"""


class Lesson(NamedTuple):
    """`question` is HTML."""

    url: str
    title: str
    question: str


def styles() -> str:
    return Path(__file__).with_name("course.css").read_text(encoding="utf-8")


@cache
def _exporter() -> Any:
    without = {f"exclude_{x}": True for x in ("input_prompt", "output_prompt", "anchor_links")}
    return HTMLExporter(template_name="basic", **without)  # type: ignore[no-untyped-call]


def notebook_body(notebook: Any) -> BeautifulSoup:
    body = BeautifulSoup(_exporter().from_notebook_node(notebook)[0], "html.parser")
    for heading in body.select(".text_cell :is(h1, h2, h3, h4)"):  # as git hosts name them
        heading["id"] = re.sub(r"[^\w-]", "", heading.get_text().lower().replace(" ", "-"))
    for answer in body.select(".celltag_reveal .output_wrapper"):
        fold = answer.wrap(body.new_tag("details", attrs={"class": "reveal"}))
        fold.insert(0, body.new_tag("summary", string="Show the answer"))
    for words in body.find_all(string=BLANK.message):
        words.replace_with("To have your answer checked, open this lesson in Jupyter.")
    return body


def markdown_body(text: str) -> BeautifulSoup:
    v4: Any = nbformat.v4
    return notebook_body(v4.new_notebook(cells=[v4.new_markdown_cell(text)]))


def source_body(text: str, name: str) -> str:
    formatter = HtmlFormatter(linenos="inline", lineanchors="L", cssclass="highlight source")
    return f'<h1 class="file">{escape(name)}</h1>{highlight(text, PythonLexer(), formatter)}'


def summary(notebook: Any, url: str, name: str) -> Lesson:
    """The first heading, and the paragraph that follows it."""
    texts = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    body = markdown_body(next(texts, ""))
    title, question = body.select_one("h1"), body.select_one("p")
    for link in body.select("a, img"):
        link.unwrap()
    words = question.decode_contents() if question else ""
    return Lesson(url, title.get_text() if title else name, words)


def index(lessons: Sequence[Lesson]) -> str:
    cards = "".join(
        f'<li><a href="{one.url}"><b>{escape(one.title)}</b><span>{one.question}</span></a></li>'
        for one in lessons
    )
    body = (
        '<header class="welcome"><h1>A tensor compiler, pass by pass</h1>'
        "<p>Every explorer on these pages works: click a pass, or step with the arrow keys. "
        "To do the exercises, run <code>explorer lab</code>.</p></header>"
        f'<ol class="lessons">{cards}</ol>'
    )
    return _PAGE.format(root="", title="The course", where="", body=body)


def lesson(body: str, lessons: Sequence[Lesson], number: int) -> str:
    def link(to: int, relation: str, words: str) -> str:
        if to not in range(len(lessons)):
            return "<span></span>"
        url, title, _ = lessons[to]
        return f'<a rel="{relation}" href="{url}"><small>{words}</small>{escape(title)}</a>'

    def dot(other: Lesson) -> str:
        current = ' aria-current="page"' * (other is lessons[number])
        return f'<a class="dot" href="{other.url}" title="{escape(other.title)}"{current}></a>'

    turns = link(number - 1, "prev", "← Previous") + link(number + 1, "next", "Next →")
    body = f'{body}<nav class="turns">{turns}</nav>'
    title, where = escape(lessons[number].title), "".join(map(dot, lessons))
    return _PAGE.format(root="", title=title, where=where, body=body)


def reference(body: str, name: str, root: str) -> str:
    return _PAGE.format(root=root, title=escape(name), where="Reference", body=body)
