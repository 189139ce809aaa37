"""Running one block of each launch, and noting the element that each thread touches."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.extents import size_values
from explorer.interpreter.kernels import Frame
from explorer.interpreter.threads import Threads
from explorer.ir import loops
from explorer.ir.scalar import Buffer, Load
from explorer.ir.threads import has_launch, tag_of
from explorer.ops.values import Array
from explorer.pipeline.inputs import MAX_ELEMENTS

TURNS = 3  # of each loop, and of each access
MOST_THREADS = 1024
_WIDEST = 16  # bytes in one access


@dataclass
class Instant:
    """One run of an access. Each thread takes `lanes` elements from its own, or -1 if idle."""

    turns: tuple[tuple[str, int], ...]
    elements: Array
    lanes: int = 1


@dataclass
class Site:
    statement: loops.Statement
    access: Load
    writes: bool
    shape: tuple[int, ...]
    is_shared: bool
    instants: list[Instant] = field(default_factory=list)
    latest: tuple[tuple[str, int], ...] | None = None  # the turns of its last run


class BlockRecorder(Threads):
    """Loops stop early, so the values are of no use. Races still show, and end the recording."""

    def record(self, block: int) -> None:
        if self.block_size > MOST_THREADS:
            raise RunError(f"A block has {self.block_size:,} threads; the limit is 1,024.")
        self.sites: dict[tuple[int, Load, bool], Site] = {}
        self.around: list[tuple[loops.For, int]] = []
        self.shown = min(block, self.blocks - 1)
        self.run_blocks(range(self.shown, self.shown + 1))

    def steps(self, loop: loops.For, count: int) -> Any:
        is_vector = loop.kind == "vectorized"
        for step in range(min(count, _WIDEST if is_vector else TURNS)):
            self.around.append((loop, step))
            yield step
            self.around.pop()

    def touched(self, access: Load, index: tuple[Any, ...], active: Array, writes: bool) -> None:
        owner, array = self.launch.owners.get(access.buffer), self.arrays[access.buffer]
        if owner == "thread" or not active.any():
            return
        new = Site(self.statement, access, writes, array.shape, owner == "block")
        site = self.sites.setdefault((self.statement.id, access, writes), new)
        elements = np.full(len(active), -1)
        elements[active] = self.elements(access.buffer, index, active)
        turns = tuple((loop.var.name, step) for loop, step in self.around)
        if turns == site.latest:
            return  # the statement reads this element again
        site.latest = turns
        if self._continues_vector(site, turns, elements, array.dtype.itemsize):
            site.instants[-1].lanes += 1
        elif len(site.instants) < TURNS:
            site.instants.append(Instant(turns, elements))

    def _continues_vector(self, site: Site, turns: Any, elements: Array, size: int) -> bool:
        if not (site.instants and self.around and self.around[-1][0].kind == "vectorized"):
            return False
        last = site.instants[-1]
        following = np.where(last.elements < 0, -1, last.elements + last.lanes)
        is_next = last.turns[:-1] == turns[:-1] and np.array_equal(elements, following)
        return is_next and (last.lanes + 1) * size <= _WIDEST


class _Host(Frame):
    """Goes once through whatever is around the launches."""

    def __init__(self, kernel: loops.Kernel, sizes: Mapping[str, int], block: int) -> None:
        super().__init__({"": kernel}, size_values(kernel, sizes), {}, 0)
        self.recorders: list[BlockRecorder] = []
        self.shown = block
        for buffer in (param for param in kernel.params if isinstance(param, Buffer)):
            self.allocate(buffer)

    def allocate(self, buffer: Buffer) -> None:
        shape = self.shape(buffer)
        if min(shape, default=0) < 0 or np.prod(shape, dtype=float) > MAX_ELEMENTS:
            hint = f"Choose sizes that give between 0 and {MAX_ELEMENTS:,} elements."
            raise RunError(f"`{buffer.name}` would have the shape {shape}.", hint=hint)
        self.arrays[buffer] = np.zeros(shape, buffer.dtype)

    def execute(self, statement: loops.Statement) -> None:
        if isinstance(statement, loops.Alloc):
            self.allocate(statement.buffer)
        elif isinstance(statement, loops.For) and tag_of(statement):
            if recorder := self.threads(statement, BlockRecorder):
                self.recorders.append(recorder)
                recorder.record(self.shown)
        elif isinstance(statement, loops.Let | loops.View) or has_launch((statement,)):
            super().execute(statement)

    def iterations(self, loop: loops.For) -> Any:
        return [first for first, _ in zip(super().iterations(loop), [0], strict=False)]


def record_threads(
    kernel: loops.Kernel, sizes: Mapping[str, int], block: int
) -> tuple[list[BlockRecorder], RunError | None]:
    """A recorder for each launch, run on inputs of zeros, and the fault that ended them early."""
    host = _Host(kernel, sizes, block)
    try:
        with np.errstate(all="ignore"):
            host.run(kernel.body)
    except RunError as error:
        return [recorder for recorder in host.recorders if hasattr(recorder, "sites")], error
    return host.recorders, None
