"""The part of `Schedule` that maps loops onto a GPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.loops import For
from explorer.schedule.primitives import einsum, scratch, threads
from explorer.schedule.recorder import Recorder, recorded
from explorer.schedule.trace import BlockHandle, LoopHandle

PIPELINED = "software_pipeline"


class GpuPrimitives(Recorder):
    @recorded
    def get_nests(self, func_name: str | None = None) -> list[list[LoopHandle]]:
        """For each of a kernel's outermost loops, it and the loops directly nested in it."""
        function = self._function(func_name)
        nests = [[node] for node in self._tree(function).kernel.body if isinstance(node, For)]
        for loops in nests:
            while len(loops[-1].body) == 1 and isinstance(inner := loops[-1].body[0], For):
                loops.append(inner)
        return [self._loop_handles(function, loops) for loops in nests]

    @recorded
    def bind(self, loop: LoopHandle, thread_axis: str) -> None:
        """Gives each iteration to one of a GPU's blocks, or to one of a block's threads."""
        function, node = self._loop(loop)
        self._update(function, threads.bind(self._tree(function), node, thread_axis))

    @recorded
    def privatize(self, loop: LoopHandle, buffer: str) -> None:
        """Gives each iteration its own copy of a scratch buffer that it always starts afresh."""
        function, node = self._loop(loop)
        self._update(function, scratch.privatize(self._tree(function), node, buffer))

    @recorded
    def pad_einsum(self, block: BlockHandle | str, padding: Sequence[int]) -> None:
        """Extends each axis of a product to a multiple of its entry, with zeros for operands."""
        function, node = self._block(block)
        self._update(function, einsum.pad_einsum(self._tree(function), node, padding))

    @recorded
    def flatten_reduction(self, block: BlockHandle | str) -> LoopHandle:
        """Makes one axis, with one loop, of all those that the block reduces over."""
        function, node = self._block(block)
        tree, loop = einsum.flatten_reduction(self._tree(function), node)
        self._update(function, tree)
        return self._loop_handles(function, [loop])[0]

    @recorded
    def contract(self, block: BlockHandle | str) -> None:
        """Lets the block round a multiply and an add once, as one instruction."""
        function, node = self._block(block)
        marked = replace(node, attrs={**node.attrs, "contract": 1})
        self._update(function, self._tree(function).edit({node: [marked]}))

    @recorded
    def pipeline(self, loop: LoopHandle) -> None:
        """Lets lowering fetch the next iteration's shared caches while this one computes."""
        function, node = self._loop(loop)
        if node.kind != "serial":
            raise ScheduleError(f"The loop `{node.var}` is already marked {node.kind}.", node.span)
        marked = replace(node, attrs={**node.attrs, PIPELINED: 1})
        self._update(function, self._tree(function).edit({node: [marked]}))
