"""Reductions: combining an element over one or more axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from explorer.ir import dtypes
from explorer.ir.scalar import Expr
from explorer.symbolic import Dim, Symbol
from explorer.te.scalar import Scalar, ScalarLike, const


class Index(Scalar):
    """An axis of a computation, used as an index. It takes `extent` values from `start`."""

    def __init__(self, name: str, extent: Dim, start: Dim = 0) -> None:
        self.var = Symbol(name, signed=True)
        super().__init__(self.var)
        self.name, self.start, self.extent = name, start, extent


@dataclass(frozen=True, eq=False)
class Reduction:
    """Starts from `init` and folds in `element` with the binary operator `op`."""

    op: str
    element: Expr
    axes: tuple[Index, ...]
    init: Expr


def reduce_axis(dom: tuple[Dim, Dim], name: str = "rv") -> Index:
    """An axis to reduce over, from `dom[0]` up to but not including `dom[1]`."""
    return Index(name, dom[1] - dom[0], dom[0])


def _reduce(
    op: str, expr: ScalarLike, axis: Index | Sequence[Index], init: ScalarLike
) -> Reduction:
    element = const(expr)
    axes = (axis,) if isinstance(axis, Index) else tuple(axis)
    return Reduction(op, element.expr, axes, const(init, element.dtype).expr)


def _limits(expr: ScalarLike) -> tuple[float, float]:
    dtype = const(expr).dtype
    return (-math.inf, math.inf) if dtypes.is_float(dtype) else dtypes.integer_range(dtype)


def sum(expr: ScalarLike, axis: Index | Sequence[Index], init: ScalarLike = 0) -> Reduction:
    return _reduce("+", expr, axis, init)


def prod(expr: ScalarLike, axis: Index | Sequence[Index], init: ScalarLike = 1) -> Reduction:
    return _reduce("*", expr, axis, init)


def max(
    expr: ScalarLike, axis: Index | Sequence[Index], init: ScalarLike | None = None
) -> Reduction:
    return _reduce("max", expr, axis, _limits(expr)[0] if init is None else init)


def min(
    expr: ScalarLike, axis: Index | Sequence[Index], init: ScalarLike | None = None
) -> Reduction:
    return _reduce("min", expr, axis, _limits(expr)[1] if init is None else init)
