"""Choosing the tile of a matrix product, from a rough model of what each choice costs."""

import math
from dataclasses import dataclass

from explorer.ir.dtypes import bits
from explorer.schedule.rules.base import Target, size_of
from explorer.schedule.rules.contraction import Contraction, count, runs_along

# What moving one element costs, in units of multiplying it with one element of the other operand.
COPY, GATHER = 3, 12


@dataclass(frozen=True)
class Plan:
    """A tile of `height` rows and `width` columns. `cost` is 1 at the processor's peak rate.

    With `by_dots`, each element of the tile is a vector of partial sums.
    """

    height: int
    width: int
    cost: float
    by_dots: bool = False
    is_transposed: bool = False


def plan(shape: Contraction, lanes: int, target: Target) -> Plan:
    if _prefers_dots(shape, lanes):
        return _dot_tile(shape, target)
    best = _register_tile(shape, lanes, target)
    if shape.rows:
        # A convolution has short rows of pixels but many filters, so its vectors do better
        # across the filters. The price is that each tile is transposed on its way out.
        other = _register_tile(shape.transposed(), lanes, target)
        cost = other.cost * (1.02 + 2 * GATHER / count(shape.depth))
        if cost < best.cost:
            return Plan(other.height, other.width, cost, is_transposed=True)
    return best


def _prefers_dots(shape: Contraction, lanes: int) -> bool:
    """Dot products need no packing, but end with a sum across lanes, so they must be long."""
    k, rows = shape.depth[-1], count(shape.rows)
    is_along_depth = runs_along(shape.a, k) and runs_along(shape.b, k)
    if not is_along_depth or runs_along(shape.b, shape.columns[-1]) or size_of(k) < 2 * lanes:
        return False
    # A number of rows that is not known is most often a batch, which may well be 1.
    return rows <= 2 * lanes or (rows == math.inf and 32 * lanes <= size_of(k) < math.inf)


def _dot_tile(shape: Contraction, target: Target) -> Plan:
    """Besides the sums, registers hold one vector of each row, and one of a column."""
    rows = int(min(count(shape.rows[-1:]), 3 if target.vector_registers < 32 else 4))
    columns = min(count(shape.columns[-1:]), 8, (target.vector_registers - 1) // rows - 1)
    return Plan(rows, max(int(columns), 1), cost=1, by_dots=True)


def _register_tile(shape: Contraction, lanes: int, target: Target) -> Plan:
    """Besides the sums, registers hold one row of the strip, and one number to multiply it by."""
    m, n = count(shape.rows[-1:]), count(shape.columns[-1:])
    packing = (COPY if runs_along(shape.b, shape.columns[-1]) else GATHER) / count(shape.rows)

    def costed(rows: int, vectors: int) -> Plan:
        sums = rows * vectors
        # A step takes as long as its multiply-adds, and ten are needed to hide their delay.
        step = max(sums, 10) + vectors / 2 + rows / 8
        cost = (step / sums * _padding(m, rows) + packing) * _padding(n, vectors * lanes)
        return Plan(rows, vectors * lanes, cost)

    fitting = [
        costed(rows, vectors)
        for rows in range(1, 9)
        for vectors in (1, 2, 3, 4, 8)
        if rows * vectors + (vectors if rows > 1 else 0) + 1 <= max(target.vector_registers, 2)
    ]
    return min(fitting, key=lambda tile: tile.cost)


def _padding(size: float, tile: int) -> float:
    """How many elements are computed for each that is wanted."""
    return math.ceil(size / tile) * tile / size if size < math.inf else 1


def strips_in_panel(shape: Contraction, width: int, target: Target) -> int:
    """As many as fit in the cache, and in equal panels if their number is known."""
    depth = count(shape.depth) if count(shape.depth) < math.inf else 1024
    most = max(int(target.cache_bytes // (depth * width * bits(shape.b.dtype) // 8)), 1)
    strips = count(shape.columns[-1:]) / width
    return math.ceil(strips / math.ceil(strips / most)) if strips < math.inf else most
