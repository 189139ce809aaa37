"""Running a launch as a GPU would, with one NumPy element for each thread.

All the threads of some blocks take each statement together, and a mask says which of them really
do. Stepping together would hide a missing barrier, so every access is also checked for races.
`ir/threads.py` says what a launch means.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from explorer.diagnostics import RunError, located
from explorer.interpreter.memory import allocate
from explorer.interpreter.races import Clock, RaceError, Watch
from explorer.interpreter.scalars import checked_index, evaluate
from explorer.interpreter.values import describe_values
from explorer.ir import loops
from explorer.ir.arithmetic import as_expr
from explorer.ir.loop_walk import all_statements, subexpressions
from explorer.ir.loops import Statement, Statements
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.ir.threads import BLOCK_TAGS, THREAD_TAGS, WARP, Launch, has_shuffle, tag_of
from explorer.ops.values import Array
from explorer.symbolic import Symbol

_ELEMENTS_AT_ONCE = 1 << 20  # of threads and their private memory


class Copies:
    """A private buffer, indexed as in the kernel. Each thread reaches the copy that it owns."""

    def __init__(self, shape: tuple[int, ...], dtype: str, owner: Array) -> None:
        self.all = allocate((int(owner[-1]) + 1, *shape), dtype, poison=True)
        self.shape, self.size, self.dtype = shape, math.prod(shape), self.all.dtype
        self.owner = owner

    def __getitem__(self, index: tuple[Any, ...]) -> Array:
        return np.asarray(self.all[self.owner, *index])


class Threads:
    """One launch. With `implied_barriers`, one stands on either side of each `T.sblock`."""

    def __init__(
        self,
        launch: Launch,
        values: Mapping[Symbol, Any],
        arrays: Mapping[Buffer, Array],
        implied_barriers: bool,
    ) -> None:
        self.launch, self.implied_barriers = launch, implied_barriers
        self.values = dict(values)
        self.arrays: dict[Buffer, Any] = dict(arrays)
        self.counts = {
            tag: max(0, *(int(evaluate(extent, values, {})) for extent in extents))
            for tag in (*THREAD_TAGS, *BLOCK_TAGS)
            if (extents := launch.extents.get(tag))
        }
        self.block_size = math.prod(max(self.counts.get(tag, 1), 1) for tag in THREAD_TAGS)
        self.blocks = math.prod(max(self.counts.get(tag, 1), 1) for tag in BLOCK_TAGS)
        self.shapes = {
            buffer: tuple(int(evaluate(as_expr(dim), values, {})) for dim in buffer.shape)
            for buffer in launch.owners
        }
        statements = list(all_statements((launch.nest,)))
        self.written = {s.buffer for s in statements if isinstance(s, loops.Store)}
        self.shuffling = set(filter(has_shuffle, statements))
        self.bound: list[str] = []  # the tags of the loops around the current statement
        self.statement: Statement = launch.nest

    def run_all(self) -> None:
        self.run_blocks(range(self.blocks))

    def run_blocks(self, blocks: range) -> None:
        if self.blocks * self.block_size > 1 << 31 or self.block_size > _ELEMENTS_AT_ONCE:
            raise RunError(f"{self.blocks:,} blocks of {self.block_size:,} threads are too many.")
        self.clock = Clock(self.blocks, self.block_size)
        self.watches = {
            buffer: Watch(buffer.name, self.arrays[buffer].shape, 1, self.clock)
            for buffer in self.written - self.launch.owners.keys()
        }
        private = sum(math.prod(shape) for shape in self.shapes.values())
        at_once = max(_ELEMENTS_AT_ONCE // (self.block_size * (1 + private // 8)), 1)
        for first in blocks[::at_once]:
            self.start(first, min(first + at_once, blocks.stop))
            self.run((self.launch.nest,), np.ones(len(self.threads), bool))

    def start(self, first_block: int, end: int) -> None:
        """Number the threads of these blocks, and give them their private memory."""
        self.threads = np.arange(first_block * self.block_size, end * self.block_size)
        self.indices, rest = {}, self.threads
        for tag, count in self.counts.items():
            rest, self.indices[tag] = np.divmod(rest, max(count, 1))
        lanes = np.arange(len(self.threads))
        for buffer, owner in self.launch.owners.items():
            shape = self.shapes[buffer]
            copy = lanes if owner == "thread" else lanes // self.block_size
            self.arrays[buffer] = Copies(shape, buffer.dtype, copy)
            if owner == "block":
                self.watches[buffer] = Watch(buffer.name, shape, end - first_block, self.clock)

    def run(self, body: Statements, active: Array) -> None:
        for statement in body if active.any() else ():
            with located(statement.span):
                self.execute(statement, active)

    def execute(self, statement: Statement, active: Array) -> None:
        self.statement = statement
        if statement in self.shuffling:
            self.require_together(active, WARP, "This shuffle", "warp")
        match statement:
            case loops.Store():
                self.store(statement, active)
            case loops.For():
                self.loop(statement, active)
            case loops.Block():
                self.block(statement, active)
            case loops.Barrier():
                self.require_together(active, self.block_size, "This barrier", "block")
                self.clock.barrier(self.threads[active][:: self.block_size] // self.block_size)
            case loops.IfElse(condition, then, otherwise):
                holds = self.value(condition, active)
                self.run(then, active & holds)
                self.run(otherwise, active & ~holds)
            case loops.Let(var, value):
                self.values[var] = self.value(value, active)
            case loops.Assert(condition, message):
                if (failing := np.flatnonzero(active & ~self.value(condition, active))).size:
                    symbols = [x for x in subexpressions(condition) if isinstance(x, Symbol)]
                    seen = {x: self.spread(self.values[x])[failing[0]] for x in symbols}
                    raise RunError(describe_values(message, symbols, seen))
            case loops.Evaluate(value):
                self.value(value, active)
            case loops.Attribute(body=body):
                self.run(body, active)

    def loop(self, loop: loops.For, active: Array) -> None:
        start, extent = self.value(loop.start, active), self.value(loop.extent, active)
        if tag := tag_of(loop):
            self.values[loop.var] = (start + self.indices[tag]).astype(loop.var.dtype)
            self.bound.append(tag)
            self.run(loop.body, active & (self.indices[tag] < extent))
            self.bound.pop()
            return
        for step in self.steps(loop, int(self.spread(extent)[active].max())):
            self.values[loop.var] = start + start.dtype.type(step)
            self.run(loop.body, active & (step < extent) if extent.ndim else active)

    def steps(self, loop: loops.For, count: int) -> Iterable[int]:
        return range(count)

    def block(self, block: loops.Block, active: Array) -> None:
        if block.where is not None:
            active = active & self.value(block.where, active)
        for axis in block.axes:
            self.values[axis.var] = self.value(axis.value, active)
        reductions = [axis for axis in block.axes if axis.kind == "reduce"]
        is_first = active.copy()
        for axis in reductions:
            is_first &= self.values[axis.var] == self.value(axis.start, active)
        for turn in self.turns(reductions, active):
            self.implied_barrier()
            self.run(block.init, turn & is_first)
            self.run(block.body, turn)
        self.implied_barrier()

    def turns(self, reductions: list[loops.Axis], active: Array) -> Iterator[Array]:
        """Threads that share a reduction take turns, until lowering makes them combine totals."""
        points = [self.values[axis.var] for axis in reductions if self.values[axis.var].ndim]
        if not points or not self.implied_barriers:
            yield active
            return
        _, order = np.unique(np.stack(points), axis=1, return_inverse=True)
        for turn in np.unique(order[active]):
            yield active & (order == turn)

    def implied_barrier(self) -> None:
        if self.implied_barriers:
            self.clock.barrier(slice(None))

    def value(self, expr: Expr, active: Array) -> Any:
        return evaluate(expr, self.values, self.arrays, active, self.loaded)

    def loaded(self, load: Load, index: tuple[Any, ...], active: Array) -> None:
        self.touched(load, index, active, writes=False)
        if watch := self.watches.get(load.buffer):
            elements = self.elements(load.buffer, index, active)
            watch.read(elements, self.threads[active], self.statement.span)

    def store(self, store: loops.Store, active: Array) -> None:
        buffer, array = store.buffer, self.arrays[store.buffer]
        active = self.storing(buffer, active)
        value = self.spread(self.value(store.value, active))[active]
        index = checked_index(buffer, array, [self.value(i, active) for i in store.indices], active)
        if not active.any():
            return
        memory = array.all if isinstance(array, Copies) else array
        if not memory.flags.writeable:
            raise RunError(f"`{buffer.name}` is written to, but is read-only.")
        elements, threads = self.elements(buffer, index, active), self.threads[active]
        self.touched(Load(buffer, store.indices), index, active, writes=True)
        if watch := self.watches.get(buffer):
            watch.write(elements, threads, store.span, _differs(memory.flat[elements], value))
        memory.flat[elements] = value
        if watch:
            watch.check_agreed(elements, threads, _differs(memory.flat[elements], value))

    def storing(self, buffer: Buffer, active: Array) -> Array:
        """Outside the loops with some tag, one thread stores for all that share the memory."""
        owner = self.launch.owners.get(buffer)
        sharing = {"thread": (), "block": THREAD_TAGS, None: self.counts}[owner]
        for tag in sharing:
            if tag in self.counts and tag not in self.bound:
                active = active & (self.indices[tag] == 0)
        return active

    def touched(self, access: Load, index: tuple[Any, ...], active: Array, writes: bool) -> None:
        """For a subclass that records accesses."""

    def elements(self, buffer: Buffer, index: tuple[Any, ...], active: Array) -> Array:
        """The flat position that each active thread reaches, counting through all the copies."""
        array = self.arrays[buffer]
        position = array.owner if isinstance(array, Copies) else np.int64(0)
        for i, size in zip(index, array.shape, strict=True):
            position = position * size + i.astype("int64")
        return np.asarray(self.spread(position)[active])

    def spread(self, value: Any) -> Array:
        """One value for each thread, whether or not they differ."""
        return np.broadcast_to(value, self.threads.shape)

    def require_together(self, active: Array, size: int, what: str, group: str) -> None:
        if self.block_size % size:
            raise RunError(f"{what} needs whole warps, but a block has {self.block_size} threads.")
        arrived = active.reshape(-1, size).sum(axis=1)
        if (partly := arrived[(arrived > 0) & (arrived < size)]).size:
            raise RaceError(
                f"{what} is reached by only {partly[0]} of the {size} threads of a {group}.",
                hint="Move it out of the test or the loop that leaves the others out.",
            )


def _differs(old: Array, new: Array) -> Array:
    return np.asarray((old != new) & ((old == old) | (new == new)))
