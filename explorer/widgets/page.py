"""The explorer as one HTML file: the same front end, with its requests answered in advance.

The script, the styles and the answers travel gzipped and in base 64, so nothing that a user wrote
is ever read as markup.
"""

import base64
import gzip
import json
import os
from html import escape

from explorer.diagnostics import ExplorerError
from explorer.pipeline.saving import saving
from explorer.pipeline.trace import Trace
from explorer.views.rail import opening_stop, rail_view
from explorer.views.wording import one_line
from explorer.widgets.assets import script, styles
from explorer.widgets.gathering import gathered

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; img-src data:"
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title} · explorer</title>
<body class="xp-saved-page">
<noscript>This page needs JavaScript.</noscript>
<script type="application/gzip" id="contents">{contents}</script>
<script type="module">
const bytes = Uint8Array.from(atob(document.getElementById("contents").text), (c) => c.charCodeAt(0));
const contents = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
await import(URL.createObjectURL(new Blob([contents.script], {{ type: "text/javascript" }})));
dispatchEvent(new CustomEvent("xp-unpacked", {{ detail: contents }}));
</script>
"""  # noqa: E501


def page_html(trace: Trace, step: int | None = None, pane: str | None = None) -> str:
    """The page opens at `step`. With `pane`, it shows that pane alone."""
    rail, step = rail_view(trace), opening_stop(trace) if step is None else step
    first = {"stop": step, "answers": {}}
    contents = {
        "script": script("page.js"),
        "styles": styles(),
        "step": step,
        "setup": {"rail": rail, "pane": pane, "readonly": True, "first": first},
        **gathered(trace, len(rail["stops"])),
    }
    packed = base64.b64encode(gzip.compress(json.dumps(contents).encode(), mtime=0)).decode()
    title = escape(one_line(rail["title"], 100))
    return _PAGE.format(policy=_POLICY, title=title, contents=packed)


def save(trace: Trace, path: str | os.PathLike[str]) -> None:
    if not isinstance(path, str | os.PathLike):
        hint = 'Write trace.save("explorer.html"), for example.'
        raise ExplorerError(f"A page is saved to a path, but this is {path!r}.", hint=hint)
    with saving(path, "the page") as file:
        file.write(page_html(trace).encode())
