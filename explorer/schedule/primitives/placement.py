"""Moving a stage into another block's loops, so that values are used while still in cache."""

from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import binary, cast
from explorer.ir.empty_reductions import conjunction
from explorer.ir.loop_walk import all_statements, rebuild, symbols_of
from explorer.ir.loops import Alloc, Assert, Axis, Block, For, Let, Statement
from explorer.ir.scalar import Expr
from explorer.ir.threads import THREAD_TAGS, tag_of
from explorer.schedule.accesses import hull, index_expr, normalised, written_dim
from explorer.schedule.primitives.tiles import Tile, finished_tile
from explorer.schedule.ranges import Ends, Ranges, mentions
from explorer.schedule.requirements import (
    consumers,
    require_everywhere,
    require_reads_within,
    require_ready,
    require_scratch,
    require_whole,
)
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.tree import Tree, nest, new_loop
from explorer.symbolic import Dim, Symbol, maximum, minimum


def compute_at(tree: Tree, block: Block, loop: For, preserve_unit_loops: bool) -> Tree:
    """Each iteration of `loop` computes just the box of the stage that it is about to read."""
    stage = _require_movable(tree, block, loop)
    alloc = require_scratch(tree, stage)
    readers = consumers(tree, stage)
    if not readers:
        raise ScheduleError(f"Nothing reads `{stage.buffer.name}`.", block.span)
    for reader in readers:
        if not tree.is_under(reader, loop):
            raise ScheduleError(
                f"{tree.name_of(reader)} reads `{stage.buffer.name}`, but is not under the loop "
                f"`{loop.var}`.",
                reader.span,
                hint="Move that block there first.",
            )
        _require_outside_reduction(tree, reader, loop)
    require_ready(tree, stage, stage.inputs, loop)
    require_reads_within(tree, stage)

    ranges = tree.inside(loop).ranges
    reads = list(tree.accesses(readers, stage.buffer))
    # A shared cache covers what all the threads of a block read.
    threads = [x.var for x in tree.path(loop) if isinstance(x, For) and tag_of(x) in THREAD_TAGS]
    resting = [x for x in ranges.loops if stage.buffer.scope != "shared" or x not in threads]
    needed = {axis.var: hull(reads, d, resting) for d, axis in stage.dimensions.items()}
    loops: list[For] = []
    axes: list[Axis] = []
    guards: list[Expr] = []
    for axis in block.axes:
        dtype, last = axis.var.dtype, extent_of(axis) - 1
        first, extent = _clipped(needed.get(axis.var), last, ranges)
        value: Dim = first
        if extent != 1 or preserve_unit_loops or axis.kind == "reduce":
            loops.append(new_loop(f"ax{len(loops)}", index_expr(extent, dtype), block))
            value += loops[-1].var
            ranges = ranges.with_loop(loops[-1].var, (0, extent - 1))
        index = index_expr(value, dtype)
        guards += [] if ranges.proves(value) else [binary(">=", index, 0)]
        guards += [] if ranges.proves(last - value) else [binary("<", index, axis.extent)]
        axes.append(replace(axis, value=binary("+", index, axis.start)))
    moved = nest(loops, replace(block, axes=tuple(axes), where=conjunction(guards)))

    # The buffer moves too: no value now passes from one iteration to the next.
    tree = tree.edit({block: [], alloc: []})
    loop = tree.loop(loop.id)
    holders = {holder.id for reader in readers for holder in tree.path(reader)}
    at = next(i for i, statement in enumerate(loop.body) if statement.id in holders)
    body = (alloc, *loop.body[:at], moved, *loop.body[at:])
    return tree.edit({loop: [replace(loop, body=body)]}).noting(alloc)


def _require_outside_reduction(tree: Tree, reader: Statement, loop: For) -> None:
    """An `init` runs even if its reduction is empty, so its inputs must be there before."""
    block = tree.block_of(reader)
    if block and reader in all_statements(block.init):
        stepping = symbols_of(*(axis.value for axis in block.axes if axis.kind == "reduce"))
        if not stepping.isdisjoint(tree.inside(loop).ranges.loops):
            message = f"The `init` of `{block.name}` reads it, before the reduction's loops begin."
            raise ScheduleError(message, reader.span, hint="Choose a loop outside the reduction.")


def _clipped(needed: Ends | None, last: Dim, ranges: Ranges) -> tuple[Dim, Dim]:
    """The start and extent of the part of an axis to compute. Guards trim a moving part."""
    if needed is None:
        return 0, last + 1
    low, high = needed
    if not mentions(low, ranges.loops) and not mentions(high, ranges.loops):
        low, high = maximum(low, 0), minimum(high, last)
    low = ranges.simplify(low)
    return low, ranges.simplify(high - low + 1)


def reverse_compute_at(tree: Tree, block: Block, loop: For, preserve_unit_loops: bool) -> Tree:
    """Each iteration of `loop` goes on to compute the stage on the tile that it just finished."""
    stage = _require_movable(tree, block, loop)
    if tree.position(block) < tree.position(loop):
        message = f"`{block.name}` comes before the loop `{loop.var}`."
        raise ScheduleError(message, block.span, hint="compute_at moves a block later.")
    inside = [b for b in stage.inputs if any(tree.is_under(w, loop) for w in tree.writers[b])]
    if not inside:
        message = f"Nothing under the loop `{loop.var}` writes what `{block.name}` reads."
        raise ScheduleError(message, block.span)
    require_ready(tree, stage, [buffer for buffer in stage.inputs if buffer not in inside], loop)
    for buffer in (*inside, stage.buffer):
        require_everywhere(tree, buffer)
    for reader in consumers(tree, stage):
        if tree.position(reader) == tree.position(loop):
            message = f"{tree.name_of(reader)} reads `{stage.buffer.name}` in the same loops."
            raise ScheduleError(message, reader.span)

    tile, *others = [finished_tile(tree, stage, buffer, loop) for buffer in inside]
    if any(other.signature() != tile.signature() for other in others):
        names = " and ".join(f"`{buffer.name}`" for buffer in inside)
        message = f"The loop `{loop.var}` finishes different parts of {names}."
        raise ScheduleError(message, block.span)
    moved = _over_tile(stage, tile, preserve_unit_loops)

    if stage.buffer in tree.allocs:
        tree = hoist_alloc(tree, tree.allocs[stage.buffer])
    tree = tree.edit({block: []})
    loop = tree.loop(loop.id)
    return tree.edit({loop: [replace(loop, body=(*loop.body, moved))]})


def _over_tile(stage: Stage, tile: Tile, preserve_unit_loops: bool) -> Statement:
    """New loops that run `stage` over `tile`, and over the whole of its other axes."""
    loops: list[For] = []
    values: dict[Symbol, Expr] = {}
    axes: list[Axis] = []
    pending = list(tile.loops)

    def add(extent: Expr, start: Expr, droppable: bool) -> Expr:
        if droppable and not preserve_unit_loops and written_dim(extent) == 1:
            return start
        loops.append(new_loop(f"ax{len(loops)}", extent, stage.block, start))
        return loops[-1].var

    def copy(old: For) -> None:
        values[old.var] = add(rebuild(old.extent, values), rebuild(old.start, values), True)
        pending.remove(old)

    for axis in stage.block.axes:
        if axis.var not in tile.values:
            value = add(axis.extent, axis.start, axis.kind == "spatial")
        else:
            for old in tile.loops_for(axis.var):
                if old in pending:
                    copy(old)
            value = cast(normalised(rebuild(tile.values[axis.var], values)), axis.var.dtype)
        axes.append(replace(axis, value=value))
    guards = [rebuild(guard, values) for guard in tile.guards]
    return nest(loops, replace(stage.block, axes=tuple(axes), where=conjunction(guards)))


def _require_movable(tree: Tree, block: Block, loop: For) -> Stage:
    stage = require_whole(tree, block)
    if loop in tree.own_loops(block):
        raise ScheduleError(
            f"`{loop.var}` is one of the loops of `{block.name}` itself.", loop.span
        )
    for holder in tree.path(loop):
        if not isinstance(holder, For):
            raise ScheduleError(f"The loop `{loop.var}` is inside a block or branch.", loop.span)
        if holder.kind == "vectorized":
            raise ScheduleError(f"The loop `{holder.var}` is vectorized.", holder.span)
    return stage


def hoist_alloc(tree: Tree, alloc: Alloc) -> Tree:
    """Moves one of the kernel's own allocations ahead of all loops, where any block can see it."""
    body = tree.kernel.body
    first = next(i for i, s in enumerate(body) if not isinstance(s, Alloc | Assert | Let))
    if alloc not in body[first:]:
        return tree
    return tree.with_body((*body[:first], alloc, *(s for s in body[first:] if s is not alloc)))
