"""Matrix products: keep a tile of the result in registers while the operands stream past.

With a 6 × 16 tile, each step of the reduction loads 6 numbers and 2 vectors, and does 12 vector
multiply-adds. The tile is padded, so that no test interrupts them, and the block that reads the
product (its epilogue) takes each tile straight from the registers.

    for panel:                  # as many strips of B as fit in the cache; they are packed here
        for rows:
            for strip:
                for depth:      # the tile, unrolled
                epilogue
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import loads_in, symbols_of
from explorer.ir.loops import Axis
from explorer.ir.scalar import Literal, Load
from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import (
    Decision,
    Target,
    constants_of,
    is_untouched,
    own_loops,
    refusal,
    size_of,
    stage_of,
)
from explorer.schedule.rules.contraction import bytes_in_b, count, is_sliding, runs_along
from explorer.schedule.rules.images import tile_image
from explorer.schedule.rules.tile_sizes import Plan, strips_in_panel
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle, LoopHandle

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
IN_TURNS = Reason(
    "turns",
    "A tile of {rows} × {columns} sums would wait for each multiply-add, so {turns} such tiles "
    "take the steps in turn, and are added at the end.",
)
FOLDED = Reason(
    "folded",
    "A tile of {rows} × {columns} sums would leave lanes empty, so each row's vector holds {turns} "
    "steps of the reduction, which are added at the end.",
)
FLATTENED = Reason(
    "flattened", "Tiles run straight on across `{loops}`, so only the very last one is padded."
)
PACKED = Reason(
    "packed", "`{operand}` is copied into strips {width} wide, which the tile reads in order."
)
PACKED_FIRST = Reason(
    "packed constant",
    "`{operand}` is a constant, so it is all copied into strips {width} wide before the product "
    "starts. PackWeights can then make that copy once.",
)
EPILOGUE = Reason("epilogue", "It takes each tile of `{product}` as soon as that is finished.")
PROLOGUE = Reason("prologue", "It is computed while `{operand}` is packed.")

ROWS_PACKED = 16  # together; each is then read in one run, and each strip written in one
NARROW_PANEL = 2  # strips; so few are packed faster one after the other
FEW_PANELS, MANY_ROWS = 4, 128
# Steps in the reduction, and multiply-adds in all. Less does not repay compiling two at a time.
LONG, MUCH_WORK = 64, 2**25
# Multiply-adds in a step. More hide a long loop's counting, and spill on NEON if they are unrolled.
# With 512-bit vectors, a window's short row is unrolled whatever their number.
SHORT_STEP = 16
WINDOW = 7  # the longest side of a convolution's window that is unrolled


def tile_product(
    sch: Schedule, block: BlockHandle, tile: Plan, target: Target
) -> Iterator[Decision]:
    if decision := tile_image(sch, block, tile.shape, target):
        yield decision
        tile = replace(tile, shape=tile.shape.reread(stage_of(sch, block)))
    product = TiledProduct(sch, block, tile, target)
    product.go_by_panels()
    yield from product.decisions


class TiledProduct:
    """A product cut into tiles, with its operands packed. A `go_by` method orders the tiles."""

    def __init__(self, sch: Schedule, block: BlockHandle, tile: Plan, target: Target) -> None:
        self.sch, self.block, self.tile, self.target = sch, block, tile, target
        self.decisions: list[Decision] = []
        self._stage = stage = stage_of(sch, block)
        self._loop = dict(zip(stage.spatial + stage.reduced, sch.get_loops(block), strict=True))

        # The product goes to a cache, which will shrink to one tile.
        self._epilogue = epilogue_of(sch, block)
        self._output = self._epilogue or sch.cache_write(block, 0, "local")
        self._cut()
        self._pack()

    def go_by_panels(self) -> None:
        """A panel of strips stays in cache while all the rows pass by."""
        sch, strip, home = self.sch, self._strip, self._outer[-1:]
        if self.tile.folded and not isinstance(sch.get(strip).extent, Literal):
            return self._finish(self._rows[-1], [strip])  # there is one strip at most
        strips = strips_in_panel(self.tile, self.target, is_packed_here=bool(self._packed_b))
        panels = size_of(sch.get(strip)) / strips
        if panels > 1 and self.tile.turns == 1:  # a single row reads no strip twice
            *home, strip = sch.split(strip, [None, strips], tail="shorten")
        # Threads that share out panels pack their own. If a batch of 1 would leave too few of
        # those, then all are packed first, and the threads can share the rows as well.
        is_batched = any(size_of(sch.get(loop)) == math.inf for loop in self._outer)
        is_tall = MANY_ROWS <= count(self.tile.shape.rows) < math.inf
        if is_batched and is_tall and panels <= FEW_PANELS:
            home = []
        if self._rows:
            sch.reorder(*self._rows, strip)
        self._finish(strip, home)

    def go_by_row_blocks(self, rows: int) -> list[LoopHandle]:
        """Finishes so many whole rows at a time. Returns the loops over batches and blocks.

        B is packed once for each product of the batch.
        """
        sch, (tiles,) = self.sch, self._rows
        block, tiles = sch.split(tiles, [None, rows // self.tile.height], tail="shorten")
        sch.reorder(block, self._strip)
        outer = [*self._outer, block]
        self._finish(tiles, outer[-2:-1])
        return outer

    def _cut(self) -> None:
        """Cuts the last rows and the last columns into tiles."""
        sch, shape, tile = self.sch, self.tile.shape, self.tile
        rows = self._flattened(shape.rows, shape.tiled_rows)
        *columns, last = self._flattened(shape.columns, shape.tiled_columns)
        self._outer = [*(self._loop[axis] for axis in shape.batch), *columns]
        self._depth = [self._loop[axis] for axis in shape.steps]
        if not runs_along(shape.c, shape.columns[-1]):
            indices = stage_of(sch, self.block).store.indices
            axis = next(a for a in sch.get(self.block).axes if a.value is sch.get(last).var)
            d = indices.index(axis.var)
            sch.permute_buffer(self.block, [*range(d), *range(d + 1, len(indices)), d])

        self._row: list[LoopHandle] = []
        if rows:
            rows[-1], *self._row = sch.split(rows[-1], [None, tile.height], tail="pad")
        self._rows = rows
        self._strip, self._column = sch.split(last, [None, tile.width], tail="pad")
        sch.reorder(*self._outer, self._strip, *rows, *self._depth, *self._row, self._column)

    def _flattened(self, axes: list[Axis], last: list[Axis]) -> list[LoopHandle]:
        """The loops of `axes`, with one in place of those of the `last`."""
        loops = [self._loop[axis] for axis in axes]
        if len(last) < 2:
            return loops
        names = "`, `".join(self.sch.get(loop).var.name for loop in loops[-len(last) :])
        try:
            loops[-len(last) :] = [self.sch.flatten(*loops[-len(last) :])]
        except ScheduleError:  # tiles then start afresh in each row
            return loops
        self.decisions.append(Decision("flattened", self._stage.block, FLATTENED(loops=names)))
        return loops

    def _pack(self) -> None:
        """Packs each constant, and what the tile would read again and again with a long stride."""
        shape, tile, constants = self.tile.shape, self.tile, constants_of(self.sch)
        self._packed_b = None
        if tile.by_dots:
            return
        is_reused = count(shape.rows) > tile.height or tile.folded
        if shape.b.buffer in constants or is_reused or not runs_along(shape.b, shape.columns[-1]):
            layout = [*self._outer, self._strip, *self._depth, self._column]
            self._packed_b = self._packed(shape.b, layout, tile.width)
        is_reused = count(shape.columns) > 4 * tile.width
        is_strided = not runs_along(shape.a, shape.steps[-1])
        if self._row and (shape.a.buffer in constants or (is_reused and is_strided)):
            layout = [*self._outer, *self._rows, *self._depth, *self._row]
            self._packed(shape.a, layout, tile.height)

    def _packed(self, operand: Load, loops: list[LoopHandle], width: int) -> BlockHandle | None:
        """A copy in the order of `loops`. Returns its block, unless that is to stay where it is."""
        sch, name = self.sch, operand.buffer.name
        idle = [loop for axis, loop in self._loop.items() if axis.var not in symbols_of(operand)]
        copy = sch.cache_read(self.block, name, "local", pack=[x for x in loops if x not in idle])
        is_constant = operand.buffer in constants_of(sch)
        why = (PACKED_FIRST if is_constant else PACKED)(operand=name, width=width)
        self.decisions += [Decision("added", sch.get(copy), why), *_prologues(sch, copy, operand)]
        return None if is_constant else copy

    def _finish(self, each_tile: LoopHandle, around_panel: list[LoopHandle]) -> None:
        """Puts the epilogue and the packing in their places, and the tile in registers."""
        sch, block, tile, target = self.sch, self.block, self.tile, self.target
        sch.reverse_compute_at(self._output, each_tile)
        if self._packed_b and around_panel:
            sch.compute_at(self._packed_b, around_panel[0])
        if self._packed_b:
            self._copy_along_rows(self._packed_b)
        for row in self._row:
            sch.unroll(row)

        sizes, lanes = (
            {"rows": tile.height, "columns": tile.width},
            target.lanes(tile.shape.c.dtype),
        )
        if tile.by_dots:
            sch.unroll(self._column)
            self._sum_in_parts(lanes)
            why = DOT_TILE(**sizes, lanes=lanes)
        elif tile.turns > 1:
            self._sum_in_parts(tile.turns)
            why = (FOLDED if tile.folded else IN_TURNS)(**sizes, turns=tile.turns)
        else:
            sch.decompose_reduction(block, self._depth[0])
            used = tile.height * tile.width // lanes
            self._unroll_steps(used)
            why = REGISTER_TILE(**sizes, used=used, of=target.vector_registers, target=target.name)
        summary = f"{tile.height} × {tile.width}"
        self.decisions.append(Decision("tiled", self._stage.block, why, summary))
        if self._epilogue:
            why = EPILOGUE(product=self._stage.name)
            self.decisions.append(Decision("moved", sch.get(self._epilogue), why))

    def _unroll_steps(self, multiply_adds: int) -> None:
        """Counting costs less if a row of a window, or else a pair of steps, is written out."""
        *outer, step = self._depth
        shape, length = self.tile.shape, size_of(self.sch.get(step))
        work = count(shape.rows + shape.columns + shape.depth)
        is_short, is_wide = multiply_adds <= SHORT_STEP, self.target.vector_bits >= 512
        if outer and 1 < length <= WINDOW and (is_short or is_wide):
            self.sch.unroll(step)
        elif length >= LONG and work >= MUCH_WORK and is_short and not is_wide:
            self.sch.unroll(self.sch.split(step, [None, 2])[1])

    def _copy_along_rows(self, copy: BlockHandle) -> None:
        """Reads each row of a wide panel in one run, which the processor can fetch ahead."""
        shape = self.tile.shape
        is_in_cache = bytes_in_b(shape) <= self.target.cache_bytes
        if is_in_cache or not runs_along(shape.b, shape.columns[-1]):
            return
        depth = [axis for axis in shape.depth if axis.var in symbols_of(shape.b)]
        axes, (loops, _) = self.sch.get(copy).axes, own_loops(self.sch, copy)
        for at, loop in enumerate(loops[:-2]):
            is_strips = self.sch.get(loop).var in symbols_of(axes[-2 - len(depth)].value)
            if is_strips and size_of(self.sch.get(loop)) > NARROW_PANEL:
                group, _ = self.sch.split(loops[-2], [None, ROWS_PACKED], tail="shorten")
                self.sch.reorder(*loops[at + 1 : -2], group, loop)
                return

    def _sum_in_parts(self, parts: int) -> None:
        """Each element of the tile becomes several partial sums: a vector's lanes, or turns."""
        sch, block, tile, depth = self.sch, self.block, self.tile, self._depth
        depth[-1], part = sch.split(depth[-1], [None, parts])
        if tile.by_dots:  # the rows stay in registers as columns pass
            sch.reorder(self._column, *self._row, part)
        elif tile.folded:
            sch.reorder(*self._row, self._column, part)
        else:
            sch.unroll(part)
        partial = sch.rfactor(part, factor_axis=-1 if tile.by_dots or tile.folded else 0)
        if tile.folded:
            sch.fuse(self._column, part)
        sch.decompose_reduction(partial, depth[0])
        if size_of(tile.shape.steps[-1]) % parts != 0:
            refusal(sch.peel, depth[-1])
        *_, column, across = sch.get_loops(block)
        if tile.by_dots:
            sch.decompose_reduction(block, across)
            sch.vectorize_reduction(across, parts)
        else:
            sch.unroll(across)
            sch.reorder(across, column)
            sch.decompose_reduction(block, across)


def _prologues(sch: Schedule, copy: BlockHandle, operand: Load) -> Iterator[Decision]:
    """Whatever computes the operand for this product alone can do so while it is packed."""
    for producer in sch.get_producers(copy):
        node = sch.get(producer)
        is_read_once = not is_sliding(operand) and sch.get_consumers(producer) == [copy]
        if is_read_once and not refusal(sch.compute_inline, producer):
            yield Decision("inlined", node, PROLOGUE(operand=operand.buffer.name))


def epilogue_of(sch: Schedule, block: BlockHandle) -> BlockHandle | None:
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
