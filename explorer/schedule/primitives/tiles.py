"""The part of a buffer that one iteration of a loop finishes.

No box is inferred. The producer's inner loops, axis bindings and guards already describe that
part exactly, however they were split and fused, so a consumer simply borrows them.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from itertools import permutations

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import binary
from explorer.ir.empty_reductions import conjuncts
from explorer.ir.loop_walk import loads_in, rebuild, symbols_of
from explorer.ir.loops import Axis, For
from explorer.ir.scalar import Buffer, Expr, Literal
from explorer.schedule.accesses import digits_of, index_expr, normalised, written_dim
from explorer.schedule.ranges import Ranges
from explorer.schedule.requirements import require_reads_within, require_stage
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.tree import Tree, new_loop
from explorer.symbolic import Dim, Symbol


@dataclass(frozen=True)
class Tile:
    """As `loops` run and `guards` hold, the consumer's axes take `values`.

    An axis that is not among `values` is free to range over all of its extent.
    """

    loops: list[For]
    values: dict[Symbol, Expr]
    guards: list[Expr]

    def loops_for(self, axis: Symbol) -> list[For]:
        used = symbols_of(self.values[axis])
        return [loop for loop in self.loops if loop.var in used]

    def signature(self) -> Hashable:
        """Equal for tiles that differ only in the variables of their loops."""
        axes = sorted(self.values, key=lambda var: var.serial)
        loops = list(dict.fromkeys(loop for axis in axes for loop in self.loops_for(axis)))
        names = {loop.var: _stand_in(i, loop.var.dtype) for i, loop in enumerate(loops)}

        def same(expr: Expr) -> Expr:
            return rebuild(expr, names, change=normalised)

        return (
            tuple((same(loop.start), same(loop.extent)) for loop in loops),
            tuple((axis, same(self.values[axis])) for axis in axes),
            frozenset(map(same, self.guards)),
        )


@cache
def _stand_in(position: int, dtype: str) -> Symbol:
    return Symbol(f"loop{position}", dtype, signed=True)


def reduction_loops(stage: Stage, loops: list[For]) -> list[For]:
    """Those of `loops` that step through the stage's reduction axes."""
    reducing = symbols_of(*(axis.value for axis in stage.reduced))
    spatial = symbols_of(*(axis.value for axis in stage.spatial))
    for loop in loops:
        if loop.var in reducing and loop.var in spatial:
            message = (
                f"The loop `{loop.var}` moves both spatial and reduction axes of `{stage.name}`."
            )
            raise ScheduleError(message, loop.span)
    return [loop for loop in loops if loop.var in reducing]


def finished_tile(tree: Tree, consumer: Stage, buffer: Buffer, loop: For) -> Tile:
    """Where `consumer` can be computed from the part of `buffer` that `loop` has just finished."""
    last = tree.writers[buffer][-1]
    block = tree.block_of(last)
    if block is None or not tree.is_under(block, loop):
        message = f"`{buffer.name}` is not finished by a block under the loop `{loop.var}`."
        raise ScheduleError(message, last.span)
    producer = require_stage(tree, block)
    require_reads_within(tree, producer)
    around = tree.loops_around(block)
    outer, inner = around[: around.index(loop) + 1], around[around.index(loop) + 1 :]
    reducing = reduction_loops(producer, around)
    for early in (x for x in outer if x in reducing):
        raise ScheduleError(
            f"`{consumer.name}` would read `{buffer.name}` before `{producer.name}` has finished "
            f"reducing over `{early.var}`.",
            early.span,
            hint="Choose a loop outside the reduction.",
        )

    # An axis that only inner loops move is finished in full, and may be read in any way.
    guards = [g for g in conjuncts(block.where) if not symbols_of(g) & {x.var for x in reducing}]
    tied = {x.var for x in outer if written_dim(x.extent) != 1}
    links = [symbols_of(part) for part in (*guards, *(axis.value for axis in producer.spatial))]
    links += [symbols_of(x.var, x.start, x.extent) for x in around]
    every = {x.var for x in around}
    for _ in around:
        tied |= {var for link in links if link & tied for var in link & every}

    reads = {x for store in consumer.stores for x in loads_in(store.value) if x.buffer is buffer}
    own: dict[Expr, Axis] = {axis.var: axis for axis in consumer.spatial}
    values: dict[Symbol, Expr] = {}
    guards = [guard for guard in guards if symbols_of(guard) & tied]
    ranges = tree.inside(block).ranges
    for d, axis in producer.dimensions.items():
        if not symbols_of(axis.value) & tied:
            continue
        index, *others = {read.indices[d] for read in reads}
        mine = [own.pop(var) for var in list(own) if var in symbols_of(index)]
        sizes, at = [extent_of(x) for x in mine], written_dim(axis.value)
        size = math.prod(sizes)
        is_plain = not others and at is not None and _walks_in_order(index, mine, ranges)
        if not is_plain or not ranges.proves(extent_of(axis) - size):
            raise ScheduleError(
                f"`{consumer.name}` reads elements of `{buffer.name}` that other iterations of "
                f"`{loop.var}` write.",
                consumer.block.span,
            )
        assert at is not None
        for x, digit in zip(mine, digits_of(at, sizes), strict=True):
            values[x.var] = index_expr(digit, axis.value.dtype) if mine[1:] else axis.value
        if not ranges.proves(size - 1 - at):
            limit = index_expr(size, axis.value.dtype) if mine[1:] else mine[0].extent
            guards.append(binary("<", axis.value, limit))

    loops = [x for x in inner if x.var in tied]
    moved = symbols_of(*values.values())
    for idle in (x for x in around if x.var in tied - moved):
        message = f"The loop `{idle.var}` does not move an axis of `{producer.name}`."
        raise ScheduleError(message, idle.span)
    return _merged(Tile(loops, values, guards))


def _walks_in_order(index: Expr, axes: list[Axis], ranges: Ranges) -> bool:
    """Whether `index` is one of `axes`, or is `i * n + j` for several that were flattened."""
    if len(axes) < 2:
        return [index] == [axis.var for axis in axes]
    flat: Dim = 0
    for axis in axes:
        flat = flat * extent_of(axis) + axis.var
    is_sized = all(extent_of(axis) != 0 and ranges.proves(extent_of(axis)) for axis in axes)
    return is_sized and written_dim(index) == flat


def _merged(tile: Tile) -> Tile:
    """`tile`, with two loops that appear only as `a * 4 + b` made into one."""
    for a, b in permutations(tile.loops, 2):
        size, count = written_dim(b.extent), written_dim(a.extent)
        zero = Literal(0, a.var.dtype)
        if not (isinstance(size, int) and isinstance(count, int) and a.start == b.start == zero):
            continue
        if not any({a.var, b.var} <= symbols_of(value) for value in tile.values.values()):
            continue
        both = new_loop(a.var.name, index_expr(size * count, a.var.dtype), a)
        value = {b.var: binary("-", both.var, binary("*", a.var, size))}
        values = {var: rebuild(x, value, change=normalised) for var, x in tile.values.items()}
        guards = [rebuild(guard, value, change=normalised) for guard in tile.guards]
        ranges = [x for loop in tile.loops for x in (loop.start, loop.extent)]
        if a.var not in symbols_of(*values.values(), *guards, *ranges) and b.var not in symbols_of(
            *ranges
        ):
            loops = [both if loop is a else loop for loop in tile.loops if loop is not b]
            return _merged(Tile(loops, values, guards))
    return tile
