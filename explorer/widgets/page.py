"""The explorer as one HTML file: the same front end, with its requests answered in advance.

The script, the styles and the answers travel gzipped and in base 64, so nothing that a user wrote
is ever read as markup.
"""

import base64
import gzip
import json
import os
import secrets
import shutil
import time
from collections.abc import Hashable
from html import escape
from pathlib import Path
from typing import Any

from explorer.diagnostics import ExplorerError
from explorer.diagnostics.progress import progress
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.rail import rail_view
from explorer.views.wording import one_line
from explorer.widgets.assets import script, styles
from explorer.widgets.packing import Parts, as_differences
from explorer.widgets.requests import answer
from explorer.widgets.saved import SAVED, Saver

# What each part of `SAVED` may spend. Those without which a step cannot be read get more.
BYTES, SECONDS, MAIN_SHARE = 500_000, 5.0, 10
SMALL_SHARE = 4  # of the time, for a program that is small enough to be saved whole

_FAILED = "This view failed while the page was being saved. The notebook shows why."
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


class _BudgetSpent(Exception):
    pass


def _worked() -> float:
    """Processor time, Graphviz's included, so that a busy machine saves what an idle one does."""
    times = os.times()
    return time.thread_time() + times.children_user + times.children_system


class _Answers:
    """Requests, each with the number of the part that is its reply."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._known: dict[Hashable, tuple[int, Any]] = {}
        self.requests: dict[Hashable, tuple[str, int, Json, int]] = {}
        self.parts = Parts()

    def gather(self, save: Saver, stops: int, room: int, seconds: float) -> int | None:
        """Save one part at every stop. Returns the stop at which its budget ran out, if it did."""
        most, deadline = self.parts.bytes + room, _worked() + seconds

        def ask(op: str, /, depends_on: Hashable = None, **arguments: Any) -> Any:
            request = op, stop, json.dumps(arguments, sort_keys=True)
            key = (op, depends_on) if depends_on else request
            if key not in self._known:
                if self.parts.bytes > most or _worked() > deadline:
                    raise _BudgetSpent
                self._known[key] = self._keep(op, stop, arguments)
            number, result = self._known[key]
            self.requests[request] = op, stop, arguments, number
            return result

        for stop in range(stops):
            try:
                save(ask, self._trace, stop)
            except _BudgetSpent:
                return stop
        return None

    def _keep(self, op: str, stop: int, arguments: Json) -> tuple[int, Any]:
        """The number of the reply, and its result."""
        reply = answer(self._trace, op, stop, arguments)
        if reply.get("error") == "Interrupted.":
            raise KeyboardInterrupt
        if reply.get("error", "").startswith("Traceback"):  # which names this machine's files
            reply = {"error": _FAILED}
        result = reply.get("result")
        if op == "loops" and result and "moments" in result:
            reply = {"result": result | {"moments": as_differences(result["moments"])}}
        return self.parts.add(reply), result


def page_html(trace: Trace, step: int | None = None, pane: str | None = None) -> str:
    """The page opens at `step`. With `pane`, it shows that pane alone."""
    rail, answers, left_out = rail_view(trace), _Answers(trace), []
    with progress("Saving the page", len(SAVED)) as begin:
        for part, save in SAVED.items():
            begin(part)
            share = MAIN_SHARE if part in ("changes", "layers") else 1
            seconds = SECONDS * (share if rail["large"] else max(share, SMALL_SHARE))
            stop = answers.gather(save, len(rail["stops"]), share * BYTES, seconds)
            if stop is not None:
                left_out.append({"part": part, "stop": stop})
    if step is None:
        step = len(trace) if trace.failure or len(trace) == 1 else 0
    first = {"stop": step, "answers": {}}
    contents = {
        "script": script("page.js"),
        "styles": styles(),
        "step": step,
        "setup": {"rail": rail, "pane": pane, "readonly": True, "first": first},
        "requests": [*answers.requests.values()],
        "parts": [*answers.parts.texts],
        "left_out": left_out,
    }
    packed = base64.b64encode(gzip.compress(json.dumps(contents).encode(), mtime=0)).decode()
    title = escape(one_line(rail["title"], 100))
    return _PAGE.format(policy=_POLICY, title=title, contents=packed)


def save(trace: Trace, path: str | os.PathLike[str]) -> None:
    """The new file takes the place of an old one only once it is whole."""
    if not isinstance(path, str | os.PathLike):
        hint = 'Write trace.save("explorer.html"), for example.'
        raise ExplorerError(f"A page is saved to a path, but this is {path!r}.", hint=hint)
    try:
        target = Path(path).expanduser().resolve()
        if target.exists() and not target.is_file():
            raise OSError("It is not a file")
        draft = target.with_name(f".{secrets.token_hex(6)}.html")
        file = draft.open("x", encoding="utf-8")  # first, so that a bad path fails at once
        try:
            with file:
                file.write(page_html(trace))
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ExplorerError(f"Cannot save the page as {os.fspath(path)!r}. {reason}.") from None
