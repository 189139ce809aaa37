"""How long work says where it is.

    with progress("Verifying", len(steps)) as begin:
        for step in steps:
            begin(step.name)

Reporting only writes to a record. A thread reads it a few times a second, so work that ends
quickly shows nothing, and work that is stuck in one long call still shows that it is alive.
An interruption is an ordinary KeyboardInterrupt.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

QUIET_SECONDS = 0.6  # before anything is shown
_PERIOD_SECONDS = 0.25


class Status(NamedTuple):
    """`done` of `total` parts are finished. A total of 0 is not known."""

    text: str
    done: int
    total: int
    seconds: float


@dataclass
class _Task:
    title: str
    total: int
    begun: int = 0
    part: str = ""

    def begin(self, part: str = "") -> None:
        self.begun, self.part = self.begun + 1, part


_tasks: ContextVar[list[_Task] | None] = ContextVar("tasks", default=None)


@contextmanager
def progress(title: str, total: int = 0) -> Iterator[Callable[[str], None]]:
    """Gives a function to call, with its name, as each of `total` parts begins.

    The progress appears in the widget that asked for the work, or else under the running cell.
    """
    with _watched_in_cell() if _tasks.get() is None and _in_notebook() else nullcontext():
        tasks, task = _tasks.get(), _Task(title, total)
        if tasks is None:
            tasks = []
        tasks.append(task)
        try:
            yield task.begin
        finally:
            tasks.pop()


@contextmanager
def watched(show: Callable[[Status], None]) -> Iterator[None]:
    """Call `show` from another thread, now and then, for as long as the block takes."""
    tasks: list[_Task] = []
    ended, start = threading.Event(), time.monotonic()

    def watch() -> None:
        pause = QUIET_SECONDS
        while not ended.wait(pause):
            show(_status([*tasks], time.monotonic() - start))
            pause = _PERIOD_SECONDS

    # Jupyter finds the cell that an output belongs to in a context variable.
    thread = threading.Thread(target=copy_context().run, args=(watch,), daemon=True)
    token = _tasks.set(tasks)
    try:
        thread.start()
        yield
    finally:
        ended.set()
        _tasks.reset(token)
        if thread.is_alive():
            thread.join()


def _status(tasks: list[_Task], seconds: float) -> Status:
    """The words are those of every task, and the count is that of the outermost that has one."""
    text = " · ".join(": ".join(filter(None, (task.title, task.part))) for task in tasks)
    counted = next((task for task in tasks if task.total), _Task("", 0))
    return Status(text or "Working", max(counted.begun - 1, 0), counted.total, seconds)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _watched_in_cell() -> Iterator[None]:
    from IPython.display import display

    show_in_cell: Any = display
    handle = None

    def show(status: Status) -> None:
        nonlocal handle
        amount = f' value="{status.done}" max="{status.total}"' if status.total else ""
        text = f"{status.text} · {status.seconds:.0f} s · interrupt the kernel to stop"
        html = f'<div class="xp-cell-progress"><progress{amount}></progress> {escape(text)}</div>'
        bundle = {"text/html": html, "text/plain": text}
        if handle is None:
            handle = show_in_cell(bundle, raw=True, display_id=True)
        else:
            handle.update(bundle, raw=True)

    try:
        with watched(show):
            yield
    finally:
        if handle is not None:
            handle.update({"text/plain": ""}, raw=True)
