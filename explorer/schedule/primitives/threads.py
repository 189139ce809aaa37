"""Binding loops to a GPU's blocks and threads.

The other primitives take a bound loop for one that runs in order. A GPU computes the same so long
as blocks never meet, and threads meet only where a barrier can go. `require_launchable` checks
that after every primitive, and `ownership.py` gives each cache a memory in which it holds.
"""

import math
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.identity import NodeId
from explorer.ir.loop_walk import all_statements, buffers_read
from explorer.ir.loops import Alloc, Block, For, Store
from explorer.ir.scalar import Buffer
from explorer.ir.threads import BLOCK_TAGS, THREAD_TAGS, launch_of, tag_of
from explorer.schedule.accesses import written_dim
from explorer.schedule.dependence import Dependence, carried, dependences
from explorer.schedule.launches import (
    is_common,
    launches,
    reduction_threads,
    thread_loops,
)
from explorer.schedule.primitives.tiles import reduction_loops
from explorer.schedule.ranges import Ranges
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.tree import Tree

MOST_THREADS = 1024


def bind(tree: Tree, loop: For, tag: str) -> Tree:
    if tag not in (*BLOCK_TAGS, *THREAD_TAGS):
        hint = f"Use one of {', '.join((*BLOCK_TAGS, *THREAD_TAGS))}."
        raise ScheduleError(f"There is no thread axis {tag!r}.", hint=hint)
    for dependence in dependences(tree, [loop]):
        is_reduction = _is_reduction(tree, dependence, loop)
        if not (is_reduction and tag in THREAD_TAGS):
            message = f"The iterations of `{loop.var}` cannot run at once: {dependence.words}."
            advice = "Only the threads of one block can combine a total." if is_reduction else None
            raise ScheduleError(message, dependence.statement.span, hint=advice)
    if tag in THREAD_TAGS:
        tree = tree.noting(*_scratch_to_place(tree, loop))
    return tree.edit({loop: [replace(loop, kind="thread_binding", thread=tag)]})


def _is_reduction(tree: Tree, dependence: Dependence, loop: For) -> bool:
    """Whether the dependence is only that of a stage on its own running total."""
    block = tree.block_of(dependence.statement)
    if dependence.buffer is None or block is None or block.id not in tree.stages:
        return False
    users = [user for user in tree.users(dependence.buffer) if tree.is_under(user, loop)]
    is_alone = all(tree.block_of(user) is block for user in users)
    return is_alone and loop in reduction_loops(Stage.of(block), tree.loops_around(block))


def _scratch_to_place(tree: Tree, loop: For) -> list[Alloc]:
    """Scratch that was written for one thread becomes a cache, so that it gets the right owner."""
    written = {s.buffer for s in all_statements(loop.body) if isinstance(s, Store)}
    allocs = [x for x in tree.allocs.values() if x.buffer in written and x.id not in tree.caches]
    allocs = [x for x in allocs if tree.parent(x) or x.buffer.scope != "global"]
    for alloc in allocs:
        if any(thread_loops(tree, user) for user in tree.users(alloc.buffer)):
            message = f"`{alloc.buffer.name}` was laid out for the threads that the kernel has."
            raise ScheduleError(message, alloc.span)
    return allocs


def require_still_launchable(before: Tree, after: Tree, as_written: Tree) -> None:
    """A launch that was written by hand, beyond what can be proved, answers for itself."""
    for nest in launches(after):
        if before.nodes.get(nest.id) is not nest:
            written = as_written.nodes.get(nest.id)
            is_by_hand = isinstance(written, For) and _binding(nest) == _binding(written)
            if not is_by_hand or _is_launchable(as_written, as_written.loop(nest.id)):
                require_launchable(after, nest)


def _is_launchable(tree: Tree, nest: For) -> bool:
    try:
        require_launchable(tree, nest)
    except ScheduleError:
        return False
    return True


def _binding(nest: For) -> list[tuple[NodeId, str]]:
    return [(s.id, tag) for s in all_statements((nest,)) if (tag := tag_of(s))]


def require_launchable(tree: Tree, nest: For) -> None:
    launch = launch_of(nest, tree.kernel)
    if isinstance(launch, str):
        raise ScheduleError(f"The loop `{nest.var}` cannot be launched: {launch}.", nest.span)
    inside = list(all_statements((nest,)))
    loops = [s for s in inside if isinstance(s, For) and tag_of(s)]
    _require_block_size(loops)
    for loop in loops:
        for outer in tree.path(loop)[:-1]:
            if isinstance(outer, For) and outer.kind == "vectorized":
                message = f"The bound loop `{loop.var}` is inside the vectorized `{outer.var}`."
                raise ScheduleError(message, loop.span)
            if isinstance(outer, For) and tag_of(outer) == loop.thread:
                _require_cooperation(tree, outer, loop)
    grid = [loop for loop in loops if loop.thread in BLOCK_TAGS]
    for buffer in dict.fromkeys(s.buffer for s in inside if isinstance(s, Store)):
        _require_blocks_apart(tree, nest, grid, buffer)
    for block in inside:
        if isinstance(block, Block):
            reduction_threads(tree, block)


def _require_block_size(loops: list[For]) -> None:
    counts = dict.fromkeys(THREAD_TAGS, 1)
    for loop in loops:
        if loop.thread in counts:
            if not isinstance(extent := written_dim(loop.extent), int):
                message = f"A block has a fixed size, but the extent of `{loop.var}` is not fixed."
                raise ScheduleError(message, loop.span, hint="Split it, and bind the inner loop.")
            counts[loop.thread] = max(counts[loop.thread], extent)
    if (size := math.prod(counts.values())) > MOST_THREADS:
        message = f"A block would have {size:,} threads, and at most {MOST_THREADS:,} fit."
        raise ScheduleError(message, loops[-1].span, hint="Split it, and bind the inner loop.")


def _require_cooperation(tree: Tree, outer: For, inner: For) -> None:
    """Threads can share out a loop if each of them would have done all of it alike."""
    problem = f"`{inner.var}` is inside `{outer.var}`, which is also bound to {outer.thread}"
    if outer.thread in BLOCK_TAGS:
        raise ScheduleError(f"{problem}.", inner.span)
    if not Ranges().proves(extent_of(outer) - extent_of(inner)):
        raise ScheduleError(f"{problem}, and has fewer iterations.", inner.span)
    for store in all_statements(inner.body):
        if not isinstance(store, Store):
            continue
        alloc = tree.allocs.get(store.buffer)
        if alloc and tree.is_under(alloc, inner):
            continue
        given = [b for b in buffers_read(store) if b in tree.allocs and b is not store.buffer]
        is_formula = all(
            tree.allocs[b].id in tree.caches or not _under(tree, b, outer) for b in given
        )
        if not (alloc and is_formula and is_common(tree, alloc, outer)):
            raise ScheduleError(
                f"{problem}, and `{store.buffer.name}` is not a shared cache that all those "
                "threads would fill alike.",
                inner.span,
                hint='Make it with cache_read(..., "shared"), and compute_at after binding.',
            )


def _under(tree: Tree, buffer: Buffer, loop: For) -> bool:
    return any(tree.is_under(writer, loop) for writer in tree.writers[buffer])


def _require_blocks_apart(tree: Tree, nest: For, grid: list[For], buffer: Buffer) -> None:
    """Blocks cannot wait for each other, so an element that is written belongs to one of them."""
    alloc = tree.allocs.get(buffer)
    is_private = alloc is not None and tree.is_under(alloc, nest)
    users = [user for user in tree.users(buffer) if tree.is_under(user, nest)]
    if alloc and is_private:
        grid = [x for x in grid if _under(tree, buffer, x) and not tree.is_under(alloc, x)]
    for loop in grid:
        band = [x for x in tree.path(loop)[len(tree.path(nest)) - 1 :] if isinstance(x, For)]
        if alloc and is_private:
            band = [x for x in band if not tree.is_under(alloc, x)]
        if not all(tree.is_under(x, loop) for x in users) or loop in carried(tree, band, buffer):
            raise ScheduleError(
                f"The blocks along `{loop.var}` would have to wait for each other at "
                f"`{buffer.name}`.",
                loop.span,
                hint="Bind the outermost loops to blockIdx.",
            )
