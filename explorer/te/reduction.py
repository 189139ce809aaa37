"""Reductions: combining an element over one or more axes."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn

from explorer.diagnostics import ExplorerError, ShapeError
from explorer.diagnostics.surrogates import escaping
from explorer.ir import dtypes
from explorer.ir.scalar import Expr
from explorer.symbolic import Dim, Symbol, symbols_in
from explorer.te.scalar import Scalar, ScalarLike, as_condition, binary, const, extent_of


class AxisVariable(Symbol):
    """What stands for an `Index` inside expressions."""


class Index(Scalar):
    """An axis of a computation, used as an index. It takes `extent` values from `start`.

    Setting `keepdim` marks it as a reduced dimension that is kept at size 1.
    """

    def __init__(self, name: str, extent: Dim, start: Dim = 0, is_reduction: bool = False) -> None:
        self.var = AxisVariable(name, signed=True)
        super().__init__(self.var)
        self.name, self.start, self.extent = name, start, extent
        self.is_reduction = is_reduction
        self.keepdim = False

    @escaping
    def __repr__(self) -> str:
        return f"Index({self.name}: {self.start} to {self.start + self.extent})"


@dataclass(frozen=True, eq=False)
class Reduction:
    """Starts from `init` and folds in `element` with the binary operator `op`."""

    op: str
    element: Expr
    axes: tuple[Index, ...]
    init: Expr

    def as_element(self, *_: object) -> NoReturn:
        raise ExplorerError(
            "A reduction must be the whole body of a te.compute.",
            hint="Use two stages: compute the reduction first, then read it in a second tensor.",
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = as_element
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = as_element
    __lt__ = __le__ = __gt__ = __ge__ = __and__ = __rand__ = __or__ = __ror__ = as_element
    __pow__ = __rpow__ = __abs__ = __invert__ = astype = as_element


Axes = Index | Sequence[Index]


def reduce_axis(dom: tuple[Dim, Dim], name: str = "rv") -> Index:
    """An axis to reduce over, from `dom[0]` up to but not including `dom[1]`."""
    if not isinstance(dom, list | tuple) or len(dom) != 2:
        raise ShapeError(f"A reduction axis needs a range such as (0, n), but got {dom!r}.")
    start, end = map(extent_of, dom)
    for symbol in (*symbols_in(start), *symbols_in(end)):
        if isinstance(symbol, AxisVariable):
            raise ShapeError(
                f"The range of `{name}` depends on the axis `{symbol}`, but may hold only sizes.",
                hint="Reduce over the whole range, and mask the rest with te.if_then_else.",
            )
    return Index(name, end - start, start, is_reduction=True)


def sum(expr: ScalarLike, axis: Axes, init: ScalarLike | None = None) -> Reduction:
    """The sum of `expr` over `axis`, starting from `init` or 0."""
    return _reduce("+", expr, axis, 0 if init is None else init)


def prod(expr: ScalarLike, axis: Axes, init: ScalarLike | None = None) -> Reduction:
    """The product of `expr` over `axis`, starting from `init` or 1."""
    return _reduce("*", expr, axis, 1 if init is None else init)


def max(expr: ScalarLike, axis: Axes | ScalarLike, init: ScalarLike | None = None) -> Any:
    """The greatest `expr` over `axis`; or, as in TVM, the greater of two elements."""
    return _reduce_or_pair(
        "max", expr, axis, dtypes.limits(const(expr).dtype)[0] if init is None else init
    )


def min(expr: ScalarLike, axis: Axes | ScalarLike, init: ScalarLike | None = None) -> Any:
    """The least `expr` over `axis`; or, as in TVM, the lesser of two elements."""
    return _reduce_or_pair(
        "min", expr, axis, dtypes.limits(const(expr).dtype)[1] if init is None else init
    )


def all(expr: ScalarLike, axis: Any, *more: ScalarLike, init: ScalarLike | None = None) -> Any:
    """Whether `expr` holds all over `axis`; or, as in TVM, whether the conditions all hold."""
    return _logical("and", expr, axis, *more, *([] if init is None else [init]))


def any(expr: ScalarLike, axis: Any, *more: ScalarLike, init: ScalarLike | None = None) -> Any:
    """Whether `expr` holds anywhere over `axis`; or, as in TVM, whether any condition holds."""
    return _logical("or", expr, axis, *more, *([] if init is None else [init]))


def _logical(op: str, expr: ScalarLike, axis: Any, *more: ScalarLike) -> Reduction | Scalar:
    if (dtype := const(expr).dtype) != "bool":
        raise ShapeError(f"te.all and te.any need booleans, but got {dtype}.")
    if not _is_axes(axis):
        return reduce(lambda a, b: binary(op, a, b), map(as_condition, (expr, axis, *more)))
    if len(more) > 1:
        raise ExplorerError("After `axis`, te.all and te.any take only `init`.")
    return _reduce(op, expr, axis, more[0] if more else op == "and")


def _is_axes(axis: object) -> bool:
    return isinstance(axis, list | tuple) or (isinstance(axis, Index) and axis.is_reduction)


def _reduce_or_pair(op: str, expr: ScalarLike, axis: Any, init: ScalarLike) -> Reduction | Scalar:
    return _reduce(op, expr, axis, init) if _is_axes(axis) else binary(op, expr, axis)


def _reduce(op: str, expr: ScalarLike, axis: Axes, init: ScalarLike) -> Reduction:
    axes = tuple(axis) if isinstance(axis, Sequence) else (axis,)
    valid = builtins.all(isinstance(index, Index) and index.is_reduction for index in axes)
    if not valid or len(set(map(id, axes))) < len(axes):
        raise ExplorerError(
            "`axis` must be one axis made by te.reduce_axis, or a list of distinct ones."
        )
    element = const(expr)
    if op == "+" and element.dtype == "bool":
        hint = 'To count them, convert each with .astype("int32").'
        raise ShapeError("te.sum needs numbers, but got booleans.", hint=hint)
    # A Python integer adopts the elements' dtype: the highest uint64 is no int64.
    is_float = not isinstance(init, int) and dtypes.is_float(const(init).dtype)
    if is_float and not dtypes.is_float(element.dtype):
        hint = "Convert the elements with .astype, or start from an integer."
        raise ShapeError(f"`init` is a float, but the elements are {element.dtype}.", hint=hint)
    return Reduction(op, element.expr, axes, const(init, element.dtype).expr)
