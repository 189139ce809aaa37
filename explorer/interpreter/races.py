"""Finding the races among a GPU's threads, from a record of who last touched each element.

Two accesses to one element race if different threads make them, one is a write, and nothing
orders them. Only a barrier orders them, and only within a block.
"""

from typing import Any

import numpy as np

from explorer.diagnostics import RunError, Span
from explorer.interpreter.memory import allocate
from explorer.ops.values import Array

NOBODY = -1


class RaceError(RunError):
    """Threads of a GPU would touch one element in an order that nothing fixes."""


class Clock:
    """Counts barriers. Threads are numbered through the grid, `block_size` to a block."""

    def __init__(self, blocks: int, block_size: int) -> None:
        self.block_size = block_size
        self.now = 0
        self._last_barrier = np.zeros(blocks, "int64")

    def barrier(self, blocks: Any) -> None:
        self.now += 1
        self._last_barrier[blocks] = self.now

    def separates(self, time: Array, earlier: Array, thread: Array) -> Array:
        """Whether a barrier has come between what `earlier` did at `time`, and `thread`."""
        block = thread // self.block_size
        return np.asarray(
            (earlier // self.block_size == block) & (time < self._last_barrier[block])
        )


class Touches:
    """For each element, the lowest and highest thread to have touched it unordered, and when."""

    def __init__(self, size: int, clock: Clock) -> None:
        self.clock = clock
        self.ends = allocate((2, size), "int64")
        self.times, self.places = allocate((size,), "int64"), allocate((2, size), "int32")
        self.ends[...], self.times[...], self.places[...] = NOBODY, 0, 0

    def rivals(self, elements: Array, threads: Array) -> Array:
        """For each access, another thread whose touch is not ordered before it, or NOBODY."""
        ends = self.ends[:, elements]
        is_harmless = (ends == threads) | self.clock.separates(self.times[elements], ends, threads)
        return np.asarray(np.where(is_harmless, NOBODY, ends).max(axis=0))

    def add(self, elements: Array, threads: Array, place: int) -> None:
        lowest, highest = self.ends
        is_fresh = self.rivals(elements, threads) == NOBODY
        lowest[elements[is_fresh]] = highest[elements[is_fresh]] = threads[is_fresh]
        np.minimum.at(lowest, elements, threads)
        np.maximum.at(highest, elements, threads)
        self.times[elements] = self.clock.now
        for end, places in zip(self.ends, self.places, strict=True):
            places[elements[end[elements] == threads]] = place


class Watch:
    """The reads and writes of one buffer. Elements are flat positions in all its copies."""

    def __init__(self, name: str, shape: tuple[int, ...], copies: int, clock: Clock) -> None:
        self.name, self.shape, self.clock = name, shape, clock
        size = copies * int(np.prod(shape))
        self._reads, self._writes = Touches(size, clock), Touches(size, clock)
        self._places: dict[Span | None, int] = {}

    def read(self, elements: Array, threads: Array, span: Span | None) -> None:
        self._check(elements, threads, "reads", self._writes)
        self._reads.add(elements, threads, self._places.setdefault(span, len(self._places)))

    def write(self, elements: Array, threads: Array, span: Span | None, is_new: Array) -> None:
        """Threads may write one element together, so long as none brings a value that `is_new`."""
        self._check(elements, threads, "writes", self._reads)
        self._check(elements[is_new], threads[is_new], "writes", self._writes)
        self._writes.add(elements, threads, self._places.setdefault(span, len(self._places)))

    def check_agreed(self, elements: Array, threads: Array, was_lost: Array) -> None:
        """After a store: a thread whose value is not there was overwritten by another."""
        self._check(elements[was_lost], threads[was_lost], "writes", self._writes)

    def _check(self, elements: Array, threads: Array, verb: str, earlier: Touches) -> None:
        rivals = earlier.rivals(elements, threads)
        if not (racing := np.flatnonzero(rivals != NOBODY)).size:
            return
        element, thread, rival = (int(x[racing[0]]) for x in (elements, threads, rivals))
        (block, index), (other_block, other) = (
            divmod(t, self.clock.block_size) for t in (thread, rival)
        )
        position = np.unravel_index(element % int(np.prod(self.shape)), self.shape)
        target = f"`{self.name}[{', '.join(map(str, position)) or '()'}]`"
        did = "writes" if earlier is self._writes else "reads"
        end = int(earlier.ends[1, element] == rival)
        span = [*self._places][earlier.places[end, element]]
        raise _race(block, index, verb, target, other_block, other, did, span)


def _race(block: int, thread: int, verb: str, target: str, *rival: Any) -> RaceError:
    other_block, other, did, span = rival
    notes = [(f"Thread {other} {did} it here:", span)] if span else []
    if block != other_block:
        return RaceError(
            f"A race: thread {thread} of block {block} {verb} {target}, which thread {other} of "
            f"block {other_block} {did}.",
            hint="Blocks cannot wait for each other. Give each its own elements, or launch twice.",
            notes=notes,
        )
    return RaceError(
        f"A race: thread {thread} {verb} {target}, which thread {other} {did}, with no barrier "
        f"between them (in block {block}).",
        hint='If one must come first, put T.tvm_storage_sync("shared") between them. If they are '
        "one statement, give each thread its own element.",
        notes=notes,
    )
