"""Streaming: with a few rows in A, B is read once, in the order in which it lies in memory.

for band:                       # of B's rows, for threads to share
    for four rows of B:
        for row of A:
            for columns:        # in vectors
                C[row, columns] += the four products
"""

import math
from collections.abc import Iterator, Sequence

from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import Decision, Target, constants_of, size_of, stage_of
from explorer.schedule.rules.cases import add_case
from explorer.schedule.rules.contraction import (
    Contraction,
    count,
    is_sliding,
    product_in,
    runs_along,
)
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle

STREAMED = Reason(
    "streamed",
    "It has few rows, so `{operand}` is read once, in place and {rows} rows at a time, and added "
    "to each of them.",
)
IN_BANDS = Reason(
    "bands", "Each band of the rows of `{operand}` has sums of its own, so threads can share them."
)
SHALLOW = Reason(
    "shallow",
    "Bands do not repay themselves if `{operand}` has {rows} rows or fewer, so that case gets "
    "loops of its own.",
)

FEW = 4  # rows; with more, it pays to keep the sums in registers
TOGETHER = 4  # rows of B; a sum is loaded and stored once for all of them
BANDS, SHORTEST_BAND = 4, 64  # in the depth, and the rows of B in each
OPEN_BAND, LEAST_OPEN_DEPTH = 128, 512  # rows of B, if their number is not known
RUN = 1024  # elements of B that are read in one piece
NARROW = 64  # columns; the sums of so few fit in registers
LARGE = 16384  # elements of B; a smaller one is in the nearest caches, in any order


def is_better_streamed(sch: Schedule, shape: Contraction) -> bool:
    return count(shape.rows) <= FEW and can_stream(sch, shape)


def stream_product(
    sch: Schedule, block: BlockHandle, shape: Contraction, target: Target
) -> Iterator[Decision]:
    """If the depth is not known, bands are for when it turns out to be great."""
    is_open = len(shape.depth) == 1 and count(shape.depth) == math.inf and count(shape.batch) == 1

    def unbanded(copy: BlockHandle) -> Iterator[Decision]:
        return _stream(sch, copy, product_in(sch, copy), target, None)

    if is_open:
        why = SHALLOW(operand=shape.b.buffer.name, rows=LEAST_OPEN_DEPTH)
        yield from add_case(sch, block, shape.depth, LEAST_OPEN_DEPTH, why, unbanded)
    bands = [None, OPEN_BAND] if is_open else [BANDS, None] if _is_better_in_bands(shape) else None
    yield from _stream(sch, block, shape, target, bands)


def _stream(
    sch: Schedule,
    block: BlockHandle,
    shape: Contraction,
    target: Target,
    bands: Sequence[int | None] | None,
) -> Iterator[Decision]:
    """A few rows of B at a time are scaled, and added to every row of the result."""
    stage, lanes = stage_of(sch, block), target.lanes(shape.c.dtype)
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))
    *outer, column = (loop[axis] for axis in shape.batch + shape.columns)
    depth, rows = ([loop[axis] for axis in axes] for axes in (shape.depth, shape.rows))
    if bands:
        band, depth[0] = sch.split(depth[0], bands)
        outer.insert(0, band)
    elif size_of(shape.columns[-1]) > RUN:
        piece, column = sch.split(column, [None, RUN], tail="shorten")
        outer.append(piece)
    depth[-1], step = sch.split(depth[-1], [None, TOGETHER])
    vectors, lane = sch.split(column, [None, 2 * lanes])
    sch.reorder(*outer, *depth, *rows, vectors, lane, step)
    if bands:
        whole, block = block, sch.rfactor(outer[0], factor_axis=0)
        _add_bands(sch, whole)
        yield Decision("split", stage.block, IN_BANDS(operand=shape.b.buffer.name))
    sch.decompose_reduction(block, depth[0])
    sch.unroll(step)
    sch.vectorize(lane)
    if bands and size_of(sch.get(outer[0])) == math.inf:  # only the last one can be short
        sch.peel(outer[0])
    yield Decision("reordered", stage.block, STREAMED(operand=shape.b.buffer.name, rows=TOGETHER))


def _add_bands(sch: Schedule, block: BlockHandle) -> None:
    *_, vectors, lane, band = sch.get_loops(block)
    if size_of(sch.get(band)) == math.inf:
        sch.reorder(band, vectors, lane)
    else:
        sch.unroll(band)
    sch.vectorize(lane)
    sch.decompose_reduction(block, band)


def _is_better_in_bands(shape: Contraction) -> bool:
    """Threads cannot share short rows, as memory is slow in short runs. They share the depth."""
    depth, width = count(shape.depth), count(shape.batch + shape.columns)
    is_even = len(shape.depth) == 1 and size_of(shape.depth[0]) % (BANDS * TOGETHER) == 0
    return is_even and width < BANDS * RUN and depth >= BANDS * SHORTEST_BAND


def can_stream(sch: Schedule, shape: Contraction) -> bool:
    column = shape.columns[-1]
    is_along_rows = runs_along(shape.b, column) and runs_along(shape.c, column)
    return is_along_rows and size_of(column) > NARROW and is_large_variable(sch, shape)


def is_large_variable(sch: Schedule, shape: Contraction) -> bool:
    is_variable = shape.b.buffer not in constants_of(sch) and not is_sliding(shape.b)
    return is_variable and count(shape.depth + shape.columns) > LARGE
