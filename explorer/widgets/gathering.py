"""Working out the answers of a saved page, within a budget of size and of time."""

import json
import os
import time
from collections.abc import Hashable
from typing import Any

from explorer.diagnostics.progress import progress
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.widgets.packing import Parts, as_differences
from explorer.widgets.requests import answer
from explorer.widgets.saved import SAVED, Saver

BYTES = 500_000  # for each part of `SAVED`
SECONDS = 60.0  # for all of them
_MAIN_PARTS = ("changes", "layers")  # without which a step cannot be read, so they get more

_FAILED = "This view failed while the page was being saved. The notebook shows why."


def gathered(trace: Trace, stops: int) -> Json:
    """Each part may spend a share of the time that is left, so the last still get some."""
    answers, left_out, deadline = _Answers(trace), [], _worked() + SECONDS
    with progress("Saving the page", len(SAVED)) as begin:
        for part, save in SAVED.items():
            begin(part)
            room, share = (10 * BYTES, 1 / 2) if part in _MAIN_PARTS else (BYTES, 1 / 3)
            stop = answers.gather(save, stops, room, share * (deadline - _worked()))
            if stop is not None:
                left_out.append({"part": part, "stop": stop})
    requests, parts = [*answers.requests.values()], [*answers.parts.texts]
    return {"requests": requests, "parts": parts, "left_out": left_out}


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
