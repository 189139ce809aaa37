"""How each access moves as a loop advances, measured between moments of a recording."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from explorer.diagnostics.wording import counted
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, Block, For, Store
from explorer.views.loops.recorder import Access, Moment, Recording


class Strides:
    """A `depth` is a position among the loops around a statement, from the outside."""

    def __init__(self, recording: Recording) -> None:
        self.shapes = recording.shapes
        self._moments = {(m.statement, _counters(m)): m for m in recording.moments}

    def neighbours(self, moment: Moment, depth: int) -> tuple[Moment, Moment] | None:
        """This moment and the next along the loop; at its end, the one before and this."""
        at = _counters(moment)
        for step in (1, -1):
            counters = (*at[:depth], at[depth] + step, *at[depth + 1 :])
            if other := self._moments.get((moment.statement, counters)):
                return (moment, other) if step > 0 else (other, moment)
        return None

    def of(self, moment: Moment, depth: int) -> dict[int, int]:
        """For each access that the neighbour makes too, the distance in elements."""
        if (pair := self.neighbours(moment, depth)) is None:
            return {}
        first, second = (m.accesses for m in pair)
        found = ((site, _distance(first[site], second[site])) for site in first if site in second)
        return {site: distance for site, distance in found if distance is not None}

    def moving_depths(self, moment: Moment) -> list[int]:
        """The loops along which the statement runs again."""
        return [depth for depth in range(len(moment.turns)) if self.neighbours(moment, depth)]

    def tile_depths(self, moment: Moment) -> list[int]:
        """The loops that go from tile to tile.

        Either an inner loop moves the store along the same axis, or each turn writes fresh scratch.
        """
        stores = {site: access for site, access in moment.accesses.items() if access.writes}
        written = {access.buffer for access in stores.values()}
        tiles = {
            depth
            for depth, turn in enumerate(moment.turns)
            for s in all_statements(turn.loop.body)
            if isinstance(s, Alloc) and s.buffer in written and not s.is_variable
        }
        for site, access in stores.items():
            shape = self.shapes[access.buffer]
            seen = _axes_between(access.cells[0], access.cells[-1], shape)
            for depth in reversed(range(len(moment.turns))):
                pair = self.neighbours(moment, depth) or ()
                cells = [m.accesses[site].cells[0] for m in pair if site in m.accesses]
                axes = _axes_between(cells[0], cells[-1], shape) if cells else set()
                if axes & seen and self.of(moment, depth).get(site, 0) not in (-1, 1):
                    tiles.add(depth)
                seen |= axes
        return sorted(tiles)

    def reduces(self, moment: Moment, depth: int) -> bool:
        """Whether the loop keeps updating one element, which nothing else in it resets."""
        inside = [*all_statements(moment.turns[depth].loop.body)]
        inits = {s for block in inside if isinstance(block, Block) for s in block.init}
        stores = [s.buffer for s in inside if isinstance(s, Store) and s not in inits]
        strides = self.of(moment, depth)
        return any(
            access.reads and access.writes and strides.get(site) == 0
            for site, access in moment.accesses.items()
            if stores.count(access.buffer) == 1
        )


def stride_text(distance: int, access: Access, shape: Sequence[int]) -> str:
    if distance == 0:
        return "stays in place"
    size, row = distance * np.dtype(access.buffer.dtype).itemsize, shape[-1] if shape else 0
    moved = f"{size:+,} byte{'s' * (abs(size) != 1)}".replace("-", "−")
    if abs(distance) == len(access.cells) and _lane_steps(access) <= {1}:
        return f"{moved}, {'contiguous' if distance > 0 else 'backwards'}"
    if row and distance > 0 and distance % row == 0:
        return f"{moved}, {'next row' if distance == row else f'{distance // row:,} rows on'}"
    return moved


def width_text(access: Access, moment: Moment) -> str:
    if moment.vector is None:
        return "scalar"
    count, total, steps = len(access.lanes), len(moment.vector.values), _lane_steps(access)
    if total > 1 and (steps == {0} or len(access.cells) < count):
        return "one element" if access.writes else "broadcast"
    lanes = f"{count} of {total} lanes" if count < total else counted(count, "lane")
    if steps <= {1}:
        return lanes
    if len(steps) == 1:
        return f"{lanes}, stride {steps.pop():,g}".replace("-", "−")
    return f"{lanes}, {'scattered' if access.writes else 'gathered'}"


def role_of(loop: For) -> str:
    return {"serial": "", "unroll": "unrolled", "thread_binding": "thread"}.get(
        loop.kind, loop.kind
    )


def _counters(moment: Moment) -> tuple[int, ...]:
    return tuple([turn.value for turn in moment.turns])


def _lane_steps(access: Access) -> set[float]:
    """The distances from one lane to the next."""
    placed = pairwise(zip(access.lanes, access.cells, strict=False))
    return {(b - a) / (j - i) for (i, a), (j, b) in placed}


def _distance(first: Access, second: Access) -> int | None:
    """Lane against lane, since a test may have switched off different ones."""
    if first.lanes[0] == second.lanes[0]:
        return second.cells[0] - first.cells[0]
    for lane in set(first.lanes) & set(second.lanes):
        a, b = (x.cells[x.lanes.index(lane) % len(x.cells)] for x in (first, second))
        return b - a
    return None


def _axes_between(a: int, b: int, shape: Sequence[int]) -> set[int]:
    axes = set()
    for axis in reversed(range(len(shape))):
        (a, i), (b, j) = divmod(a, shape[axis] or 1), divmod(b, shape[axis] or 1)
        axes |= {axis} if i != j else set()
    return axes
