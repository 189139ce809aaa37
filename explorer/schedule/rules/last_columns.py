"""Products that end in a few odd columns, as 67 columns do after four vectors of 16.

A tile would spend a whole vector on them. Apart, they are a narrow product, whose tile can fill
its vectors with several steps of the reduction.
"""

import math
from collections.abc import Iterator

from explorer.diagnostics import ScheduleError
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import Decision, Target, constants_of, size_of, stage_of
from explorer.schedule.rules.cases import schedule_copy
from explorer.schedule.rules.contraction import count, product_in
from explorer.schedule.rules.matmul import tile_product
from explorer.schedule.rules.tile_sizes import Plan, can_fold, plan
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle

SPLIT_OFF = Reason(
    "last columns",
    "Up to {count} columns past a multiple of {width} would leave a tile nearly empty, so they "
    "get loops of their own.",
)

MOST_COLUMNS = 4
MOST_VECTORS = 32  # in a row; beside more, one that is wasted does not matter
# A second tile takes tens of milliseconds to compile. With fewer rows, or fewer multiply-adds in
# all, it saves a few microseconds at most.
LEAST_ROWS, LEAST_WORK = 16, 2**19


def split_off_last_columns(
    sch: Schedule, block: BlockHandle, chosen: Plan, target: Target
) -> Iterator[Decision]:
    """A kernel with constants stays whole, so that each of them is packed in just one way."""
    shape, stage = chosen.shape, stage_of(sch, block)
    column, lanes = shape.columns[-1], target.lanes(shape.c.dtype)
    is_small = count(shape.rows) < LEAST_ROWS or count(stage.spatial + stage.reduced) < LEAST_WORK
    if chosen.by_dots or constants_of(sch) or is_small:
        return
    is_open, most = size_of(column) == math.inf, min(MOST_COLUMNS, lanes // 2)
    if not can_fold(shape) or not (is_open or size_of(column) <= MOST_VECTORS * lanes):
        return

    position, width = sch.get_blocks().index(block), chosen.width if is_open else lanes
    loop = sch.get_loops(block)[stage.spatial.index(column)]
    try:
        remainder = sch.split_off(loop, multiple_of=width, at_most=most)
    except ScheduleError:  # there are no such columns, or other stages need whole rows
        return
    yield Decision("split", stage.block, SPLIT_OFF(count=most, width=width))

    def schedule(copy: BlockHandle) -> Iterator[Decision]:
        return tile_product(sch, copy, plan(product_in(sch, copy), target, ()), target)

    yield from schedule_copy(sch, remainder, position, schedule)
