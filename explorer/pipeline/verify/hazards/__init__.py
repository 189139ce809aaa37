"""Faults in a kernel that a lucky run would hide: races, unwritten memory and mislabelled axes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from explorer.ir.loops import Kernel
from explorer.pipeline.verify.hazards.axes import mislabelled_axes
from explorer.pipeline.verify.hazards.hazard import HazardError
from explorer.pipeline.verify.hazards.shadows import shadowed_call
from explorer.pipeline.verify.hazards.watcher import watched_call

__all__ = ["HazardError", "hazard_in", "shadowed_call"]


def hazard_in(
    kernels: Mapping[str, Kernel], name: str, args: Sequence[Any], unwritten: Collection[int]
) -> HazardError | None:
    """The quick checks, which compile nothing. The arguments at `unwritten` are fresh memory."""
    found = next(mislabelled_axes(name, kernels[name]), None)
    return found or watched_call(kernels, name, args, unwritten)
