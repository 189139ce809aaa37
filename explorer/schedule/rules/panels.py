"""How wide a product's panels should be, when its numbers of rows and columns are not known.

The left operand is read once for each panel, so many rows call for wide panels. But two threads
that share a panel each pack all of it. With few rows, packing is much of the work, so that calls
for thin ones.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import Decision, Target, constants_of
from explorer.schedule.rules.cases import add_case
from explorer.schedule.rules.contraction import count, product_in, runs_along
from explorer.schedule.rules.matmul import MANY_ROWS, tile_product
from explorer.schedule.rules.tile_sizes import Plan, strips_in_panel
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle

THIN_PANELS = Reason(
    "thin panels",
    "With {rows} rows or fewer, packing is much of the work, so that case takes `{operand}` one "
    "strip at a time, which threads can share evenly.",
)

WIDE_PANEL = 64  # columns


def tile_for_any_height(
    sch: Schedule, block: BlockHandle, chosen: Plan, target: Target
) -> Iterator[Decision]:
    """Tiles a product, in a case with thin panels and one with wide ones if it needs both."""

    def with_thin_panels(copy: BlockHandle) -> Iterator[Decision]:
        own = product_in(sch, copy)
        return tile_product(sch, copy, replace(chosen, shape=own, open_panel=chosen.width), target)

    for_thin_panels: list[Decision] = []
    if _needs_both(sch, chosen, target):
        why = THIN_PANELS(rows=MANY_ROWS, operand=chosen.shape.b.buffer.name)
        for_thin_panels += add_case(sch, block, chosen.shape.rows, MANY_ROWS, why, with_thin_panels)
    general = replace(chosen, open_panel=WIDE_PANEL) if for_thin_panels else chosen
    yield from tile_product(sch, block, general, target)
    yield from for_thin_panels


def _needs_both(sch: Schedule, chosen: Plan, target: Target) -> bool:
    """Only a plain product does: threads share a batch whole, and a constant is packed already."""
    shape = chosen.shape
    return (
        count(shape.rows) == count(shape.columns) == math.inf
        and len(shape.depth) == len(shape.columns) == count(shape.batch) == 1
        and runs_along(shape.c, shape.columns[0])
        and not (chosen.by_dots or constants_of(sch))
        and strips_in_panel(chosen, target, is_packed_here=True) > 1
    )
