"""What primitives require of a stage. Each refusal says what stands in the way."""

from collections.abc import Iterable

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import symbols_of
from explorer.ir.loops import (
    Alloc,
    Block,
    For,
    Statement,
)
from explorer.ir.scalar import Binary, Buffer, Expr
from explorer.schedule.accesses import Place
from explorer.schedule.stages import Stage, extent_of, why_not_stage
from explorer.schedule.tree import Tree
from explorer.symbolic import Dim, Symbol


def require_serial(loop: For, hint: str | None = None) -> None:
    if loop.kind != "serial":
        message = f"The loop `{loop.var}` is already marked {loop.kind}."
        raise ScheduleError(message, loop.span, hint=hint)


def require_stage(tree: Tree, block: Block) -> Stage:
    if block.id not in tree.stages:
        reason = why_not_stage(tree, block) or "it was not one in the kernel as written"
        message = f"`{block.name}` is not a plain definition of a buffer: {reason}."
        raise ScheduleError(message, block.span)
    return Stage.of(block)


def require_whole(tree: Tree, block: Block) -> Stage:
    """A stage that by itself still defines its buffer, from its axes alone."""
    stage = require_stage(tree, block)
    for writer in tree.writers[stage.buffer]:
        if writer not in stage.stores:
            message = f"{tree.name_of(writer)} also writes `{stage.buffer.name}`."
            raise ScheduleError(message, block.span, hint="Call decompose_reduction last.")
    if symbols_of(stage.store.value) & {loop.var for loop in tree.loops_around(block)}:
        message = f"`{block.name}` reads a buffer that is packed for its present loops."
        raise ScheduleError(message, block.span, hint="Do this before packing.")
    return stage


def require_ready(tree: Tree, stage: Stage, buffers: Iterable[Buffer], nest: Statement) -> None:
    """These inputs of `stage` must be complete before the loop nest that holds `nest` begins."""
    for buffer in buffers:
        private = buffer in tree.allocs and tree.parent(tree.allocs[buffer]) is not None
        for writer in tree.writers[buffer]:
            if private or tree.position(writer) >= tree.position(nest):
                raise ScheduleError(
                    f"`{stage.name}` reads `{buffer.name}`, which {tree.name_of(writer)} would "
                    "not have finished writing there.",
                    stage.block.span,
                    hint="Place each block before you place the blocks that it reads.",
                )


def require_scratch(tree: Tree, stage: Stage) -> Alloc:
    if stage.buffer not in tree.allocs:
        message = f"`{stage.name}` writes `{stage.buffer.name}`, all of which the caller receives."
        raise ScheduleError(message, stage.block.span, hint="Give it a buffer with cache_write.")
    return tree.allocs[stage.buffer]


def require_everywhere(tree: Tree, buffer: Buffer) -> None:
    if buffer in tree.allocs and tree.parent(alloc := tree.allocs[buffer]):
        message = f"`{buffer.name}` lives in a loop that computes only the part that it needs."
        raise ScheduleError(message, alloc.span)


def consumers(tree: Tree, stage: Stage) -> list[Statement]:
    """The statements, other than its own, that read what `stage` writes."""
    return [reader for reader in tree.readers[stage.buffer] if reader not in stage.stores]


def require_reads_within(tree: Tree, stage: Stage) -> None:
    """A read outside the stage's axes is an error or garbage, which moving it would disguise."""
    dimensions = stage.dimensions
    for access in tree.accesses(consumers(tree, stage), stage.buffer):
        for d, written in enumerate(access.element.indices):
            last = (extent_of(dimensions[d]) if d in dimensions else 1) - 1
            index, ranges = access.indices[d], access.place.ranges
            if isinstance(index, Symbol) and ranges.loops.get(index) == (0, last):
                continue
            match written:  # a broadcast, or a padded tile, is clamped to the last element
                case Binary("min", free, limit) if access.place.dim(limit) == last:
                    if (index := access.place.dim(free)) is not None and ranges.proves(index):
                        continue
            count = _count_of(written, access.place)
            if count is not None and ranges.proves(last + 1 - count):
                continue
            if index is None or not (ranges.proves(index) and ranges.proves(last - index)):
                raise ScheduleError(
                    f"{tree.name_of(access.statement)} may read `{stage.buffer.name}` outside "
                    f"what `{stage.name}` writes.",
                    access.statement.span,
                )


def _count_of(index: Expr, place: Place) -> Dim | None:
    """If `index` is `i * n + j`, of loops from zero to `m` and `n`, then it is below `m * n`."""
    match index:
        case Binary("+", Binary("*", row, length), column):
            rows, columns = (_count_of(part, place) for part in (row, column))
            if rows is not None and columns is not None and columns == place.dim(length):
                return rows * columns
        case Symbol() if isinstance(var := place.dim(index), Symbol):
            ends = place.ranges.loops.get(var)
            return ends[1] + 1 if ends and ends[0] == 0 else None
    return None
