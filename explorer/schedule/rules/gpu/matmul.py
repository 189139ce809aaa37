"""Products on a GPU: each block takes a square of the result, and each thread a few of its sums.

    for each square of 128 × 128:               # a block of 16 × 16 threads
        for each 8 steps of the reduction:
            copy 128 × 8 of both operands to shared memory, 16 bytes a thread
            for each step: each thread reads 8 + 8 numbers, and does 8 × 8 multiply-adds
        epilogue

A thread's eight columns are two groups of four, half a square apart. Neighbouring threads then
read neighbouring 16 bytes, and no bank of shared memory is asked twice. A convolution is the same
product, whose copy picks the windows out of the image.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from explorer.ir.loop_walk import loads_in, symbols_of
from explorer.ir.loops import Axis
from explorer.ir.scalar import Load
from explorer.rewrite.remarks import Reason
from explorer.schedule.ranges import mentions
from explorer.schedule.rules.base import (
    Decision,
    Target,
    is_untouched,
    own_loops,
    refusal,
    stage_of,
)
from explorer.schedule.rules.contraction import Contraction, count, last_neighbours, runs_along
from explorer.schedule.rules.gpu.plain import LANES, fused
from explorer.schedule.rules.matmul import EPILOGUE, epilogue_of
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import extent_of
from explorer.schedule.trace import BlockHandle, LoopHandle

SHARED_TILE = Reason(
    "shared tile",
    "A block of {threads} threads takes {side} × {side} sums, and each thread keeps {rows} × "
    "{columns} of them in registers.",
)
STAGED = Reason(
    "shared operand",
    "The threads copy {side} × {depth} of `{operand}` together, and each element is then read by "
    "many of them.",
)
WHILE_COPIED = Reason("prologue", "It is computed while `{operand}` is copied to shared memory.")
TOO_THIN = Reason("too thin", "It has too few rows, columns or steps to fill a tile.")

DEPTH = 8  # steps of the reduction that are in shared memory at once
PROCESSORS = 132  # of an H100. With fewer blocks than this, some stand idle.
BANKS = 32


@dataclass(frozen=True)
class Square:
    """`rows` and `columns` are the factors of a side: groups, threads and neighbours."""

    side: int
    rows: tuple[int, int, int]
    columns: tuple[int, int, int]


LARGE = Square(128, (2, 16, LANES), (2, 16, LANES))
MEDIUM = Square(64, (1, 16, LANES), (2, 8, LANES))
SMALL = Square(32, (1, 8, LANES), (1, 8, LANES))


def tile_products(sch: Schedule, target: Target) -> Iterator[Decision]:
    for block in sch.get_blocks():
        if block.id not in sch.tree.nodes or not is_untouched(sch.tree, sch.get(block)):
            continue
        if shape := Contraction.of(stage_of(sch, block)):
            rows, columns = (last_neighbours(x, shape.c) for x in (shape.rows, shape.columns))
            is_empty = any(extent_of(axis) == 0 for axis in sch.get(block).axes)
            if is_empty or min(count(rows), count(columns), 2 * count(shape.depth)) < 8:
                yield Decision("kept", sch.get(block), TOO_THIN())
            else:
                yield from _tile(sch, block, shape, rows, columns)


def _square_for(shape: Contraction, rows: list[Axis], columns: list[Axis]) -> Square:
    shortest = min(count(rows), count(columns))
    if shortest <= SMALL.side:
        return SMALL
    squares = count([*shape.batch, *shape.rows, *shape.columns]) / LARGE.side**2
    return MEDIUM if shortest <= MEDIUM.side or squares < PROCESSORS else LARGE


def _tile(
    sch: Schedule, block: BlockHandle, shape: Contraction, rows: list[Axis], columns: list[Axis]
) -> Iterator[Decision]:
    stage, square = stage_of(sch, block), _square_for(shape, rows, columns)
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))
    outer = {axis: loop[axis] for axis in stage.spatial if axis not in rows + columns}
    epilogue = epilogue_of(sch, block)
    output = epilogue or sch.cache_write(block, 0, "local")

    # Three axes, each a whole number of tiles.
    i, j = (
        sch.flatten(*map(loop.__getitem__, x)) if x[1:] else loop[x[0]] for x in (rows, columns)
    )
    k = sch.flatten_reduction(block) if shape.depth[1:] else loop[shape.depth[0]]
    sides = {sch.get(x).var: n for x, n in ((i, square.side), (j, square.side), (k, DEPTH))}
    values = [axis.value for axis in sch.get(block).axes]
    sch.pad_einsum(block, [next((n for var, n in sides.items() if var is x), 1) for x in values])
    (i0, i), (j0, j) = (sch.split(x, [None, square.side]) for x in (i, j))
    k0, k = sch.split(k, [None, DEPTH])
    sch.reorder(*outer.values(), i0, j0, k0, k, i, j)
    sch.reverse_compute_at(output, j0)

    # Each operand goes from global memory to shared memory, and from there to registers.
    operands = [
        _Operand(sch, block, load, [x for a, x in outer.items() if a.var in symbols_of(load)])
        for load in (shape.a, shape.b)
    ]
    for operand, tiles, side in zip(operands, (i0, j0), (i, j), strict=True):
        yield from operand.to_shared([tiles, k0, k], side, square)
    parts = sch.split(i, square.rows), sch.split(j, square.columns)
    (i_group, ty, i_lane), (j_group, tx, j_lane) = parts
    sch.reorder(ty, tx, k, i_group, i_lane, j_group, j_lane)
    for operand, side_parts in zip(operands, parts, strict=True):
        operand.to_registers(side_parts, k)
    for operand in operands:
        load = operand.load
        is_deep = runs_along(load, shape.depth[-1]) and not runs_along(load, columns[-1])
        operand.copy_together(k0, square, is_deep)

    for short in (k, i_group, i_lane, j_group, j_lane):
        sch.unroll(short)
    sch.contract(block)
    _bind(sch, ty, tx)
    sch.decompose_reduction(block, k0)
    sch.pipeline(k0)
    _write_out(sch, output, block, square)
    sch.bind(sch.fuse(*outer.values(), i0, j0), "blockIdx.x")

    height, width = (groups * lanes for groups, _, lanes in (square.rows, square.columns))
    why = SHARED_TILE(
        threads=square.rows[1] * square.columns[1], side=square.side, rows=height, columns=width
    )
    yield Decision("tiled", stage.block, why, f"{square.side} × {square.side} × {DEPTH}")
    if epilogue:
        yield Decision("moved", sch.get(epilogue), EPILOGUE(product=stage.name))


class _Operand:
    """`layout` has the loops that choose which part of it is read."""

    def __init__(
        self, sch: Schedule, product: BlockHandle, load: Load, layout: list[LoopHandle]
    ) -> None:
        self.sch, self.product, self.load, self.layout = sch, product, load, layout

    def to_shared(
        self, loops: list[LoopHandle], side: LoopHandle, square: Square
    ) -> Iterator[Decision]:
        sch, name = self.sch, self.load.buffer.name
        self.layout += loops
        self.shared = sch.cache_read(self.product, name, "shared", pack=[*self.layout, side])
        why = STAGED(side=square.side, depth=DEPTH, operand=name)
        yield Decision("added", sch.get(self.shared), why)
        for producer in sch.get_producers(self.shared):
            node = sch.get(producer)
            is_only = sch.get_consumers(producer) == [self.shared]
            if is_only and not refusal(sch.compute_inline, producer):
                yield Decision("inlined", node, WHILE_COPIED(operand=name))

    def to_registers(self, parts: list[LoopHandle], step: LoopHandle) -> None:
        sch, name = self.sch, stage_of(self.sch, self.shared).buffer.name
        copy = sch.cache_read(self.product, name, "local", pack=[*self.layout, *parts])
        sch.compute_at(copy, step)
        *groups, lane = own_loops(sch, copy)[0]
        for group in groups:
            sch.unroll(group)
        sch.vectorize(lane)

    def copy_together(self, tiles: LoopHandle, square: Square, is_deep: bool) -> None:
        """Each thread fetches four neighbours. If those lie along the depth, it turns them."""
        sch = self.sch
        sch.compute_at(self.shared, tiles)
        slow, fast = own_loops(sch, self.shared)[0][-2:]
        if is_deep:
            sch.reorder(fast, slow)
            slow, fast = fast, slow
            sch.storage_align(self.shared, 0, axis=-2, factor=BANKS, offset=LANES)
        fast, lane = sch.split(fast, [None, LANES])
        sch.vectorize(lane)
        _bind(sch, *sch.split(sch.fuse(slow, fast), [square.rows[1], square.columns[1]]))


def _write_out(sch: Schedule, output: BlockHandle, product: BlockHandle, square: Square) -> None:
    """Each thread takes the sums that it holds."""
    stage, sums = stage_of(sch, output), stage_of(sch, product)
    read = next(x for x in loads_in(stage.store.value) if x.buffer is sums.buffer)
    place, loops = sch.tree.inside(stage.block), own_loops(sch, output)[0]
    parts = []
    for tag, factors in (("threadIdx.y", square.rows), ("threadIdx.x", square.columns)):
        thread = next(x.var for x in sch.tree.loops_around(sums.block) if x.thread == tag)
        d = next(d for d, axis in sums.dimensions.items() if thread in symbols_of(axis.value))
        index = place.dim(read.indices[d])
        assert index is not None
        moving = [x for x in loops if mentions(index, [sch.get(x).var])]
        parts.append((moving, factors))
    (i_group, ty, i_lane), (j_group, tx, j_lane) = (
        sch.split(fused(sch, moving), factors) for moving, factors in parts
    )
    sch.reorder(ty, tx, i_group, i_lane, j_group, j_lane)
    for short in (i_group, i_lane, j_group):
        sch.unroll(short)
    sch.vectorize(j_lane)
    _bind(sch, ty, tx)


def _bind(sch: Schedule, ty: LoopHandle, tx: LoopHandle) -> None:
    sch.bind(ty, "threadIdx.y")
    sch.bind(tx, "threadIdx.x")
