"""Faults in a kernel that a lucky run would hide: races, unwritten memory and mislabelled axes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import CallKernel, Kernel
from explorer.pipeline.verify.hazards.axes import mislabelled_axes
from explorer.pipeline.verify.hazards.gaps import gap_that_shows
from explorer.pipeline.verify.hazards.hazard import HazardError
from explorer.pipeline.verify.hazards.shadows import shadowed_call
from explorer.pipeline.verify.hazards.watcher import watched_call

__all__ = ["HazardError", "gap_that_shows", "hazard_in", "shadowed_call"]


def hazard_in(
    kernels: Mapping[str, Kernel], name: str, args: Sequence[Any], unwritten: Collection[int]
) -> HazardError | None:
    """The quick checks, which compile nothing. The arguments at `unwritten` are fresh memory."""
    called = [name]
    for caller in called:
        if found := next(mislabelled_axes(caller, kernels[caller]), None):
            return found
        calls = (s for s in all_statements(kernels[caller].body) if isinstance(s, CallKernel))
        called += sorted({call.callee for call in calls} & kernels.keys() - {*called})
    return watched_call(kernels, name, args, unwritten)
