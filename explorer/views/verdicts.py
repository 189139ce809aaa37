"""A trace's latest verification, for the rail and the table of checks."""

from collections.abc import Mapping
from typing import Any

from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.pipeline.verify import Finding, Verdict, latest_report
from explorer.pipeline.verify.signatures import entries_of
from explorer.pipeline.verify.suite import param_names
from explorer.views import Json
from explorer.views.keys import keys_of
from explorer.views.remarks import prose


def verify_view(
    trace: Trace, step: Step, seed: int = 0, given: Mapping[str, Any] | None = None
) -> Json | None:
    """Given inputs are used if they are complete. Otherwise all are made up."""
    arrays, entry = [], None
    if given:
        entry = entries_of(trace.source.after)[0]
        names = param_names(trace.source.after, entry)
        arrays = [given[name] for name in names] if given.keys() >= set(names) else []
    trace.verify(*arrays, seed=seed, entry=entry if arrays else None)
    return verdicts_view(trace)


def verdicts_view(trace: Trace, step: Step | None = None) -> Json | None:
    """There is one verdict for each stop, from the source to the last pass."""
    if (report := latest_report(trace)) is None:
        return None
    return {
        "ok": report.ok,
        "headline": report.headline,
        "cases": len(report.cases),
        "notes": [prose(note) for note in report.notes],
        "verdicts": [_verdict(verdict) for verdict in (report.source, *report)],
    }


def error_text(error: float | None) -> str:
    return f"{error:.1e}".replace("e-0", "e-").replace("e+0", "e") if error else "0"


def _verdict(verdict: Verdict) -> Json:
    return {
        "status": verdict.status,
        "reason": prose(verdict.reason),
        "words": verdict.remark.replace("`", ""),
        "error": error_text(verdict.max_error) if verdict.runs else None,
        "engines": [*verdict.engines],
        "finding": verdict.finding and _finding(verdict.finding, verdict.step),
    }


def _finding(finding: Finding, step: Step) -> Json:
    # A binding that the pass removed is found only in the program before.
    places = (keys_of(module, name) for module in (step.after, step.before) for name in module)
    key = next((keys.nodes[finding.node] for keys in places if finding.node in keys.nodes), None)
    return {
        "message": prose(finding.message),
        "detail": prose(finding.detail),
        "binding": finding.binding,
        "differs": finding.node is not None,
        "place": finding.span and finding.span.place,
        "key": key or finding.entry,
        "sizes": dict(finding.sizes),
        "inputs": finding.input_lines[:8],
    }
