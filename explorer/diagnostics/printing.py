"""Keeping what a program prints out of the notebook.

`contextlib.redirect_stdout` would also take what other threads print. And if two threads' blocks
overlapped, it would leave the notebook silent for good.
"""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_captured: ContextVar[io.StringIO | None] = ContextVar("captured", default=None)
_switching = threading.RLock()


class _Switch:
    """Stands for `sys.stdout` while any thread captures."""

    def __init__(self) -> None:
        self.usual, self.users = sys.stdout, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(_captured.get() or self.usual, name)


@contextmanager
def captured_output() -> Iterator[io.StringIO]:
    """What this thread prints inside the block."""
    with _switching:
        switch = sys.stdout if isinstance(sys.stdout, _Switch) else _Switch()
        switch.users += 1
        sys.stdout = switch
    token = _captured.set(printed := io.StringIO())
    try:
        yield printed
    finally:
        _captured.reset(token)
        with _switching:
            switch.users -= 1
            if not switch.users and sys.stdout is switch:
                sys.stdout = switch.usual
