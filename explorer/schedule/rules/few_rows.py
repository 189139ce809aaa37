"""Products with only a few rows, such as one input passing through a layer.

Each element of B is then used so seldom that packing it would take longer than the product.
If the number of rows is not known, the kernel gets a second schedule for when they are few.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import Decision, Target, constants_of, size_of, stage_of
from explorer.schedule.rules.contraction import Contraction, count, is_sliding, runs_along
from explorer.schedule.rules.matmul import tile_product
from explorer.schedule.rules.tile_sizes import Plan, can_take_dots, dot_tile, most_dot_rows
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle

SPECIALIZED = Reason(
    "few rows",
    "Packing `{operand}` does not repay itself on {rows} rows or fewer, so that case gets loops "
    "of its own.",
)
STREAMED = Reason(
    "streamed", "It has few rows, so `{operand}` is read once, in place, and added to each of them."
)

FEW = 4  # rows; with more, it pays to keep the sums in registers
RUN = 1024  # elements of B that are read in one piece
NARROW = 64  # columns; the sums of so few fit in registers
LARGE = 16384  # elements of B; a smaller one is in the nearest caches, in any order


def is_better_streamed(sch: Schedule, shape: Contraction) -> bool:
    return count(shape.rows) <= FEW and _can_stream(sch, shape)


def stream_product(sch: Schedule, block: BlockHandle, shape: Contraction) -> Decision:
    """Each piece of a row of B is scaled, and added to every row of the result."""
    stage = stage_of(sch, block)
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))
    *outer, column = (loop[axis] for axis in shape.batch + shape.columns)
    if size_of(shape.columns[-1]) > RUN:
        piece, column = sch.split(column, [None, RUN], tail="shorten")
        outer.append(piece)
    sch.reorder(*outer, *(loop[axis] for axis in shape.depth + shape.rows), column)
    sch.decompose_reduction(block, loop[shape.depth[0]])
    sch.vectorize(column)
    return Decision("reordered", stage.block, STREAMED(operand=shape.b.buffer.name))


def specialize_for_few_rows(
    sch: Schedule, block: BlockHandle, chosen: Plan, target: Target
) -> Iterator[Decision]:
    """Adds a case for few rows, if `chosen` would pack a large operand for them."""
    stage, shape = stage_of(sch, block), chosen.shape
    by_dots = can_take_dots(shape, target) and _is_large_variable(sch, shape)
    is_open = count(shape.rows) == math.inf and not chosen.by_dots and len(stage.reduced) == 1
    is_open &= runs_along(shape.c, shape.columns[-1])
    if not is_open or not (by_dots or _can_stream(sch, shape)):
        return
    most = most_dot_rows(shape, target) if by_dots else FEW
    loop = dict(zip(stage.spatial, sch.get_loops(block), strict=False))
    position = sch.get_blocks().index(block)
    try:
        case = sch.specialize(*(loop[axis] for axis in shape.rows), at_most=most)
    except ScheduleError:
        return
    yield Decision("specialized", stage.block, SPECIALIZED(operand=shape.b.buffer.name, rows=most))

    sch.work_on(case)
    copy = sch.get_blocks()[position]
    own = Contraction.of(stage_of(sch, copy))
    assert own is not None
    if by_dots:
        decisions = list(tile_product(sch, copy, dot_tile(own, target), target))
    else:
        decisions = [stream_product(sch, copy, own)]
    sch.work_on(block.function)
    yield from (replace(decision, summary=None) for decision in decisions)


def _can_stream(sch: Schedule, shape: Contraction) -> bool:
    column = shape.columns[-1]
    is_along_rows = runs_along(shape.b, column) and runs_along(shape.c, column)
    return is_along_rows and size_of(column) > NARROW and _is_large_variable(sch, shape)


def _is_large_variable(sch: Schedule, shape: Contraction) -> bool:
    is_variable = shape.b.buffer not in constants_of(sch) and not is_sliding(shape.b)
    return is_variable and count(shape.depth + shape.columns) > LARGE
