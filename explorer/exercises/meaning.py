"""Whether a trace keeps the meaning of its source, in words for a student."""

from collections.abc import Sequence
from typing import Any

from explorer.exercises.verdict import Verdict
from explorer.pipeline.trace import Trace
from explorer.pipeline.verify import Report, verify


def verified(trace: Trace, arrays: Sequence[Any] = (), effort: float = 1, seed: int = 0) -> Report:
    """The interpreter is quicker than LLVM for tiny graphs, and enough to judge a graph pass."""
    if not trace.last.after.kernels.keys() - trace.source.after.kernels.keys():
        report = verify(trace, arrays, effort=effort, seed=seed, compiles=False)
        if report.ok or report.finding:
            return report
    return verify(trace, arrays, seed=seed)


def objection(trace: Trace, report: Report, lead: str) -> Verdict | None:
    """None if all is well. Otherwise `lead` begins the message."""
    if report.ok:
        return None
    if (finding := report.finding) is None:
        reason = next(verdict.reason for verdict in (report.source, *report) if not verdict.ok)
        return Verdict("wrong", f"The result could not be checked. {reason}", trace=trace)
    is_nameless = finding.kind == "effect" or finding.binding == "_"  # a print, or an assertion
    where = "" if is_nameless else finding.where
    message = " ".join(filter(None, [lead, finding.message, where]))
    given = ["With these inputs:", *finding.input_lines] if finding.inputs else []
    detail = "\n".join(filter(None, [finding.span.excerpt() if finding.span else "", *given]))
    return Verdict("wrong", message, detail, trace, finding.inputs)
