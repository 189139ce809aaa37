"""What a student is told: a card in a notebook, and the same words as text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal, TypeAlias

from explorer.diagnostics.surrogates import escaping
from explorer.ir.module import Module
from explorer.pipeline.trace import Trace

Status: TypeAlias = Literal["correct", "wrong", "not attempted"]

# The tints are translucent and the text has no colour of its own, so the card suits any theme.
_LOOKS = {
    "correct": ("✓", "Correct", "#1a8a5a", "rgba(26,138,90,0.08)"),
    "wrong": ("✗", "Not right yet", "#d9432f", "rgba(217,67,47,0.07)"),
    "not attempted": ("○", "Not attempted", "#7b8696", "rgba(123,134,150,0.09)"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """The outcome of one check. It is true if the answer is correct.

    `trace` is the counterexample, if there is one, and `inputs` are arguments that show the
    fault in it. `detail` is preformatted text, such as a line of source.
    """

    status: Status
    message: str
    detail: str = ""
    trace: Trace | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""
    hint: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "correct"

    def __bool__(self) -> bool:
        return self.ok

    @escaping
    def __repr__(self) -> str:
        sign, words, _, _ = _LOOKS[self.status]
        return "\n".join(filter(None, [f"{sign} {words}: {self.title}", self.message, self.detail]))

    @escaping
    def __str__(self) -> str:
        """With the counterexample's program, which a notebook shows in the widget instead."""
        program = [] if self.trace is None else ["The program:", _text(self.trace.source.after)]
        hint = [f"Hint: {self.hint}"] if self.hint else []
        return "\n".join([repr(self), *program, *hint])

    @escaping
    def _repr_html_(self) -> str:
        """Inline styles only, which an untrusted notebook keeps."""
        sign, words, colour, tint = _LOOKS[self.status]
        heading = f'<b style="color:{colour};margin-right:10px">{sign} {words}</b>'
        parts = [
            f'<div style="font-size:15px">{heading} <b>{_prose(self.title)}</b></div>',
            f'<div style="margin-top:4px">{_prose(self.message)}</div>',
        ]
        if self.detail:
            look = "margin:8px 0 0;padding:8px 10px;font-size:12px;white-space:pre-wrap"
            paper = "border-radius:4px;background-color:rgba(123,134,150,0.12)"
            parts.append(f'<pre style="{look};{paper}">{escape(self.detail)}</pre>')
        if self.hint:
            summary = '<summary style="cursor:pointer">Hint</summary>'
            parts.append(f'<details style="margin-top:6px">{summary}{_prose(self.hint)}</details>')
        card = f"border-left:4px solid {colour};border-radius:6px;background-color:{tint}"
        text = "padding:10px 14px;margin:4px 0;font-size:14px;line-height:1.5"
        return f'<div class="xp-exercise" style="{card};{text}">{"".join(parts)}</div>'

    def _ipython_display_(self) -> None:
        from IPython.display import display

        card = {"text/html": self._repr_html_(), "text/plain": str(self)}
        display(card, raw=True)  # type: ignore[no-untyped-call]
        if self.trace is not None:
            widget = self.trace.widget(inputs=dict(self.inputs) or None)
            widget.step = len(self.trace)
            widget._ipython_display_()


def _text(module: Module) -> str:
    """As it was written, if that is known, so that the lines have the numbers in the message."""
    for graph in module.graphs.values():
        if graph.span and graph.span.source.name == "<script>":
            return graph.span.source.text.rstrip()
    return repr(module)


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
