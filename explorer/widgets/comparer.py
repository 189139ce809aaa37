"""The widget for two pipelines. Its requests name a pair of stops, one on each rail."""

from contextlib import suppress
from functools import lru_cache
from html import escape
from typing import Any

import traitlets

from explorer.diagnostics import ExplorerError
from explorer.pipeline.comparison import Comparison, between
from explorer.pipeline.step import Step, source_step
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.pipelines import (
    measures_view,
    opening_of,
    pipelines_view,
    steps_at,
    story_of,
    times_view,
)
from explorer.views.rail import stop_names
from explorer.widgets import static
from explorer.widgets.requests import ANSWERS, reply_from
from explorer.widgets.shell import Shell, position_among

_between = lru_cache(maxsize=16)(between)  # the views cache by step


class Comparer(Shell):
    """`step` is a place on the rail of the first trace, and `step_b` on that of the second."""

    step_b = traitlets.Union([traitlets.Int(), traitlets.Unicode()]).tag(sync=True)
    first_requests = ("diff", "measures")

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        a, self.step_b = opening_of(comparison)
        super().__init__(comparison.a, a, pipelines=pipelines_view(comparison))

    @traitlets.validate("step", "step_b")
    def _position(self, proposal: Any) -> int:
        trace = self.comparison.a if proposal["trait"].name == "step" else self.comparison.b
        return position_among(stop_names(trace)[: len(trace) + 1], proposal["value"])

    def _first_answers(self, stop: Any) -> Json:
        return super()._first_answers([stop, self.step_b])

    def _answer(self, op: str, stop: Any, arguments: Json) -> Json:
        def work() -> Any:
            if own := {"measures": measures_view, "time": times_view}.get(op):
                return own(self.comparison, stop)
            step = self._step(stop)
            return ANSWERS[op](Trace(source_step(step.before), (step,)), step, **arguments)

        return reply_from(work)

    def _step(self, stops: list[int]) -> Step:
        return _between(*steps_at(self.comparison, stops))

    def static_html(self) -> str:
        comparison, stops = self.comparison, [int(self.step), int(self.step_b)]
        sides = zip("AB", (comparison.a, comparison.b), steps_at(comparison, stops), strict=True)
        parts = [_rail_html(*side) for side in sides]
        parts.append(f"<p>{escape(story_of(comparison).replace('`', ''))}</p>")
        with suppress(ExplorerError):  # one of the programs cannot be read
            ends = measures_view(comparison, [len(comparison.a), len(comparison.b)])["measures"]
            measures = (f"{m['label']} {' against '.join(m['texts'])}" for m in ends)
            parts.append(f"<p>At their ends: {escape(' · '.join(measures))}.</p>")
            parts.append(static.diff_html(self._step(stops), ("A", "B")))
        return static.framed(*parts)

    def __repr__(self) -> str:
        return repr(self.comparison)


def _rail_html(letter: str, trace: Trace, current: Step) -> str:
    def stop(step: Step) -> str:
        edge = "2px solid #0b63b6" if step is current else "1px solid #e1e5ea"
        look = f"display:inline-block;border:{edge};border-radius:6px;padding:2px 8px;margin:2px"
        sign = "■" if step is trace.source else "●" if step.changed else "○"
        return f'<span style="{look}">{sign} {escape(step.label)}</span>'

    stops = "".join(map(stop, (trace.source, *trace.steps[:100])))
    return f'<div style="margin-bottom:6px"><b>{letter}</b> {stops}</div>'
