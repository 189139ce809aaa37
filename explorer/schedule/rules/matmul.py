"""Matrix products: keep a tile of the result in registers while the operands stream past.

With a 6 × 16 tile, each step of the reduction loads 6 numbers and 2 vectors, and does 12 vector
multiply-adds. The tile is padded, so that no test interrupts them, and the block that reads the
product (its epilogue) takes each tile straight from the registers.
"""

from collections.abc import Iterator

from explorer.ir.loops import Axis
from explorer.ir.scalar import Load
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import (
    Decision,
    Target,
    is_untouched,
    refusal,
    size_of,
    stage_of,
)
from explorer.schedule.rules.contraction import Contraction, count, runs_along
from explorer.schedule.rules.tile_sizes import plan, strips_in_panel
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle, LoopHandle
from explorer.schedule.tree import loads_in, symbols_of

REGISTER_TILE = Reason(
    "register tile",
    "A tile of {rows} × {columns} sums stays in {used} of the {of} vector registers of "
    "{target} for the whole reduction.",
)
DOT_TILE = Reason(
    "dot products",
    "Both operands run along the reduction, so a tile of {rows} × {columns} dot products reads "
    "them in place, {lanes} lanes at a time. Packing would not repay itself on few rows.",
)
PACKED = Reason(
    "packed", "`{operand}` is copied into strips {width} wide, which the tile reads in order."
)
EPILOGUE = Reason("epilogue", "It takes each tile of `{product}` as soon as that is finished.")
PROLOGUE = Reason("prologue", "It is computed while `{operand}` is packed.")

WINDOW = 7  # the longest side of a convolution's window that is unrolled


def tile_product(sch: Schedule, block: BlockHandle, target: Target) -> Iterator[Decision]:
    stage = stage_of(sch, block)
    shape, lanes = Contraction.of(stage), target.lanes(stage.buffer.dtype)
    assert shape is not None
    tile = plan(shape, lanes, target)
    loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))

    def loops_of(operand: Load, axes: list[Axis]) -> list[LoopHandle]:
        return [loop[axis] for axis in axes if axis.var in symbols_of(operand)]

    # The product goes to a cache, which will shrink to one tile.
    epilogue = _epilogue(sch, block)
    output = epilogue or sch.cache_write(block, 0, "local")
    if tile.is_transposed:
        shape = shape.transposed()
        last = stage.store.indices.index(shape.columns[-1].var)
        sch.permute_buffer(block, [*(d for d in range(len(stage.buffer.shape)) if d != last), last])

    # Cut the last row axis and the last column axis into tiles.
    outer_axes = shape.batch + shape.columns[:-1]
    outer, rows, depth = ([loop[x] for x in axes] for axes in (outer_axes, shape.rows, shape.depth))
    row: list[LoopHandle] = []
    if rows:
        rows[-1], *row = sch.split(rows[-1], [None, tile.height], tail="pad")
    strip, column = sch.split(loop[shape.columns[-1]], [None, tile.width], tail="pad")
    sch.reorder(*outer, strip, *rows, *depth, *row, column)

    # Pack an operand that the tile would otherwise read again and again with a long stride.
    packed_b = None
    is_reused = count(shape.rows) > tile.height
    if not tile.by_dots and (is_reused or not runs_along(shape.b, shape.columns[-1])):
        layout = [*loops_of(shape.b, outer_axes), strip, *loops_of(shape.b, shape.depth), column]
        packed_b = sch.cache_read(block, shape.b.buffer.name, "local", pack=layout)
        yield from _packed(sch, packed_b, shape.b, tile.width)
    is_reused = count(shape.columns) > 4 * tile.width
    if row and is_reused and not runs_along(shape.a, shape.depth[-1]):
        layout = [*loops_of(shape.a, shape.batch), *rows, *loops_of(shape.a, shape.depth), *row]
        packed_a = sch.cache_read(block, shape.a.buffer.name, "local", pack=layout)
        yield from _packed(sch, packed_a, shape.a, tile.height)

    # A panel of strips stays in cache while all the rows pass by.
    strips = strips_in_panel(shape, tile.width, target)
    panel, strip = sch.split(strip, [None, strips], tail="shorten")
    sch.reorder(*rows, strip)
    sch.reverse_compute_at(output, strip)
    if packed_b:
        sch.compute_at(packed_b, panel)
    for short in [*row, *(x for x in depth[1:][-1:] if size_of(sch.get(x)) <= WINDOW)]:
        sch.unroll(short)

    sizes = {"rows": tile.height, "columns": tile.width}
    if tile.by_dots:
        _sum_in_lanes(sch, block, depth, row, column, lanes)
        why = DOT_TILE(**sizes, lanes=lanes)
    else:
        sch.decompose_reduction(block, depth[0])
        used = tile.height * tile.width // lanes
        why = REGISTER_TILE(**sizes, used=used, of=target.vector_registers, target=target.name)
    yield Decision("tiled", stage.block, why, f"{tile.height} × {tile.width}")
    if epilogue:
        yield Decision("moved", sch.get(epilogue), EPILOGUE(product=stage.name))


def _packed(sch: Schedule, copy: BlockHandle, operand: Load, width: int) -> Iterator[Decision]:
    """Whatever computes the operand for this product alone can do so while it is packed."""
    name = operand.buffer.name
    yield Decision("added", sch.get(copy), PACKED(operand=name, width=width))
    is_sliding = any(len(symbols_of(index)) > 1 for index in operand.indices)
    for producer in sch.get_producers(copy):
        node = sch.get(producer)
        is_read_once = not is_sliding and sch.get_consumers(producer) == [copy]
        if is_read_once and not refusal(sch.compute_inline, producer):
            yield Decision("inlined", node, PROLOGUE(operand=name))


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
