"""A second schedule, for when a size that is not known yet turns out to be small."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.loops import Axis
from explorer.rewrite.remarks import Why
from explorer.schedule.rules.base import Decision, stage_of
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle


def add_case(
    sch: Schedule,
    block: BlockHandle,
    axes: list[Axis],
    at_most: int,
    why: Why,
    rule: Callable[[BlockHandle], Iterable[Decision]],
) -> Iterator[Decision]:
    """Copies the kernel for when `axes` have so few points. `rule` is given the block's copy."""
    stage, position = stage_of(sch, block), sch.get_blocks().index(block)
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))
    try:
        case = sch.specialize(*(loop[axis] for axis in axes), at_most=at_most)
    except ScheduleError:  # the general schedule serves every size
        return
    yield Decision("specialized", stage.block, why)

    sch.work_on(case)
    decisions = list(rule(sch.get_blocks()[position]))
    sch.work_on(block.function)
    yield from (replace(decision, summary=None) for decision in decisions)
