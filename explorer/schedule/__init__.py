"""Schedules: rearranging a kernel's loops without changing what it computes.

`schedule.py` is the interface and `primitives/` does the work. Legality rests on two proofs:
that a block is a stage (`stages.py`), and that iterations are independent (`dependence.py`).
`rules/` holds the default schedules, which use the same interface as you do.
"""

from explorer.schedule.recorder import ScheduleStep, steps_of
from explorer.schedule.rules import Target, apply_default_rules
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle, LoopHandle

__all__ = [
    "BlockHandle",
    "LoopHandle",
    "Schedule",
    "ScheduleStep",
    "Target",
    "apply_default_rules",
    "steps_of",
]
