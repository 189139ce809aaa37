"""What `trace.verify()` returns."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from explorer.diagnostics import ExplorerError, Span, did_you_mean
from explorer.diagnostics.surrogates import escaping
from explorer.diagnostics.wording import counted
from explorer.ir.identity import NodeId
from explorer.pipeline.step import Step

Status: TypeAlias = Literal[
    "reference", "identical", "matches", "unchanged", "wrong", "still wrong", "not checked"
]
SIGNS = {"identical": "✓", "matches": "✓", "wrong": "✗", "still wrong": "✗", "not checked": "?"}
_COLOURS = {"✓": "#1a8a5a", "✗": "#d9432f", "?": "#b07000"}


@dataclass(frozen=True, eq=False)
class Finding:
    """What is wrong with a step, where it first shows, and inputs to the source that show it.

    `kind` is "value", "effect", "error", "aliasing", "signature" or "hazard".
    """

    kind: str
    message: str
    entry: str
    binding: str | None = None
    span: Span | None = None
    detail: str = ""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    node: NodeId | None = None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def where(self) -> str:
        if self.binding is None:
            return ""
        lead = "The first binding that differs is" if self.node else "Look at"
        line = f", from {self.span.place}" if self.span else ""
        return f"{lead} `{self.binding}`{line}."

    @property
    def input_lines(self) -> list[str]:
        return [f"{name} = {_shown(value, len(name) + 3)}" for name, value in self.inputs.items()]

    @escaping
    def __str__(self) -> str:
        parts = [self.message, self.where, self.span and self.span.excerpt(), self.detail]
        if self.inputs:
            sizes = ", ".join(f"{name} = {size}" for name, size in self.sizes.items())
            parts.append(f"An input of `{self.entry}` that shows it{sizes and f' ({sizes})'}:")
            parts += ["  " + line.replace("\n", "\n  ") for line in self.input_lines]
        return "\n".join(part for part in parts if part)


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """`max_error` is the largest difference on ordinary inputs, relative to the largest value.

    `engines` says what ran the step, `runs` how often, and `reason` explains the status.
    """

    step: Step
    status: Status
    reason: str = ""
    finding: Finding | None = None
    max_error: float | None = None
    engines: tuple[str, ...] = ()
    runs: int = 0

    @property
    def ok(self) -> bool:
        return self.status in ("reference", "identical", "matches", "unchanged")

    @property
    def remark(self) -> str:
        error = f", largest error {self.max_error:.1e}" if self.max_error else ""
        ran = f"{counted(self.runs, 'run')}, {' and '.join(self.engines)}{error}"
        return self.reason or (ran if self.runs and self.ok else "")

    def __repr__(self) -> str:
        return f"<Verdict {self.step.name}: {self.status}>"


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """One verdict for each step, as `report[i]` or `report[name]`; `source` is the source's own.

    It is `ok`, and true, only if every step was checked and none is wrong.
    """

    source: Verdict
    verdicts: tuple[Verdict, ...]
    cases: tuple[str, ...] = ()  # a few words on each input that was tried
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in (self.source, *self))

    @property
    def first_wrong(self) -> Step | None:
        return next((v.step for v in (self.source, *self) if v.finding), None)

    @property
    def finding(self) -> Finding | None:
        """What is wrong with `first_wrong`."""
        return next((v.finding for v in (self.source, *self) if v.finding), None)

    @property
    def headline(self) -> str:
        counts = Counter(verdict.status for verdict in self)
        if self.source.finding:
            return "The source itself is faulty."
        if self.first_wrong:
            number = [verdict.step for verdict in self].index(self.first_wrong) + 1
            return f"{self.first_wrong.name} (step {number}) is wrong."
        if not self.ok:
            if not counts["not checked"]:
                return "No fault was found, but the source could not be checked."
            unchecked = f"{counts['not checked']} of {counted(len(self), 'step')}"
            return f"No fault was found, but {unchecked} could not be checked."
        return f"Every step agrees with the reference, on {counted(len(self.cases), 'input')}."

    def __bool__(self) -> bool:
        return self.ok

    def __len__(self) -> int:
        return len(self.verdicts)

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.verdicts)

    def __getitem__(self, key: int | str | Step) -> Verdict:
        if isinstance(key, int) and -len(self) <= key < len(self):
            return self.verdicts[key]
        for verdict in (*self, self.source):
            if key in (verdict.step, verdict.step.name, verdict.step.label):
                return verdict
        hint = did_you_mean(str(key), (verdict.step.name for verdict in self))
        raise ExplorerError(f"The report has no step {key!r}.", hint=hint)

    @escaping
    def __repr__(self) -> str:
        width = max(len(verdict.step.name) for verdict in (self.source, *self))
        rows = [
            f"{SIGNS.get(v.status, ' ')} {v.step.name:{width}}  {v.status:11}  {v.remark}".rstrip()
            for v in (self.source, *self)
        ]
        finding = [str(self.finding)] if self.finding else []
        return "\n".join([self.headline, *finding, "", *rows, *self.notes])

    @escaping
    def _repr_html_(self) -> str:
        """Inline styles only, which an untrusted notebook keeps."""

        def cell(text: str, style: str = "") -> str:
            return f'<td style="text-align:left;{style}">{html.escape(text)}</td>'

        def row(verdict: Verdict) -> str:
            sign = SIGNS.get(verdict.status, "")
            style = f"color:{_COLOURS[sign]};font-weight:600" if sign else "opacity:.7"
            status = cell(f"{sign} {verdict.status}", f"white-space:nowrap;{style}")
            return f"<tr>{cell(verdict.step.name)}{status}{cell(verdict.remark)}</tr>"

        sign = "✓" if self.ok else "✗" if self.finding else "?"
        parts = [
            f'<p><b style="color:{_COLOURS[sign]}">{sign} {html.escape(self.headline)}</b></p>'
        ]
        if self.finding:
            parts.append(f'<pre style="margin:0 0 1em">{html.escape(str(self.finding))}</pre>')
        rows = "".join(map(row, (self.source, *self)))
        parts.append(f'<table style="margin-left:0;table-layout:auto">{rows}</table>')
        parts += [f"<p>{html.escape(note)}</p>" for note in self.notes]
        if self.cases:
            items = "".join(f"<li>{html.escape(case)}</li>" for case in self.cases)
            parts.append(f"<details><summary>The inputs tried</summary><ol>{items}</ol></details>")
        return "".join(parts)


def _shown(value: Any, indent: int) -> str:
    if not isinstance(value, np.ndarray):
        return str(value)
    kind = f"  # {value.dtype.name}{value.shape}"
    others = np.argwhere(value != 1)
    if value.size > 12 and len(others) <= 4:  # as shrinking leaves them
        odd = ", ".join(f"{value[tuple(at)]!s} at {at.tolist()}" for at in others)
        return f"all ones{odd and f', but {odd}'}{kind}"
    text = np.array2string(value, separator=", ", threshold=64, edgeitems=2, prefix=" " * indent)
    return re.sub(r"\n+", "\n", text) + kind
