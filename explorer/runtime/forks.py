"""Locks across a fork. The child has one thread, so a lock that another held would stay held."""

import os
import sys
import threading
from functools import cached_property
from queue import SimpleQueue

from llvmlite.binding import ffi

from explorer.codegen import apart, toolchain

linking = threading.RLock()  # held while code is put into this process
_in_llvm = ffi.lib._lock._lock
_taken: list[int] = []


@apart.uninterrupted()  # the fork would go on, and release locks that were never taken
def _before() -> None:
    """Waits for LLVM too, so that the child finds none of its work half done."""
    linking.acquire()
    for _ in range(toolchain.SEATS):
        _taken.append(toolchain.free_seats.get())
    _in_llvm.acquire()  # last, since a thread needs it to finish and give up its seat


def _after() -> None:
    while _taken:
        toolchain.free_seats.put(_taken.pop())
    _in_llvm.release()
    linking.release()


def _after_in_child() -> None:
    toolchain.free_seats = SimpleQueue()  # a thread that waited for a seat may hold the old one
    _after()


def _renew_cached_properties() -> None:
    """In Python 3.11, each has one lock for all instances, held while the value is computed."""
    modules = [module for name, module in [*sys.modules.items()] if name.startswith("explorer.")]
    classes = {item for m in modules for item in vars(m).values() if isinstance(item, type)}
    for member in (member for kind in classes for member in vars(kind).values()):
        if isinstance(member, cached_property):
            vars(member)["lock"] = threading.RLock()


os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after_in_child)
if sys.version_info < (3, 12):
    os.register_at_fork(after_in_child=_renew_cached_properties)
