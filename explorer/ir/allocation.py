"""Building many nodes at once, without Python's cycle collector looking at each again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
