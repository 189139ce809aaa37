"""A second schedule, for when a size that is not known yet turns out to be small."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

from explorer.diagnostics import ScheduleError
from explorer.ir.loops import Axis
from explorer.rewrite.remarks import Why
from explorer.schedule.rules.base import Decision, stage_of
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle

BlockRule: TypeAlias = Callable[[BlockHandle], Iterable[Decision]]


def add_case(
    sch: Schedule,
    block: BlockHandle,
    axes: list[Axis],
    at_most: int,
    why: Why,
    rule: BlockRule,
    multiple_of: int | None = None,
) -> Iterator[Decision]:
    """Copies the kernel for when `axes` have so few points. `rule` is given the block's copy."""
    stage, position = stage_of(sch, block), sch.get_blocks().index(block)
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))
    counted = [loop[axis] for axis in axes]
    try:
        case = sch.specialize(*counted, at_most=at_most, multiple_of=multiple_of)
    except ScheduleError:  # the general schedule serves every size
        return
    yield Decision("specialized", stage.block, why)
    yield from schedule_copy(sch, case, position, rule)


def schedule_copy(sch: Schedule, name: str, position: int, rule: BlockRule) -> list[Decision]:
    """Applies `rule` to a block in a copy of the kernel. The step's summary is not the copy's."""
    kernel, *_copies = sch.cases
    sch.work_on(name)
    decisions = [replace(x, summary=None) for x in rule(sch.get_blocks()[position])]
    sch.work_on(kernel)
    return decisions
