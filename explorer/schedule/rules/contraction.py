"""Recognising a matrix product in any guise: batched, transposed, or a convolution.

    C[batch, rows, columns] += A[batch, rows, depth] * B[batch, depth, columns]

The columns are the axes that only one operand has, the output's last axis among them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from explorer.ir.dtypes import bits
from explorer.ir.loop_walk import loads_in, symbols_of
from explorer.ir.loops import Axis
from explorer.ir.scalar import Binary, Cast, Expr, Load
from explorer.schedule.accesses import written_dim
from explorer.schedule.rules.base import size_of, stage_of
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage, as_update
from explorer.schedule.trace import BlockHandle


@dataclass(frozen=True)
class Contraction:
    """Axes of extent 1 count as batch axes. There may be no rows, but there is always a column."""

    a: Load
    b: Load
    c: Load
    batch: list[Axis]
    rows: list[Axis]
    columns: list[Axis]
    depth: list[Axis]

    @staticmethod
    def of(stage: Stage) -> Contraction | None:
        match as_update(stage.store) if stage.reduced else None:
            case "+", Binary("*", left, right):
                a, b = _operand(left), _operand(right)
            case _:
                return None
        moving = [axis for axis in stage.dimensions.values() if size_of(axis) != 1]
        if a is None or b is None or not moving:
            return None
        if moving[-1].var in symbols_of(a):
            a, b = b, a
        in_a, in_b = symbols_of(a), symbols_of(b)
        rows = [axis for axis in moving if axis.var not in in_b]
        columns = [axis for axis in moving if axis.var in in_b - in_a]
        if moving[-1] not in columns:
            return None
        batch = [axis for axis in stage.spatial if axis not in rows + columns]
        return Contraction(a, b, stage.target, batch, rows, columns, stage.reduced)

    def transposed(self) -> Contraction:
        """The same product, with the operands in each other's places."""
        return replace(self, a=self.b, b=self.a, rows=self.columns, columns=self.rows)

    def reread(self, stage: Stage) -> Contraction:
        """The same product, after an operand's buffer has been given another layout."""
        new = Contraction.of(stage)
        assert new is not None
        return new if new.columns == self.columns else new.transposed()

    @property
    def steps(self) -> list[Axis]:
        """The depth in the order in which a tile takes it: `a` is read along its rows if it can."""
        return sorted(self.depth, key=lambda axis: (size_of(axis) != 1, runs_along(self.a, axis)))

    @property
    def tiled_rows(self) -> list[Axis]:
        """The last rows that are neighbours in the result. A tile treats them as one axis."""
        return last_neighbours(self.rows, self.c)

    @property
    def tiled_columns(self) -> list[Axis]:
        """Likewise; but a vector of columns must also lie in one piece in `b`."""
        return last_neighbours(last_neighbours(self.columns, self.c), self.b)


def product_in(sch: Schedule, block: BlockHandle) -> Contraction:
    """The product of a block that is known to have one, such as a product's copy."""
    product = Contraction.of(stage_of(sch, block))
    assert product is not None
    return product


def count(axes: list[Axis]) -> float:
    """How many points these axes have; infinity if that is not known."""
    return math.prod(max(size_of(axis), 1) for axis in axes)


def bytes_in_b(shape: Contraction) -> float:
    """The size of the right operand, in one product of the batch."""
    return count(shape.depth + shape.columns) * bits(shape.b.dtype) / 8


def runs_along(load: Load, axis: Axis) -> bool:
    """Whether neighbours along `axis` lie in one row of the buffer."""
    indices = [x for x, size in zip(load.indices, load.buffer.shape, strict=True) if size != 1]
    return axis.var in symbols_of(*indices[-1:]) - symbols_of(*indices[:-1])


def is_sliding(load: Load) -> bool:
    """Whether it is a window that moves over the buffer, and so reads elements more than once."""
    return any(len(symbols_of(index)) > 1 for index in load.indices)


def last_neighbours(axes: list[Axis], element: Load) -> list[Axis]:
    """The longest end of `axes` that are, in that order, whole dimensions of the buffer."""
    dimensions = list(zip(element.indices, element.buffer.shape, strict=True))
    for start in range(len(axes) - 1):
        wanted = [(axis.var, written_dim(axis.extent)) for axis in axes[start:]]
        if any(dimensions[d : d + len(wanted)] == wanted for d in range(len(dimensions))):
            return axes[start:]
    return axes[-1:]


def _operand(expr: Expr) -> Load | None:
    if isinstance(expr, Cast):
        return _operand(expr.operand)
    return expr if isinstance(expr, Load) and not loads_in(*expr.indices) else None
