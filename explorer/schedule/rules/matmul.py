"""Matrix products: keep a tile of the result in registers while the operands stream past.

With a 6 × 16 tile, each step of the reduction loads 6 numbers and 2 vectors, and does 12 vector
multiply-adds. The tile is padded, so that no test interrupts them, and the block that reads the
product (its epilogue) takes each tile straight from the registers.
"""

import math
from collections.abc import Iterator

from explorer.ir.dtypes import bits
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import (
    Decision,
    Target,
    is_untouched,
    refusal,
    size_of,
    stage_of,
)
from explorer.schedule.rules.contraction import Contraction, runs_along
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle, LoopHandle
from explorer.schedule.tree import loads_in, symbols_of

REGISTER_TILE = Reason(
    "register tile",
    "A tile of {rows} × {columns} sums stays in {used} of the {registers} vector registers of "
    "{target} for the whole reduction.",
)
DOT_TILE = Reason(
    "dot products",
    "Both operands run along the reduction, so a tile of {rows} × {columns} dot products reads "
    "them in place, {lanes} lanes at a time. Packing would not repay itself on few rows.",
)
PACKED = Reason(
    "packed", "`{operand}` is copied into strips {columns} wide, which the tile reads in order."
)
EPILOGUE = Reason("epilogue", "It takes each tile of `{product}` as soon as that is finished.")
PROLOGUE = Reason("prologue", "It is computed while `{operand}` is packed.")


def tile_product(sch: Schedule, block: BlockHandle, target: Target) -> Iterator[Decision]:
    stage = stage_of(sch, block)
    shape = Contraction.of(stage)
    assert shape is not None
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))
    lanes = target.lanes(stage.buffer.dtype)
    by_dots = _prefers_dots(shape, lanes)
    height, width = (_dot_tile if by_dots else _register_tile)(shape, lanes, target)
    epilogue = _epilogue(sch, block)
    output = epilogue or sch.cache_write(block, 0, "local")

    # Cut the last row axis and the last column axis into tiles.
    outer = [loop[axis] for axis in shape.batch + shape.columns[:-1]]
    rows, depth = [loop[axis] for axis in shape.rows], [loop[axis] for axis in shape.depth]
    tile_rows: list[LoopHandle] = []
    if rows:
        rows[-1], *tile_rows = sch.split(rows[-1], [None, height], tail="pad")
    strip, lane = sch.split(loop[shape.columns[-1]], [None, width], tail="pad")
    sch.reorder(*outer, strip, *rows, *depth, *tile_rows, lane)

    packed = None
    is_reused = math.prod(max(size_of(axis), 1) for axis in shape.rows) > height
    if not by_dots and (is_reused or not runs_along(shape.b, shape.columns[-1])):
        used = [loop[axis] for axis in stage.block.axes if axis.var in symbols_of(shape.b)]
        layout = [*(x for x in outer if x in used), strip, *(x for x in depth if x in used), lane]
        packed = sch.cache_read(block, shape.b.buffer.name, "local", pack=layout)

    # A panel of strips stays in cache while all the rows pass by.
    panel, strip = sch.split(strip, [None, _strips(shape, width, target)], tail="shorten")
    sch.reorder(*rows, strip)
    sch.reverse_compute_at(output, strip)
    for row in tile_rows:
        sch.unroll(row)

    if by_dots:
        _sum_in_lanes(sch, block, depth, tile_rows, lane, lanes)
        why = DOT_TILE(rows=height, columns=width, lanes=lanes)
    else:
        sch.decompose_reduction(block, depth[0])
        used_registers = height * math.ceil(width / lanes)
        why = REGISTER_TILE(
            rows=height,
            columns=width,
            used=used_registers,
            registers=target.vector_registers,
            target=target.name,
        )
    yield Decision("tiled", stage.block, why, f"{height} × {width}")
    if epilogue:
        yield Decision("moved", sch.get(epilogue), EPILOGUE(product=stage.name))
    if packed:
        operand = shape.b.buffer.name
        sch.compute_at(packed, panel)
        yield Decision("added", sch.get(packed), PACKED(operand=operand, columns=width))
        for producer in sch.get_producers(packed):
            node = sch.get(producer)
            is_sliding = any(len(symbols_of(index)) > 1 for index in shape.b.indices)
            is_read_once = not is_sliding and sch.get_consumers(producer) == [packed]
            if is_read_once and not refusal(sch.compute_inline, producer):
                yield Decision("inlined", node, PROLOGUE(operand=operand))


def _sum_in_lanes(
    sch: Schedule,
    block: BlockHandle,
    depth: list[LoopHandle],
    tile_rows: list[LoopHandle],
    column: LoopHandle,
    lanes: int,
) -> None:
    """Each element of the tile becomes a vector of partial sums."""
    sch.unroll(column)
    depth[-1], lane = sch.split(depth[-1], [None, lanes])
    sch.reorder(column, *tile_rows, lane)  # the fewer rows stay in registers as columns pass
    partial = sch.rfactor(lane, factor_axis=-1)
    sch.decompose_reduction(partial, depth[0])
    across = sch.get_loops(block)[-1]
    sch.unroll(across)
    sch.decompose_reduction(block, across)


def _epilogue(sch: Schedule, block: BlockHandle) -> BlockHandle | None:
    """The product's only reader, if it can take a tile at a time. The product is then a cache."""
    tree, stage = sch.tree, stage_of(sch, block)
    match sch.get_consumers(block):
        case [reader] if is_untouched(tree, sch.get(reader)) and not stage_of(sch, reader).reduced:
            consumer = stage_of(sch, reader)
        case _:
            return None
    reads = {load for load in loads_in(consumer.store.value) if load.buffer is stage.buffer}
    others = [w for b in consumer.inputs if b is not stage.buffer for w in tree.writers[b]]
    if (
        len(tree.readers[stage.buffer]) == 2  # the product itself, and the reader
        and [read.indices for read in reads] == [consumer.store.indices]
        and consumer.buffer.shape == stage.buffer.shape
        and all(tree.position(writer) < tree.position(stage.block) for writer in others)
        and not refusal(sch.set_scope, block, 0, "local")
    ):
        return reader
    return None


def _prefers_dots(shape: Contraction, lanes: int) -> bool:
    """Dot products need no packing, but end with a sum across lanes, so they must be long."""
    k = shape.depth[-1]
    if not (runs_along(shape.a, k) and runs_along(shape.b, k)) or size_of(k) < 2 * lanes:
        return False
    if runs_along(shape.b, shape.columns[-1]):
        return False
    rows = math.prod(max(size_of(axis), 1) for axis in shape.rows)
    return rows <= 2 * lanes or (rows == math.inf and 32 * lanes <= size_of(k) < math.inf)


def _register_tile(shape: Contraction, lanes: int, target: Target) -> tuple[int, int]:
    """The rows and columns that waste least on padding and on loads, and fit the registers."""
    m, n = size_of(shape.rows[-1]) if shape.rows else 1, size_of(shape.columns[-1])

    def cost(tile: tuple[int, int]) -> tuple[float, float]:
        rows, vectors = tile
        sums = rows * vectors
        # A step takes as long as its multiply-adds, and ten are needed to hide their delay.
        step = max(sums, 10) + vectors / 2 + rows / 8
        return step / sums * _padding(m, rows) * _padding(n, vectors * lanes), vectors

    # Besides the sums, registers hold one row of the strip and one number of the other operand.
    fitting = [
        (rows, vectors)
        for rows in range(1, 9)
        for vectors in (1, 2, 3, 4, 8)
        if rows * vectors + (vectors if rows > 1 else 0) + 1 <= target.vector_registers
    ]
    rows, vectors = min(fitting, key=cost)
    return rows, vectors * lanes


def _dot_tile(shape: Contraction, lanes: int, target: Target) -> tuple[int, int]:
    m, n = size_of(shape.rows[-1]) if shape.rows else 1, size_of(shape.columns[-1])
    rows = int(max(min(m, 3 if target.vector_registers < 32 else 4), 1))
    return rows, int(max(min(n, 8, (target.vector_registers - 1) // rows - 1), 1))


def _padding(size: float, tile: int) -> float:
    """How many elements are computed for each that is wanted."""
    return math.ceil(size / tile) * tile / size if 0 < size < math.inf else 1


def _strips(shape: Contraction, width: int, target: Target) -> int:
    """How many strips make a panel: what fits the cache, and evenly if the size is known."""
    depth = shape.depth_size if shape.depth_size < math.inf else 1024
    most = max(int(target.cache_bytes // (depth * width * bits(shape.b.dtype) // 8)), 1)
    count = size_of(shape.columns[-1]) / width
    return math.ceil(count / math.ceil(count / most)) if 0 < count < math.inf else most
