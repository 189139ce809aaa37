"""Choosing the tile of a matrix product, from a rough model of what each choice costs."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass

from explorer.ir.dtypes import bits
from explorer.ir.loops import Axis
from explorer.ir.scalar import Buffer, Load
from explorer.schedule.accesses import written_dim
from explorer.schedule.rules.base import Target, power_of_two_from, size_of
from explorer.schedule.rules.contraction import Contraction, count, is_sliding, runs_along
from explorer.symbolic import terms_of

# What moving one element costs, in units of multiplying it with one element of the other operand.
COPY, GATHER = 4, 16
# What a size that is not known is taken to be. Rows are often a batch or a sequence, and so few.
LIKELY_ROWS, LIKELY_SIZE = 48, 1024
OPEN_PANEL = 32  # columns, if their number is not known: even a narrow product then has several
OPEN_HEIGHT = 6  # the most rows in a tile, if their number is not known either
IN_FLIGHT = 8  # multiply-adds that a core can have under way
PANELS = 16  # enough to share evenly among threads
NEAR = 4  # times the cache; an operand of that size is still quick to read again
HEIGHTS = range(1, 9)
LEAST_FOLDED_DEPTH = 32


@dataclass(frozen=True)
class Plan:
    """A tile of `height` rows and `width` columns of `shape`. `cost` is 1 at the peak rate.

    With `by_dots`, each element of the tile is a vector of partial sums. With several `turns`,
    there are that many partial tiles, which take the steps of the reduction in turn. If it is
    `folded`, they share their vectors. A panel has at most `open_panel` columns, if the number of
    columns is not known.
    """

    shape: Contraction
    height: int
    width: int
    cost: float
    by_dots: bool = False
    turns: int = 1
    folded: bool = False
    open_panel: int = OPEN_PANEL


def plan(shape: Contraction, target: Target, constants: Container[Buffer]) -> Plan:
    """The cheapest tile. `constants` cost nothing to pack, since that is done only once."""
    if shape.b.buffer not in constants and _prefers_dots(shape, target):
        return dot_tile(shape, target)
    if shape.rows and can_fold(shape) and 2 * count(shape.columns) <= target.lanes(shape.c.dtype):
        return folded_tile(shape, target)
    # A convolution has short rows of pixels but many filters, so its vectors may do better
    # across the filters. The price is that each tile is transposed on its way out.
    shapes = [shape, shape.transposed()] if shape.rows else [shape]
    return min((register_tile(x, target, constants) for x in shapes), key=lambda tile: tile.cost)


def can_take_dots(shape: Contraction, target: Target) -> bool:
    """Dot products need no packing, but end with a sum across lanes, so they must be long."""
    k = shape.steps[-1]
    is_along_depth = runs_along(shape.a, k) and runs_along(shape.b, k)
    is_long = size_of(k) >= 2 * target.lanes(shape.c.dtype)
    return is_along_depth and is_long and not runs_along(shape.b, shape.columns[-1])


def most_dot_rows(shape: Contraction, target: Target) -> int:
    return 2 * target.lanes(shape.c.dtype)


def _prefers_dots(shape: Contraction, target: Target) -> bool:
    """Very long dot products are as fast as a packed tile, and serve any number of rows."""
    rows, length = count(shape.rows), size_of(shape.steps[-1])
    is_very_long = 32 * target.lanes(shape.c.dtype) <= length < math.inf
    is_suited = rows <= most_dot_rows(shape, target) or (rows == math.inf and is_very_long)
    return is_suited and can_take_dots(shape, target)


def dot_tile(shape: Contraction, target: Target) -> Plan:
    """Besides the sums, registers hold one vector of each row, and one of a column."""
    rows = int(min(count(shape.tiled_rows), 3 if target.vector_registers < 32 else 4))
    columns = min(count(shape.columns[-1:]), 8, (target.vector_registers - 1) // rows - 1)
    return Plan(shape, rows, max(int(columns), 1), cost=1, by_dots=True)


def can_fold(shape: Contraction) -> bool:
    """A few steps of `a` must lie side by side, and there must be many to repay the last sums."""
    is_matrix = len(shape.depth) == len(shape.columns) == 1
    return (
        is_matrix
        and count(shape.depth) >= LEAST_FOLDED_DEPTH
        and runs_along(shape.a, shape.depth[0])
        and runs_along(shape.c, shape.columns[0])
        and not (is_sliding(shape.a) or is_sliding(shape.b))
    )


def folded_tile(shape: Contraction, target: Target) -> Plan:
    """If 4 columns are all there is, a vector of 16 lanes holds 4 steps of each."""
    width = power_of_two_from(count(shape.columns))
    rows, turns = int(min(count(shape.tiled_rows), IN_FLIGHT)), target.lanes(shape.c.dtype) // width
    return Plan(shape, rows, width, cost=1, turns=turns, folded=True)


def row_tile(shape: Contraction, width: int, target: Target) -> Plan:
    """One row of a strip has too few sums to hide the delay of a multiply-add, so it has turns."""
    vectors = max(width // target.lanes(shape.c.dtype), 1)
    return Plan(shape, 1, width, cost=1, turns=math.ceil(IN_FLIGHT / vectors))


def register_tile(
    shape: Contraction,
    target: Target,
    constants: Container[Buffer],
    heights: Iterable[int] = HEIGHTS,
) -> Plan:
    """Besides the sums, registers hold one row of the strip, and one number to multiply it by."""
    lanes, column = target.lanes(shape.c.dtype), shape.columns[-1]
    is_transposed, moving = not runs_along(shape.c, column), 0.0
    m, n = (LIKELY_SIZE, LIKELY_ROWS) if is_transposed else (LIKELY_ROWS, LIKELY_SIZE)
    n = LIKELY_ROWS if is_sliding(shape.b) else n  # the columns are then one row of an image
    if shape.b.buffer not in constants:
        moving += (COPY if _is_dense(shape.b, column) else GATHER) / _likely(shape.rows, 256)
    if shape.a.buffer not in constants and not runs_along(shape.a, shape.steps[-1]):
        moving += GATHER / _likely(shape.columns, n)
    if is_transposed:
        moving += 0.02 + GATHER / _likely(shape.depth, LIKELY_SIZE)

    heights, widths = list(heights), [1, 2, 3, 4, 5, 8]
    tiled_rows, tiled_columns = shape.tiled_rows, shape.tiled_columns
    if count(tiled_columns) == math.inf:  # a modest tile is nearly as fast, and is padded less
        widths = [vectors for vectors in widths if vectors * lanes <= OPEN_PANEL] or [1]
        heights = [rows for rows in heights if rows <= OPEN_HEIGHT or count(tiled_rows) < math.inf]
    tall = {rows: _padding(tiled_rows, rows, m) for rows in heights}
    wide = {vectors: _padding(tiled_columns, vectors * lanes, n) for vectors in widths}

    def cost_of(rows: int, vectors: int) -> float:
        sums = rows * vectors
        # A step takes as long as its multiply-adds, and ten are needed to hide their delay.
        step = max(sums, 10) + vectors / 2 + rows / 8
        return (step / sums * tall[rows] + moving) * wide[vectors]

    cost, rows, vectors = min(
        (cost_of(rows, vectors), rows, vectors)
        for rows in heights
        for vectors in widths
        if rows * vectors + (vectors if rows > 1 else 0) + 1 <= max(target.vector_registers, 2)
    )
    return Plan(shape, rows, vectors * lanes, cost)


def _is_dense(load: Load, axis: Axis) -> bool:
    """Whether neighbours along `axis` are neighbours in memory, as they are not under a stride."""
    indices = (dim for dim in map(written_dim, load.indices) if dim is not None)
    return runs_along(load, axis) and any(terms_of(x).get((axis.var,)) == 1 for x in indices)


def _likely(axes: list[Axis], guess: int) -> float:
    """How many points these axes have, with `guess` for all that are not known."""
    known = [axis for axis in axes if size_of(axis) < math.inf]
    return count(axes) if known == axes else max(count(known), guess)


def _padding(axes: list[Axis], tile: int, guess: int) -> float:
    """How many elements are computed for each that is wanted."""
    if (size := count(axes)) < math.inf:
        return math.ceil(size / tile) * tile / size
    return 1 + (tile - 1) / 2 / _likely(axes, guess)


def strips_in_panel(tile: Plan, target: Target, is_packed_here: bool) -> int:
    """As many as fit in the cache, and in equal panels if their number is known.

    Each thread packs panels of its own. So there are several, if `a` is small enough to be read
    again for each.
    """
    shape = tile.shape
    line_bytes = _likely(shape.depth, LIKELY_SIZE) * bits(shape.b.dtype) // 8
    most = max(int(target.cache_bytes // (line_bytes * tile.width)), 1)
    strips = count(shape.tiled_columns) / tile.width
    if strips == math.inf:
        return min(most, max(tile.open_panel // tile.width, 1))
    is_small = (
        count(shape.batch) == 1 and count(shape.rows) * line_bytes <= NEAR * target.cache_bytes
    )
    if is_small and is_packed_here:
        most = min(most, math.ceil(strips / PANELS))
    return math.ceil(strips / math.ceil(strips / most))
