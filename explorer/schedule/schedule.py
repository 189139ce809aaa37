"""`Schedule`: the primitives under TVM's names, and in its calling style."""

from __future__ import annotations

import math
from collections.abc import Sequence

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import all_statements, buffers_read
from explorer.ir.loops import Block, LoopKind, Statement, Store
from explorer.schedule.for_gpus import GpuPrimitives
from explorer.schedule.primitives import (
    alignment,
    caches,
    cases,
    flatten,
    inline,
    loops,
    merge,
    peel,
    placement,
    reductions,
    remainder,
)
from explorer.schedule.primitives.hints import parallel_in_parts, prefetch, vectorize_reduction
from explorer.schedule.recorder import recorded
from explorer.schedule.trace import BlockHandle, LoopHandle
from explorer.schedule.tree import Tree


class Schedule(GpuPrimitives):
    """Rearranges the loops of a module's kernels, one primitive at a time.

        sch = Schedule(mod)
        i, j, k = sch.get_loops(sch.get_block("C"))
        j0, j1 = sch.split(j, factors=[None, 8])
        sch.reorder(j0, k, j1)
        sch.vectorize(j1)
        sch.mod.show()

    No primitive changes the result, beyond the order in which a reduction is summed. One that
    cannot prove this raises `ScheduleError`, and leaves the schedule as it was.
    """

    # Looking things up

    @recorded
    def work_on(self, func_name: str) -> None:
        """Makes this kernel the one that is meant when no `func_name` is given."""
        self._working_on = self._function(func_name)

    @recorded
    def get_block(self, name: str, func_name: str | None = None) -> BlockHandle:
        """The block with this name."""
        function = self._function(func_name)
        return self._block_handle(function, self._named(name, function))

    get_sblock = get_block

    @recorded
    def get_blocks(self, func_name: str | None = None) -> list[BlockHandle]:
        """All the blocks of a kernel, in order."""
        function = self._function(func_name)
        return [self._block_handle(function, block) for block in self._tree(function).blocks]

    @recorded
    def get_loops(self, block: BlockHandle | str) -> list[LoopHandle]:
        """The loops around a block, outermost first."""
        function, node = self._block(block)
        return self._loop_handles(function, self._tree(function).loops_around(node))

    @recorded
    def get_producers(self, block: BlockHandle | str) -> list[BlockHandle]:
        """The other blocks that write what this one reads."""
        function, node = self._block(block)
        read = [b for s in all_statements((node,)) for b in buffers_read(s)]
        return self._others(
            function, node, [s for b in read for s in self._tree(function).writers[b]]
        )

    @recorded
    def get_consumers(self, block: BlockHandle | str) -> list[BlockHandle]:
        """The other blocks that read what this one writes."""
        function, node = self._block(block)
        written = [s.buffer for s in all_statements((node,)) if isinstance(s, Store)]
        readers = self._tree(function).readers
        return self._others(function, node, [s for buffer in written for s in readers[buffer]])

    @recorded
    def sample_perfect_tile(
        self,
        loop: LoopHandle,
        n: int,
        max_innermost_factor: int = 16,
        decision: Sequence[int] | None = None,
    ) -> list[int]:
        """`n` random factors whose product is the loop's extent; or `decision`, if it is given."""
        function, node = self._loop(loop)
        extent = self._tree(function).place(node).dim(node.extent)
        if not all(isinstance(x, int) and x > 0 for x in (extent, n, max_innermost_factor)):
            raise ScheduleError("The extent, `n` and the limit must be positive constants.")
        assert isinstance(extent, int)
        factors: list[int] = []
        for limit in [max_innermost_factor, *[extent] * n][: n - 1]:
            small = [d for d in range(1, math.isqrt(extent) + 1) if extent % d == 0]
            divisors = sorted({*small, *(extent // d for d in small)})
            factors.insert(0, self._random.choice([d for d in divisors if d <= limit]))
            extent //= factors[0]
        return list(decision or [extent, *factors])

    # Reshaping loops

    @recorded
    def split(
        self,
        loop: LoopHandle,
        factors: Sequence[int | None],
        preserve_unit_iters: bool = True,
        disable_predication: bool = False,
        *,
        tail: str = "guard",
    ) -> list[LoopHandle]:
        """Splits a loop into nested ones with these extents, of which one may be None.

        If they overshoot, `tail` says what to do: "guard" tests each iteration, "shorten" ends
        the inner loops early, and "pad" enlarges the scratch buffer that the loop writes.
        `disable_predication` is TVM's, and has no effect: a guard that is needed stays.
        """
        function, node = self._loop(loop)
        tree, parts = loops.split(self._tree(function), node, factors, tail)
        self._update(function, tree)
        return self._loop_handles(function, parts)

    @recorded
    def fuse(self, *nested: LoopHandle, preserve_unit_iters: bool = True) -> LoopHandle:
        """Merges directly nested loops into one."""
        function, nodes = self._loops(nested)
        tree, fused = loops.fuse(self._tree(function), nodes)
        self._update(function, tree)
        return self._loop_handles(function, [fused])[0]

    @recorded
    def flatten(self, *nested: LoopHandle) -> LoopHandle:
        """Like `fuse`, but the loops' axes and dimensions of the block's buffer become one too."""
        function, nodes = self._loops(nested)
        tree, flat = flatten.flatten(self._tree(function), nodes)
        self._update(function, tree)
        return self._loop_handles(function, [flat])[0]

    @recorded
    def merge(self, *neighbours: LoopHandle) -> LoopHandle:
        """Runs the bodies of loops that follow each other, over one range, in a single loop."""
        function, nodes = self._loops(neighbours)
        tree, merged = merge.merge(self._tree(function), nodes)
        self._update(function, tree)
        return self._loop_handles(function, [merged])[0]

    @recorded
    def reorder(self, *ordered_loops: LoopHandle) -> None:
        """Puts these loops in this order, outermost first."""
        function, nodes = self._loops(ordered_loops)
        self._update(function, loops.reorder(self._tree(function), nodes))

    @recorded
    def peel(self, loop: LoopHandle) -> None:
        """Gives the last iteration a loop of its own, and drops the guards that only it needs."""
        function, node = self._loop(loop)
        self._update(function, peel.peel(self._tree(function), node))

    @recorded
    def unroll(self, loop: LoopHandle) -> None:
        """Repeats the loop's body in the code, once for each iteration."""
        self._annotate(loop, "unroll")

    @recorded
    def vectorize(self, loop: LoopHandle) -> None:
        """Runs the loop's iterations together, in the lanes of a vector."""
        self._annotate(loop, "vectorized")

    @recorded
    def vectorize_reduction(self, loop: LoopHandle, totals: int) -> None:
        """Lets a reduction's innermost loop keep this many partial totals, one in each lane."""
        function, node = self._loop(loop)
        self._update(function, vectorize_reduction(self._tree(function), node, totals))

    @recorded
    def prefetch(self, block: BlockHandle | str, rows: int, *, unit: str = "row") -> None:
        """Lets the block's vector loads fetch inputs `rows` rows ahead, and outputs `rows // 2`.

        With `unit="line"`, it counts cache lines of 64 bytes, whatever the buffers' rows are.
        """
        function, node = self._block(block)
        self._update(function, prefetch(self._tree(function), node, rows, unit))

    @recorded
    def parallel(self, loop: LoopHandle) -> None:
        """Shares the loop's iterations among threads."""
        self._annotate(loop, "parallel")

    @recorded
    def parallel_in_parts(self, loop: LoopHandle) -> None:
        """Lets the threads of the parallel loop around it share this loop's iterations too."""
        function, node = self._loop(loop)
        self._update(function, parallel_in_parts(self._tree(function), node))

    # Moving blocks

    @recorded
    def compute_inline(self, block: BlockHandle | str) -> None:
        """Computes the block's value wherever it is read, so that its buffer disappears."""
        function, node = self._block(block)
        self._update(function, inline.compute_inline(self._tree(function), node))

    @recorded
    def reverse_compute_inline(self, block: BlockHandle | str) -> None:
        """Folds the block into the block that computes its input."""
        function, node = self._block(block)
        self._update(function, inline.reverse_compute_inline(self._tree(function), node))

    @recorded
    def compute_at(
        self,
        block: BlockHandle | str,
        loop: LoopHandle,
        preserve_unit_loops: bool = False,
        index: int = -1,
    ) -> None:
        """Moves a producer under a loop, to compute only what each iteration is about to read."""
        _require_default_index(index)
        function, node = self._block(block)
        _, (target,) = self._loops([loop], function)
        tree = self._tree(function)
        self._update(function, placement.compute_at(tree, node, target, preserve_unit_loops))

    @recorded
    def reverse_compute_at(
        self,
        block: BlockHandle | str,
        loop: LoopHandle,
        preserve_unit_loops: bool = False,
        index: int = -1,
    ) -> None:
        """Moves a consumer under a loop, to use each tile as soon as it is finished."""
        _require_default_index(index)
        function, node = self._block(block)
        _, (target,) = self._loops([loop], function)
        tree = placement.reverse_compute_at(self._tree(function), node, target, preserve_unit_loops)
        self._update(function, tree)

    # Adding buffers

    @recorded
    def cache_read(
        self,
        block: BlockHandle | str,
        read_buffer_index: int | str,
        storage_scope: str,
        consumer_blocks: Sequence[BlockHandle | str] = (),
        *,
        pack: Sequence[LoopHandle] | None = None,
    ) -> BlockHandle:
        """Lets the block read a copy of one of its inputs, which a new block makes.

        With `pack`, the copy has one dimension for each of these loops, in this order. Without
        it, `consumer_blocks` read the same copy.
        """
        function, node = self._block(block)
        layout = None if pack is None else self._loops(pack, function)[1]
        tree = self._tree(function)
        tree, copy = caches.cache_read(tree, node, read_buffer_index, storage_scope, layout)
        if not isinstance(consumer_blocks, list | tuple) or (
            consumer_blocks and layout is not None
        ):
            raise ScheduleError("`consumer_blocks` is a list of blocks, and excludes `pack`.")
        for other in consumer_blocks:
            tree = caches.share_cache(tree, copy, self._block(other)[1].id)
        return self._added(function, tree, copy)

    @recorded
    def cache_write(
        self, block: BlockHandle | str, write_buffer_index: int | str, storage_scope: str
    ) -> BlockHandle:
        """Lets the block write a new buffer, which a new block then copies to the old one."""
        function, node = self._block(block)
        tree = self._tree(function)
        return self._added(
            function, *caches.cache_write(tree, node, write_buffer_index, storage_scope)
        )

    @recorded
    def set_scope(
        self, block: BlockHandle | str, buffer_index: int | str, storage_scope: str
    ) -> None:
        """Makes the block's scratch buffer a cache, which shrinks to the tile that is in use."""
        function, node = self._block(block)
        tree = caches.set_scope(self._tree(function), node, buffer_index, storage_scope)
        self._update(function, tree)

    @recorded
    def storage_align(
        self, block: BlockHandle | str, buffer_index: int, axis: int, factor: int, offset: int
    ) -> None:
        """Pads the rows of a cache, to `offset` elements past a multiple of `factor`."""
        function, node = self._block(block)
        asked = buffer_index, axis, factor, offset
        self._update(function, alignment.storage_align(self._tree(function), node, *asked))

    @recorded
    def permute_buffer(self, block: BlockHandle | str, order: Sequence[int]) -> None:
        """Stores the block's scratch buffer with its dimensions in this order."""
        function, node = self._block(block)
        self._update(function, caches.permute_buffer(self._tree(function), node, order))

    # Taking reductions apart

    @recorded
    def decompose_reduction(self, block: BlockHandle | str, loop: LoopHandle) -> BlockHandle:
        """Moves the reduction's `init` into a new block, just before this loop."""
        function, node = self._block(block)
        _, (target,) = self._loops([loop], function)
        tree = self._tree(function)
        return self._added(function, *reductions.decompose_reduction(tree, node, target))

    @recorded
    def rfactor(self, loop: LoopHandle, factor_axis: int) -> BlockHandle:
        """Gives each iteration of a reduction loop its own partial total, in a new block.

        The totals take dimension `factor_axis` of a new buffer. The old block combines them.
        """
        function, node = self._loop(loop)
        return self._added(function, *reductions.rfactor(self._tree(function), node, factor_axis))

    # Choosing by size

    @recorded
    def specialize(self, *counted: LoopHandle, at_most: int, multiple_of: int | None = None) -> str:
        """Copies the kernel for when these loops have at most so many iterations in all.

        With `multiple_of`, their number must also be a positive multiple of that.
        Returns the name of the copy, for `work_on`. In `mod` it is a branch of the kernel.
        """
        function, nodes = self._loops(counted)
        tree = self._tree(function)
        case = cases.specialize(tree, function, nodes, at_most, multiple_of)
        return self._add_case(tree, case, "case")

    @recorded
    def split_off(self, loop: LoopHandle, *, multiple_of: int, at_most: int) -> str:
        """Leaves the iterations past the last multiple, if so few, to a copy of the kernel.

        Returns the name of the copy, for `work_on`. In `mod` it follows the kernel's own loops.
        """
        function, node = self._loop(loop)
        parts = remainder.split_off(self._tree(function), function, node, multiple_of, at_most)
        return self._add_case(*parts, "last")

    def _annotate(self, loop: LoopHandle, kind: LoopKind) -> None:
        function, node = self._loop(loop)
        self._update(function, loops.annotate(self._tree(function), node, kind))

    def _added(self, function: str, tree: Tree, block: Block) -> BlockHandle:
        self._update(function, tree)
        return self._block_handle(function, block)

    def _others(self, function: str, own: Block, found: Sequence[Statement]) -> list[BlockHandle]:
        tree = self._tree(function)
        holders = {tree.block_of(statement) for statement in found} - {own}
        return [self._block_handle(function, block) for block in tree.blocks if block in holders]


def _require_default_index(index: int) -> None:
    if index != -1:
        raise ScheduleError("`index` must be -1: the block's place in the loop is worked out.")
