"""Running a student's code, which may never end."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

SECONDS = 5.0  # of processor time, so that a busy server fails nobody


class TooLong(BaseException):
    """Like KeyboardInterrupt, it gets past an `except Exception` in the code that it stops."""


def patiently(work: Callable[[], Result]) -> Result:
    """The result of `work()`; or TooLong, raised at whichever line of Python it has reached."""
    worker = ctypes.c_ulong(threading.get_ident())
    deadline, ended, lock = time.process_time() + SECONDS, threading.Event(), threading.Lock()

    # Unlike an alarm signal, this works in any thread and on any system.
    def watch() -> None:
        while not ended.wait(0.25):
            with lock:
                if time.process_time() > deadline and not ended.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(TooLong))

    threading.Thread(target=watch, daemon=True).start()
    try:
        return work()
    finally:
        try:
            with lock:
                ended.set()
        finally:
            ended.set()  # even if TooLong arrived just now
