"""Products with only a few rows, such as one input passing through a layer.

Each element of B is then used so seldom that packing it would take longer than the product.
A constant is packed already, but would spend most of its tile on padding. If the number of rows is
not known, the kernel gets a second schedule for when they are few.
"""

import math
from collections.abc import Iterator

from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import Decision, Target, constants_of, stage_of
from explorer.schedule.rules.cases import add_case
from explorer.schedule.rules.contraction import count, product_in, runs_along
from explorer.schedule.rules.matmul import tile_product
from explorer.schedule.rules.streaming import (
    FEW,
    LARGE,
    can_stream,
    is_large_variable,
    stream_product,
)
from explorer.schedule.rules.tile_sizes import (
    Plan,
    can_take_dots,
    dot_tile,
    most_dot_rows,
    row_tile,
)
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle

SPECIALIZED = Reason(
    "few rows",
    "Packing `{operand}` does not repay itself on {rows} rows or fewer, so that case gets loops "
    "of its own.",
)
ONE_ROW = Reason(
    "one row", "A single row would be padded to {rows}, so that case gets a tile of its own."
)


def specialize_for_few_rows(
    sch: Schedule, block: BlockHandle, chosen: Plan, target: Target
) -> Iterator[Decision]:
    """Adds a case for few rows, if `chosen` would waste much of its time on them."""
    stage, shape = stage_of(sch, block), chosen.shape
    is_open = count(shape.rows) == math.inf and not chosen.by_dots and len(stage.reduced) == 1
    if not is_open or not runs_along(shape.c, shape.columns[-1]):
        return
    by_dots = can_take_dots(shape, target) and is_large_variable(sch, shape)
    is_packed = shape.b.buffer in constants_of(sch) and count(shape.depth + shape.columns) > LARGE
    if by_dots or can_stream(sch, shape):
        most = most_dot_rows(shape, target) if by_dots else FEW
        why = SPECIALIZED(operand=shape.b.buffer.name, rows=most)
    elif is_packed:
        most, why = 1, ONE_ROW(rows=chosen.height)
    else:
        return

    def schedule(copy: BlockHandle) -> Iterator[Decision]:
        own = product_in(sch, copy)
        if by_dots:
            return tile_product(sch, copy, dot_tile(own, target), target)
        if is_packed:  # with strips of the same width, both cases can share the packed constant
            return tile_product(sch, copy, row_tile(own, chosen.width, target), target)
        return stream_product(sch, copy, own, target)

    yield from add_case(sch, block, shape.rows, most, why, schedule)
