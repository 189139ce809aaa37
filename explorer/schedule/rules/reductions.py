"""Reductions: arranging the loops so that the innermost one can fill a vector.

A sum along a row already has its elements side by side, and `vectorize` will give each lane a sum
of its own. A sum down columns has one sum for each column, so the columns go innermost.
"""

import math
from collections.abc import Iterator

from explorer.ir.loop_walk import loads_in, symbols_of
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import Decision, Target, own_loops, size_of, stage_of
from explorer.schedule.rules.contraction import runs_along
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage
from explorer.schedule.trace import BlockHandle

ALONG_ROWS = Reason(
    "along rows", "It runs along rows, so only its start moves out, and each total is one loop."
)
IN_CHUNKS = Reason(
    "chunks", "It has a single result, so it is first reduced in chunks that threads can share."
)
BY_COLUMNS = Reason(
    "columns innermost", "It runs down columns, so neighbouring totals are updated together."
)

CHUNK = 16384  # elements; enough work to hand to a thread
COLUMNS = 1024  # totals updated together; they stay in the first-level cache


def runs_along_rows(stage: Stage) -> bool:
    """Whether the reduction's inputs are contiguous along it, and not along its result."""
    loads = [load for load in loads_in(stage.store.value) if load.buffer is not stage.buffer]
    moving = [axis for axis in stage.spatial if size_of(axis) != 1]
    if not moving:
        return True
    across = [x for x in loads if moving[-1].var in symbols_of(x) and not runs_along(x, moving[-1])]
    return any(runs_along(load, axis) for load in across for axis in stage.reduced)


def tile_reduction(sch: Schedule, block: BlockHandle, target: Target) -> Iterator[Decision]:
    stage = stage_of(sch, block)
    spatial, reduced = own_loops(sch, block)
    moving = [loop for loop in spatial if size_of(sch.get(loop)) != 1]
    if moving and not runs_along_rows(stage):
        column = moving[-1]
        if size_of(sch.get(column)) > COLUMNS:
            _, column = sch.split(column, [None, COLUMNS], tail="shorten")
        sch.reorder(*spatial[spatial.index(moving[-1]) + 1 :], *reduced, column)
        sch.decompose_reduction(block, reduced[0])
        yield Decision("reordered", stage.block, BY_COLUMNS())
        return

    is_single = all(size_of(axis) == 1 for axis in stage.spatial)
    if is_single and math.prod(size_of(axis) for axis in stage.reduced) > 4 * CHUNK:
        chunk = reduced[0] if len(reduced) > 1 else sch.split(reduced[0], [None, CHUNK])[0]
        whole, block = block, sch.rfactor(chunk, factor_axis=0)
        _start_apart(sch, whole)
        yield Decision("split", stage.block, IN_CHUNKS())

    _start_apart(sch, block)
    yield Decision("split", stage.block, ALONG_ROWS())


def _start_apart(sch: Schedule, block: BlockHandle) -> None:
    if reduced := own_loops(sch, block)[1]:
        sch.decompose_reduction(block, reduced[0])
