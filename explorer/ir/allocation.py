"""Keeping Python's memory management out of the way of long walks over the IR."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")


@contextmanager
def building_nodes() -> Iterator[None]:
    """Puts off collection until the block ends. The IR has no cycles, so little is there to find.

    Otherwise a program of 10,000 bindings spends a third of its time in the collector.
    """
    if was_enabled := gc.isenabled():  # or else another thread may be about to enable it
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def with_room_to_recurse(work: Callable[[], Result]) -> Result:
    """Makes deep recursion faster. The limit on its depth stays as it is.

    CPython keeps frames in chunks of 16 KiB, and asks the system for one whenever a call crosses
    into it. The line below makes this frame so large that its chunk has room for those of `work`.
    """
    return work()


with_room_to_recurse.__code__ = with_room_to_recurse.__code__.replace(co_stacksize=2**14)
