"""Checking every step of a trace against the reference interpreter's run of the source.

cases, suite         the inputs to try, and the reference's run of each
observe, engines     running a program, with its effects recorded or replayed
rounding, tolerance  how far each element may stray
reference            whether one run agrees with another
signatures, hazards  faults that need no comparison
findings             a fault's small input (shrink) and first wrong binding (blame)
verifier, report     the verdicts
"""

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakKeyDictionary, WeakSet

from explorer.diagnostics import ExplorerError
from explorer.pipeline.inputs import check_size_table, check_sizes
from explorer.pipeline.verify.report import Finding, Report, Verdict
from explorer.pipeline.verify.signatures import entries_of
from explorer.pipeline.verify.verifier import Verifier

if TYPE_CHECKING:
    from explorer.pipeline.trace import Trace

__all__ = ["Finding", "Report", "Verdict", "latest_report", "verify", "watchers"]

_MOST_EFFORT = 1e12  # as good as no limit, and the budgets stay finite


class Watcher(Protocol):
    def on_verified(self, trace: "Trace") -> None: ...


watchers: WeakSet[Watcher] = WeakSet()  # the widgets, which mark their rails
_LATEST: WeakKeyDictionary["Trace", Report] = WeakKeyDictionary()


def verify(
    trace: "Trace",
    arrays: Sequence[Any] = (),
    *,
    entry: str | None = None,
    seed: int = 0,
    sizes: Mapping[str, int] | None = None,
    effort: float = 1,
    compiles: bool = True,
) -> Report:
    if not isinstance(seed, Integral) or seed < 0:
        raise ExplorerError(f"`seed` must be an integer from 0 up, but is {seed!r}.")
    if not isinstance(effort, Real) or not effort > 0:
        raise ExplorerError(f"`effort` must be a positive number, but is {effort!r}.")
    if not isinstance(entry, str | None):
        raise ExplorerError(
            f"`entry` must be the name of a function, but is {reprlib.repr(entry)}."
        )
    if sizes is not None:
        check_size_table(sizes)
    if sizes and trace.source.readable:
        source = trace.source.after
        check_sizes(source, [source.entry(entry)] if entry else entries_of(source), sizes)
    pinned = {name: int(size) for name, size in (sizes or {}).items() if isinstance(size, Integral)}
    effort = float(min(effort, _MOST_EFFORT))
    verifier = Verifier(trace, arrays, entry, int(seed), pinned, effort, compiles)
    report = _LATEST[trace] = verifier.report()
    for watcher in [*watchers]:
        watcher.on_verified(trace)
    return report


def latest_report(trace: "Trace") -> Report | None:
    return _LATEST.get(trace)
